package ipc

import (
	"bytes"
	"context"
	"runtime/debug"
	"sync"
	"time"
)

// serverCall is a request that has been read.
type serverCall struct {
	request requestHeader
	body    []byte
}

// detached returns a copy that outlasts the buffer which the call was read into.
func (call serverCall) detached() serverCall {
	call.request.clientID = bytes.Clone(call.request.clientID)
	if len(call.body) <= lentBuffer {
		call.body = bytes.Clone(call.body)
	}
	return call
}

var errBusy = Retriable.Errorf("Server too busy: too many calls are in flight")

// start answers a prompt call, and gives any other a goroutine.
func (c *serverConn) start(call serverCall, h *handler) {
	if longPoll := h.isLongPoll(call.body); longPoll || !h.prompt {
		c.startApart(call.detached(), h, longPoll)
		return
	}
	response := c.run(c.prompt, &call, h, false)
	c.resume()
	c.sendAsReader(response.bytes)
	response.recycle()
}

func (c *serverConn) startApart(call serverCall, h *handler, longPoll bool) {
	t, admitted := c.admit(len(call.body))
	if !admitted {
		c.sendAsReader(call.request.failure(detailServer, errBusy))
		return
	}
	c.handlers.Add(1)
	c.server.workers.start(func() {
		defer c.handlers.Done()
		defer c.release(t)
		if !t.begin(c.life) {
			c.send(call.request.failure(detailServer, errBusy))
			return
		}
		response := c.run(t.within(c.life), &call, h, longPoll)
		t.respond(len(response.bytes))
		c.send(response.bytes)
		response.recycle()
	})
}

func (c *serverConn) admit(size int) (t *turn, admitted bool) {
	limits := &c.server.config
	mine, all := c.calls.Add(1), c.server.calls.Add(1)
	if admitted = mine <= int64(limits.MaxCallsPerConnection) && all <= int64(limits.MaxCalls); admitted && limits.Turns > 0 {
		t, admitted = c.server.users.join(c.caller.User, limits.Turns, size)
	}
	if !admitted {
		c.release(nil)
	}
	return t, admitted
}

func (c *serverConn) release(t *turn) {
	t.leave()
	c.used.Store(true)
	c.calls.Add(-1)
	c.server.calls.Add(-1)
}

// frames holds buffers for responses of the usual size.
var frames = sync.Pool{New: func() any { return new(make(frame, 0, usualFrame)) }}

const usualFrame = 16 << 10

// response is a whole frame.
type response struct {
	bytes  []byte
	buffer *frame // from frames, or nil
}

func (r response) recycle() {
	if r.buffer != nil {
		frames.Put(r.buffer)
	}
}

func (c *serverConn) run(ctx context.Context, call *serverCall, h *handler, longPoll bool) (r response) {
	var err error
	start, name := time.Now(), h.name
	defer func() {
		if cause := recover(); cause != nil {
			c.server.config.Log.Error("an RPC handler panicked", "method", name, "panic", cause, "stack", string(debug.Stack()))
			err = Unclassified.Errorf("internal error in %s; the server's log has the details", name)
			r.bytes = call.request.failure(detailApplication, err)
		}
		if h.meter != nil {
			h.meter.count(longPoll, time.Since(start), err)
		}
	}()
	result, err := h.run(ctx, c.caller, call.body)
	if err != nil {
		return response{bytes: call.request.failure(detailApplication, err)}
	}
	buffer := frames.Get().(*frame) // only now that the handler has stopped waiting
	encoded, err := call.request.successIn((*buffer)[:lengthSize]).addAnswer(result)
	if err != nil {
		c.server.config.Log.Error("cannot encode an RPC response", "method", name, "error", err)
		return response{bytes: call.request.failure(detailSerializing, Unclassified.Errorf("cannot encode the response of %s: %v", name, err))}
	}
	return response{encoded.sealed(), buffer}
}
