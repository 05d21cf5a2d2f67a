// Package port serves HTTP within the limits that keep one client from shutting out the others.
package port

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"time"
)

// Limits are what a client may take. A time of 0 is none.
type Limits struct {
	Connections int
	HeaderBytes int
	Header      time.Duration // for the TLS handshake, and again for a request's header
	Request     time.Duration // for a request with its body
	Reply       time.Duration // a route that streams moves this on
	Stall       time.Duration // for each write, in place of Reply
	Idle        time.Duration
}

// Web are the limits of a daemon's web port. A ticket from Active Directory can take 64 KiB of a header.
var Web = Limits{Connections: 4096, HeaderBytes: 128 << 10, Header: 20 * time.Second, Request: time.Minute, Reply: time.Minute, Idle: time.Minute}

// Server is a port's settings.
type Server struct {
	Limits
	TLS *tls.Config // nil for plain HTTP
	Log *slog.Logger
	// Grace is how long requests may go on once the context has ended.
	Grace time.Duration
}

// logPanics is there because the server's own line about one would be among those that are seldom shown.
func logPanics(handler http.Handler, log *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if cause := recover(); cause != nil {
				if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
					log.Error("a web handler panicked", "path", r.URL.Path, "panic", cause, "stack", string(debug.Stack()))
				}
				panic(http.ErrAbortHandler)
			}
		}()
		handler.ServeHTTP(w, r)
	})
}

// Serve answers until the context ends.
func (s Server) Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	requests, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	if s.Stall > 0 {
		handler = whileRead(handler, s.Stall)
	}
	server := &http.Server{
		Handler: logPanics(handler, s.Log), MaxHeaderBytes: s.HeaderBytes, ReadHeaderTimeout: s.Header, ReadTimeout: s.Request, WriteTimeout: s.Reply, IdleTimeout: s.Idle,
		ConnState: newCensus(s.Connections).note, BaseContext: func(net.Listener) context.Context { return requests },
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug), // any stranger can cause a line
	}
	if s.TLS != nil {
		listener = tls.NewListener(listener, s.TLS)
	}
	closed := make(chan struct{})
	defer context.AfterFunc(ctx, func() {
		defer close(closed)
		grace, cancel := context.WithTimeout(requests, s.Grace)
		defer cancel()
		if s.Grace == 0 || server.Shutdown(grace) != nil {
			_ = server.Close() // the connections are of no more use
		}
	})()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return errors.Join(err, server.Close())
	}
	<-closed
	return nil
}

// census makes room for each connection over the limit, at the cost of the host that holds the most.
type census struct {
	mu     sync.Mutex
	limit  int
	byHost map[string]*list.List // of net.Conn: the idle ones, then the others by age
	places map[net.Conn]*list.Element
}

func newCensus(limit int) *census {
	return &census{limit: limit, byHost: map[string]*list.List{}, places: map[net.Conn]*list.Element{}}
}

func hostOf(conn net.Conn) string {
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	return host
}

func (c *census) note(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	host, place := hostOf(conn), c.places[conn]
	switch {
	case state == http.StateNew:
		if len(c.places) >= c.limit {
			c.evict()
		}
		if c.byHost[host] == nil {
			c.byHost[host] = list.New()
		}
		c.places[conn] = c.byHost[host].PushBack(conn)
	case place == nil:
	case state == http.StateActive:
		c.byHost[host].MoveToBack(place)
	case state == http.StateIdle:
		c.byHost[host].MoveToFront(place)
	default:
		c.forget(conn)
	}
}

func (c *census) forget(conn net.Conn) {
	host := hostOf(conn)
	if c.byHost[host].Remove(c.places[conn]); c.byHost[host].Len() == 0 {
		delete(c.byHost, host)
	}
	delete(c.places, conn)
}

func (c *census) evict() {
	most := list.New()
	for _, held := range c.byHost {
		if held.Len() > most.Len() {
			most = held
		}
	}
	conn := most.Front().Value.(net.Conn)
	c.forget(conn)
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn() // TLS's farewell could block
	}
	_ = conn.Close()
}
