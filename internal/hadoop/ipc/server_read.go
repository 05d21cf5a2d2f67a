package ipc

import (
	"bufio"
	"encoding/binary"
	"sync"
	"time"
)

// lentBuffer holds the heartbeat of a node with hundreds of containers.
const lentBuffer = 16 << 10

var lentReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, lentBuffer) }}

var noDeadline time.Time

// callsInATurn is how many of one connection's calls a leader starts before it leaves its place.
const callsInATurn = 2

// serveArrived starts the calls that have begun to arrive on a polled connection.
// Unless they are wrapped, it borrows the buffer for them.
func (c *serverConn) serveArrived() (err error) {
	if c.in == nil {
		c.in = lentReaders.Get().(*bufio.Reader)
		c.in.Reset(c.socket)
	}
	if !c.hasUnread() {
		err = c.polled.fill(c.nearestBuffer())
	}
	for calls := 0; err == nil && c.hasUnread(); calls++ {
		if calls == callsInATurn {
			c.leavePlace()
		}
		err = c.serveNext()
	}
	// An error has the request's header, which lies in the buffer.
	if err == nil && c.in == c.nearestBuffer() {
		c.returnBuffer()
	}
	return err
}

func (c *serverConn) returnBuffer() {
	if c.in != nil && c.in.Size() == lentBuffer {
		c.in.Reset(nil)
		lentReaders.Put(c.in)
	}
	c.in = nil
}

// serveAlone is for a connection that no poller takes. It returns when that is to end.
func (c *serverConn) serveAlone() (err error) {
	for err == nil {
		if !c.hasUnread() {
			_ = c.socket.SetReadDeadline(noDeadline)
			_, err = c.nearestBuffer().Peek(1)
		}
		if err == nil {
			err = c.serveNext()
		}
	}
	return err
}

// nearestBuffer is the one that the socket's bytes go to.
func (c *serverConn) nearestBuffer() *bufio.Reader {
	if wrapped, ok := c.socket.(*wrappedConn); ok {
		return wrapped.raw
	}
	return c.in
}

func (c *serverConn) hasUnread() bool {
	wrapped, ok := c.socket.(*wrappedConn)
	return c.in.Buffered() > 0 || ok && len(wrapped.unread)+wrapped.raw.Buffered() > 0
}

// Frames over this size are read a few at a time, so that many clients cannot fill the memory with the start of one each.
const largeFrame, largeFramesAtOnce = 1 << 20, 4

func (c *serverConn) readCall() (requestHeader, []byte, error) {
	limits := &c.server.config
	c.used.Store(true)
	if head, _ := c.in.Peek(min(c.in.Buffered(), lengthSize)); len(head) < lengthSize || int(binary.BigEndian.Uint32(head)) > c.in.Buffered()-lengthSize {
		_ = c.socket.SetReadDeadline(time.Now().Add(limits.TransferTimeout))
	}
	if head, err := c.in.Peek(lengthSize); err != nil {
		return noRequest, nil, err
	} else if binary.BigEndian.Uint32(head) > largeFrame {
		c.leavePlace()
		select {
		case c.server.largeFrames <- struct{}{}:
			defer func() { <-c.server.largeFrames }()
		case <-time.After(limits.TransferTimeout / 2):
			return noRequest, nil, &fatalError{noRequest, detailDeserializing, Retriable.Errorf("Server too busy: it is reading other large requests")}
		case <-c.life.Done():
			return noRequest, nil, c.life.Err()
		}
	}
	return c.readRequest(limits.MaxFrame)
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
