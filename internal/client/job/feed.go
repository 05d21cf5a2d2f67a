package job

import (
	"bufio"
	"context"
	"crypto/subtle"
	"encoding/json"
	"io"
	"net"
	"sync"
	"time"
)

// The feed is a TCP connection from the client to the master. The client sends its secret. The master sends every
// event so far and then each new one, as lines of JSON. The client sends one more byte when it has read all output.

// event is news of a container, or the end of the news.
type event struct {
	Container *Container `json:"container,omitempty"`
	Logs      string     `json:"logs,omitempty"` // the node's HTTP address: the container has started
	Ended     bool       `json:"ended,omitempty"`
	Last      bool       `json:"last,omitempty"`
	Lacks     string     `json:"lacks,omitempty"` // a resource type that was asked for, and that the container was granted none of
}

const (
	allRead = '.'
	// absenceLimit is how long the master of a finished job waits for a client that is not connected.
	absenceLimit = 30 * time.Second
	secretLimit  = 10 * time.Second
	maxFeedConns = 64
)

// feed is the master's end.
type feed struct {
	secret string

	mu       sync.Mutex
	events   []event
	clients  int
	lastSeen time.Time // when a client was last connected, or the feed began
	read     bool
	changed  chan struct{} // closed and replaced whenever a field above changes
}

func newFeed(secret string) *feed {
	return &feed{secret: secret, lastSeen: time.Now(), read: secret == "", changed: make(chan struct{})}
}

func (f *feed) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *feed) publish(e event) { f.update(func() { f.events = append(f.events, e) }) }

// awaitReader waits for at most limit, and reports whether the client has read all output or has gone for good.
func (f *feed) awaitReader(ctx context.Context, limit time.Duration) bool {
	for timeout := time.After(limit); ; {
		f.mu.Lock()
		done, changed := f.read || f.clients == 0 && time.Since(f.lastSeen) > absenceLimit, f.changed
		f.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-changed:
		case <-timeout:
			return false
		case <-ctx.Done():
			return true
		}
	}
}

// serve answers clients until the listener is closed.
func (f *feed) serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go f.serveClient(conn)
	}
}

func (f *feed) serveClient(conn net.Conn) {
	defer conn.Close()
	given := make([]byte, len(f.secret))
	_ = conn.SetReadDeadline(time.Now().Add(secretLimit))
	if _, err := io.ReadFull(conn, given); err != nil || subtle.ConstantTimeCompare(given, []byte(f.secret)) != 1 {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	f.update(func() { f.clients++ })
	gone := make(chan struct{})
	defer close(gone)
	go f.send(conn, gone)

	var last [1]byte
	_, _ = conn.Read(last[:]) // a client that leaves without the byte may come back
	f.update(func() {
		f.clients--
		f.lastSeen = time.Now()
		f.read = f.read || last[0] == allRead
	})
}

func (f *feed) send(conn net.Conn, gone <-chan struct{}) {
	out := bufio.NewWriter(conn)
	encoder := json.NewEncoder(out)
	for sent := 0; ; {
		f.mu.Lock()
		news, changed := f.events[sent:], f.changed
		f.mu.Unlock()
		for _, e := range news {
			_ = encoder.Encode(e) // Flush reports the error
		}
		if sent += len(news); out.Flush() != nil {
			return
		}
		select {
		case <-changed:
		case <-gone:
			return
		}
	}
}

// readFeed is the client's end. It passes on each event from the first, and tells the master once it has
// handled the last.
func readFeed(ctx context.Context, address, secret string, handle func(event)) error {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.WriteString(conn, secret); err != nil {
		return err
	}
	for decoder := json.NewDecoder(conn); ; {
		var e event
		if err := decoder.Decode(&e); err != nil {
			return err
		}
		if handle(e); e.Last {
			_, err := conn.Write([]byte{allRead})
			return err
		}
	}
}
