package ipc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// serverConn is one client's connection. One goroutine reads it; each call's goroutine writes its own response.
type serverConn struct {
	server   *Server
	socket   net.Conn
	in       *bufio.Reader // nil while a watchedSocket has nothing unread
	caller   Caller        // fixed once the login is over
	admitted []string      // the protocols that the caller may use
	latest   *handler      // most connections repeat one call, which then needs no lookup

	handlers     sync.WaitGroup
	calls        atomic.Int64
	answered     atomic.Bool // a call ended since the idle time was last checked
	hasPlace     bool
	idleDeadline bool // the socket's read deadline is that of an idle connection

	writing sync.Mutex
	writeBy time.Time // the socket's write deadline
}

// fatalError ends a connection, with a last response that tells the client why.
type fatalError struct {
	request requestHeader
	code    detail
	error
}

var noRequest = requestHeader{callID: noCall, retries: -1}

func (s *Server) serveConn(serving context.Context, socket net.Conn) {
	c := &serverConn{server: s, socket: socket, in: bufio.NewReaderSize(socket, readBuffer), caller: Caller{Remote: socket.RemoteAddr()}}
	// At shutdown the socket closes before the handlers' context ends. Clients then see a lost connection,
	// which they retry, and never a handler's "context canceled", which they would not.
	ctx, cancel := context.WithCancel(context.WithoutCancel(serving))
	defer c.handlers.Wait()
	defer cancel()
	defer socket.Close()
	defer c.leavePlace()
	defer context.AfterFunc(serving, func() { _ = socket.Close() })()
	defer func() {
		if cause := recover(); cause != nil {
			s.config.Log.Error("an RPC login panicked", "remote", c.caller.Remote, "panic", cause, "stack", string(debug.Stack()))
		}
	}()

	var err error
	s.stacks.run(func() { err = c.login() })
	for next := func() { err = c.serveReady(ctx) }; err == nil; {
		if err = c.awaitFrame(); err == nil {
			c.takePlace()
			s.stacks.run(next)
			c.leavePlace()
		}
	}
	if tooLarge, ok := errors.AsType[*frameSizeError](err); ok {
		err = &fatalError{noRequest, detailDeserializing, ServerFailure.Errorf("%v (ipc.maximum.data.length)", tooLarge)}
	}
	if fatal, ok := errors.AsType[*fatalError](err); ok {
		s.config.Log.Warn("closing an RPC connection", "remote", c.caller.Remote, "error", fatal.error)
		c.sendLast(fatal.request.failure(fatal.code, fatal.error))
	}
}

// serveNext reads one frame and starts its call. An error ends the connection.
func (c *serverConn) serveNext(ctx context.Context) error {
	request, rest, err := c.readCall(ctx)
	switch {
	case err != nil:
		return err
	case request.callID == pingCall:
		c.answered.Store(true)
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
		c.leavePlace() // a user's groups may have to be looked up
		if err := c.authorize(method.protocol); err != nil {
			return &fatalError{request, detailUnauthorized, err}
		}
		var code detail
		if h, code, err = c.server.find(method); err != nil {
			c.send(request.failure(code, err))
			return nil
		}
		if _, own := c.server.services[h.protocol.Name]; own {
			c.latest = h
		}
	}
	c.start(ctx, serverCall{request, method, body}, h)
	return nil
}

// authorize goes by the protocol of the call: the one that the login named binds nobody.
func (c *serverConn) authorize(protocol []byte) error {
	admit := c.server.config.Admit
	if admit == nil || slices.ContainsFunc(c.admitted, func(name string) bool { return name == string(protocol) }) {
		return nil
	}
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

// send writes a response. If that fails it closes the socket, which the reading goroutine notices.
func (c *serverConn) send(response []byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if limit := c.server.config.TransferTimeout; time.Until(c.writeBy) < limit*3/4 {
		c.writeBy = time.Now().Add(limit)
		_ = c.socket.SetWriteDeadline(c.writeBy)
	}
	if _, err := c.socket.Write(response); err != nil {
		_ = c.socket.Close()
	}
}

// sendLast writes a response and lets the client read it: closing a socket with unread input resets the connection.
func (c *serverConn) sendLast(response []byte) {
	c.send(response)
	socket := c.socket
	if wrapped, ok := socket.(*wrappedConn); ok {
		socket = wrapped.Conn
	}
	if tcp, ok := socket.(interface{ CloseWrite() error }); ok && tcp.CloseWrite() == nil {
		_ = socket.SetReadDeadline(time.Now().Add(time.Second))
		_, _ = io.Copy(io.Discard, socket)
	}
}
