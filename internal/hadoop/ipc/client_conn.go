package ipc

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

var errIdle = errors.New("the connection was not in use")

// clientConn is one connection. One goroutine makes it and then writes to it; another reads it.
type clientConn struct {
	client   *Client
	life     context.Context // ends, with the reason, when the connection does
	end      context.CancelCauseFunc
	requests chan []byte

	mu      sync.Mutex
	waiting map[int32]chan<- outcome
}

type outcome struct {
	body []byte
	err  error
}

func openClientConn(client *Client, protocol Protocol) *clientConn {
	c := &clientConn{client: client, requests: make(chan []byte), waiting: map[int32]chan<- outcome{}}
	c.life, c.end = context.WithCancelCause(context.Background())
	go func() { c.end(c.run(protocol)) }()
	return c
}

func (c *clientConn) run(protocol Protocol) error {
	config := c.client.config
	deadline := time.Now().Add(config.ConnectTimeout)
	dialer := net.Dialer{Deadline: deadline, LocalAddr: config.LocalAddr}
	socket, err := dialer.DialContext(c.life, "tcp", c.client.address)
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Err // ConnError names the address already
	} else if err != nil {
		return err
	}
	socket = quicken(socket)
	context.AfterFunc(c.life, func() { _ = socket.Close() })
	_ = socket.SetDeadline(deadline)
	login := &clientLogin{client: c.client, socket: socket, in: bufio.NewReaderSize(socket, readBuffer)}
	if err := login.run(protocol); err != nil {
		return err
	}
	_ = socket.SetDeadline(time.Time{})
	go func() { c.end(c.readResponses(login.in)) }()
	return c.writeRequests(login.socket)
}

func (c *clientConn) writeRequests(socket net.Conn) error {
	ticker := time.NewTicker(c.client.config.PingInterval)
	defer ticker.Stop()
	for used := true; ; {
		var next []byte
		select {
		case <-c.life.Done():
			return nil
		case next = <-c.requests:
			used = true
		case <-ticker.C:
			if used {
				used = false
				continue
			}
			if c.idle() {
				return errIdle
			}
			next = c.client.header(pingCall).frame().sealed()
		}
		if _, err := socket.Write(next); err != nil {
			// The server may have said why it hung up. Give the reader a moment to find that.
			_ = socket.SetReadDeadline(time.Now().Add(time.Second))
			<-c.life.Done()
			return err
		}
	}
}

func (c *clientConn) idle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.waiting) == 0
}

func (c *clientConn) readResponses(in *bufio.Reader) error {
	for {
		header, rest, err := readResponse(in, c.client.config.MaxFrame)
		if err != nil {
			return err
		}
		var result outcome
		if header.status != statusSuccess {
			result.err = remoteError(header.class, header.message)
		} else if result.body, _, err = cutPart(rest); err != nil {
			return err
		}
		if caller := c.take(header.callID); caller != nil {
			caller <- result
		}
	}
}

// readResponse returns the next response. One that ends the connection is returned as an error.
func readResponse(in *bufio.Reader, limit int) (responseHeader, []byte, error) {
	content, err := readFrame(in, limit)
	if err != nil {
		return responseHeader{}, nil, err
	}
	header, rest, err := cutResponseHeader(content)
	if err == nil && header.status == statusFatal {
		err = remoteError(header.class, header.message)
	}
	return header, rest, err
}

func (c *clientConn) take(id int32) chan<- outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	caller := c.waiting[id]
	delete(c.waiting, id)
	return caller
}

func (c *clientConn) call(ctx context.Context, id int32, request []byte) ([]byte, error) {
	answer := make(chan outcome, 1)
	c.mu.Lock()
	c.waiting[id] = answer
	c.mu.Unlock()

	for requests := c.requests; ; {
		select {
		case requests <- request:
			requests = nil
		case result := <-answer:
			return result.body, result.err
		case <-ctx.Done():
			c.take(id)
			return nil, ctx.Err()
		case <-c.life.Done():
			if c.take(id) == nil {
				result := <-answer // the response came just before the end
				return result.body, result.err
			}
			return nil, c.failure(requests == nil)
		}
	}
}

func (c *clientConn) failure(sent bool) error {
	cause := context.Cause(c.life)
	if _, refused := errors.AsType[*Error](cause); refused || errors.Is(cause, ErrClosed) {
		return cause
	}
	return &ConnError{Address: c.client.address, Sent: sent, Err: cause}
}
