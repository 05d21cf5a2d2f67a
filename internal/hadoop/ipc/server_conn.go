package ipc

import (
	"bufio"
	"context"
	"errors"
	"net"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// serverConn is one client's connection. One goroutine at a time reads it; each call's goroutine writes its own response.
type serverConn struct {
	// wakes is zero only while the connection is idle in its poller. Whoever raises it from there serves the connection.
	wakes      atomic.Int32
	ending     atomic.Bool // the poller has seen the client's end, or an error
	used       atomic.Bool // a call began or ended since the idle time was last checked
	leads      bool        // the reading goroutine is the poller's leader
	hasYielded bool

	server     *Server
	socket     net.Conn        // wrapped, if the login says so
	polled     polledSocket    // or nil
	in         *bufio.Reader   // nil while a polled socket that is not wrapped has nothing unread
	latest     *handler        // most connections repeat one call, which then needs no lookup
	prompt     context.Context // life, for a handler that runs on the reading goroutine
	beforeWait func()          // is leavePlace, bound once
	writing    sync.Mutex
	writeBy    time.Time // the socket's write deadline
	caller     Caller    // fixed once the login is over
	admitted   []string  // the protocols that the caller may use

	life     context.Context
	handlers sync.WaitGroup
	calls    atomic.Int64

	bare       net.Conn
	poller     *poller                    // or nil
	descriptor int                        // in the poller's list
	idle       atomic.Pointer[time.Timer] // nil until the login is over, and after the end
	finish     func()
}

// fatalError ends a connection, with a last response that tells the client why.
type fatalError struct {
	request requestHeader
	code    detail
	error
}

var noRequest = requestHeader{callID: noCall, retries: -1}

// serveConn returns once the connection has ended, or is left to the poller. It calls done when the last handler has returned.
func (s *Server) serveConn(serving context.Context, socket net.Conn, p *poller, done func()) {
	c := &serverConn{server: s, socket: socket, bare: socket, poller: p, in: bufio.NewReaderSize(socket, readBuffer), caller: Caller{Remote: socket.RemoteAddr()}}
	c.wake()
	// At shutdown the socket closes before the handlers' context ends. Clients then see a lost connection,
	// which they retry, and never a handler's "context canceled", which they would not.
	life, cancel := context.WithCancel(context.WithoutCancel(serving))
	c.life, c.prompt, c.beforeWait = life, context.WithValue(life, yieldKey{}, c), c.leavePlace
	forgetShutdown := context.AfterFunc(serving, c.hangUp)
	c.finish = func() {
		forgetShutdown()
		cancel()
		c.handlers.Wait()
		done()
	}
	if c.polled, _ = socket.(polledSocket); c.polled != nil {
		c.polled.beforeReadWaits(c.beforeWait)
	}

	if err := c.guard((*serverConn).login); err != nil {
		c.end(err)
		return
	}
	c.watchIdleTime()
	if p != nil && p.list.add(c) {
		c.serveTurn(false)
	} else {
		c.end(c.guard((*serverConn).serveAlone))
	}
}

var errPanicked = errors.New("the server panicked")

// guard keeps a panic to one connection.
func (c *serverConn) guard(serve func(*serverConn) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.server.config.Log.Error("an RPC connection panicked", "remote", c.caller.Remote, "panic", cause, "stack", string(debug.Stack()))
			err = errPanicked
		}
	}()
	return serve(c)
}

func (c *serverConn) watchIdleTime() {
	limit := c.server.config.IdleTimeout
	c.idle.Store(time.AfterFunc(limit, func() {
		if inUse := c.used.Swap(false) || c.calls.Load() > 0; !inUse {
			c.hangUp()
		} else if timer := c.idle.Load(); timer != nil {
			timer.Reset(limit)
		}
	}))
}

// hangUp may be called from any goroutine. The connection's next read then fails, and ends it.
func (c *serverConn) hangUp() {
	if _ = c.bare.Close(); c.wake() {
		go c.serveTurn(false)
	}
}

func (c *serverConn) end(err error) {
	c.leavePlace()
	if tooLarge, ok := errors.AsType[*frameSizeError](err); ok {
		err = &fatalError{noRequest, detailDeserializing, ServerFailure.Errorf("%v (ipc.maximum.data.length)", tooLarge)}
	}
	if fatal, ok := errors.AsType[*fatalError](err); ok {
		c.server.config.Log.Warn("closing an RPC connection", "remote", c.caller.Remote, "error", fatal.error)
		c.sendLast(fatal.request.failure(fatal.code, fatal.error))
	}
	if _ = c.bare.Close(); c.poller != nil {
		c.poller.list.remove(c)
	}
	if timer := c.idle.Swap(nil); timer != nil {
		timer.Stop()
	}
	c.returnBuffer()
	c.finish()
}

// serveNext reads one frame and starts its call. An error ends the connection.
func (c *serverConn) serveNext() error {
	request, rest, err := c.readCall()
	switch {
	case err != nil:
		return err
	case request.callID == pingCall:
		return nil
	case request.callID < 0:
		return &fatalError{request, detailInvalidHeader, ServerFailure.Errorf("Unknown out of band call #%d", request.callID)}
	case request.kind != protobufKind:
		return &fatalError{request, detailInvalidHeader, ServerFailure.Errorf("Unknown rpc kind %d; only protobuf calls are served", request.kind)}
	}
	method, rest, err := cutMethodHeader(rest)
	var body []byte
	if err == nil {
		body, _, err = cutPart(rest)
	}
	if err != nil {
		return &fatalError{request, detailDeserializing, ServerFailure.Errorf("cannot read the call: %v", err)}
	}
	h := c.latest
	if !h.serves(&method) {
		if err := c.authorize(method.protocol); err != nil {
			return &fatalError{request, detailUnauthorized, err}
		}
		var code detail
		if h, code, err = c.server.find(method); err != nil {
			c.sendAsReader(request.failure(code, err))
			return nil
		}
		if _, own := c.server.services[h.protocol.Name]; own {
			c.latest = h
		}
	}
	c.start(serverCall{request, body}, h)
	return nil
}

// authorize goes by the protocol of the call: the one that the login named binds nobody.
func (c *serverConn) authorize(protocol []byte) error {
	admit := c.server.config.Admit
	if admit == nil || slices.ContainsFunc(c.admitted, func(name string) bool { return name == string(protocol) }) {
		return nil
	}
	c.leavePlace() // the user's groups may have to be looked up
	if err := admit(c.caller, string(protocol)); err != nil {
		return withClass(Authorization, err)
	}
	if len(c.admitted) < maxAdmitted {
		c.admitted = append(c.admitted, string(protocol))
	}
	return nil
}

// maxAdmitted is more protocols than a port serves.
const maxAdmitted = 4
