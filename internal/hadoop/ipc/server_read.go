package ipc

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"sync"
	"time"
)

// A watchedSocket can wait for input without reading it, so its connection needs no buffer while it is idle.
type watchedSocket interface {
	// awaitInput may return when there is none.
	awaitInput() error
	// fill reads what has come into an empty buffer, and does not wait.
	fill(in *bufio.Reader) error
}

// lentBuffer holds the heartbeat of a node with hundreds of containers.
const lentBuffer = 16 << 10

var lentReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, lentBuffer) }}

// takePlace has a backlog wait before it borrows a stack and a buffer, so that it takes no memory.
// A connection leaves its place before anything that its client could make slow.
func (c *serverConn) takePlace() {
	if c.hasPlace = c.in == nil; c.hasPlace {
		c.server.places <- struct{}{}
	}
}

func (c *serverConn) leavePlace() {
	if c.hasPlace {
		c.hasPlace = false
		<-c.server.places
	}
}

// serveReady is serveNext with a borrowed buffer, if the connection has none.
func (c *serverConn) serveReady(ctx context.Context) (err error) {
	if c.in == nil {
		c.in = lentReaders.Get().(*bufio.Reader)
		c.in.Reset(c.socket)
		c.answered.Store(true) // its idle time may have run out since the input came
		err = c.socket.(watchedSocket).fill(c.in)
	}
	if err == nil && (c.in.Buffered() > 0 || c.in.Size() != lentBuffer) {
		err = c.serveNext(ctx)
	}
	// An error has the request's header, which lies in the buffer.
	if err == nil && c.in.Buffered() == 0 && c.in.Size() == lentBuffer {
		c.in.Reset(nil)
		lentReaders.Put(c.in)
		c.in = nil
	}
	return err
}

// Frames over this size are read a few at a time, so that many clients cannot fill the memory with the start of one each.
const largeFrame, largeFramesAtOnce = 1 << 20, 4

func (c *serverConn) readCall(ctx context.Context) (requestHeader, []byte, error) {
	limits := &c.server.config
	if head, _ := c.in.Peek(min(c.in.Buffered(), lengthSize)); len(head) < lengthSize || int(binary.BigEndian.Uint32(head)) > c.in.Buffered()-lengthSize {
		c.leavePlace()
		c.idleDeadline = false
		_ = c.socket.SetReadDeadline(time.Now().Add(limits.TransferTimeout))
	}
	if head, err := c.in.Peek(lengthSize); err != nil {
		return noRequest, nil, err
	} else if binary.BigEndian.Uint32(head) > largeFrame {
		select {
		case c.server.largeFrames <- struct{}{}:
			defer func() { <-c.server.largeFrames }()
		case <-time.After(limits.TransferTimeout / 2):
			return noRequest, nil, &fatalError{noRequest, detailDeserializing, Retriable.Errorf("Server too busy: it is reading other large requests")}
		case <-ctx.Done():
			return noRequest, nil, ctx.Err()
		}
	}
	return c.readRequest(limits.MaxFrame)
}

// awaitFrame waits for a frame's first byte, for as long as the connection is in use.
func (c *serverConn) awaitFrame() error {
	for c.in == nil || c.in.Buffered() == 0 {
		// Moving a deadline costs as much as a small call, so it stays until it has passed.
		if !c.idleDeadline {
			c.idleDeadline = true
			_ = c.socket.SetReadDeadline(time.Now().Add(c.server.config.IdleTimeout))
		}
		err := c.awaitByte()
		inUse := err != nil && errors.Is(err, os.ErrDeadlineExceeded) && (c.calls.Load() > 0 || c.answered.Swap(false))
		if c.idleDeadline = !inUse; !inUse {
			return err
		}
	}
	return nil
}

// awaitByte consumes nothing, so that a timeout leaves the stream whole.
func (c *serverConn) awaitByte() error {
	if watched, ok := c.socket.(watchedSocket); ok {
		c.in = nil
		return watched.awaitInput()
	}
	in := c.in
	if wrapped, ok := c.socket.(*wrappedConn); ok {
		if len(wrapped.unread) > 0 {
			return nil
		}
		in = wrapped.raw
	}
	_, err := in.Peek(1)
	return err
}

// readRequest's results hold until the next read.
func (c *serverConn) readRequest(limit int) (requestHeader, []byte, error) {
	content, err := peekFrame(c.in, limit)
	if err != nil {
		return noRequest, nil, err
	}
	request, rest, err := cutRequestHeader(content)
	if err != nil {
		return noRequest, nil, &fatalError{noRequest, detailInvalidHeader, ServerFailure.Errorf("cannot read the call's header: %v", err)}
	}
	return request, rest, nil
}
