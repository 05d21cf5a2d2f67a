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
	method  methodHeader
	body    []byte
}

// detached returns a copy that outlasts the buffer which the call was read into.
func (call serverCall) detached() serverCall {
	call.request.clientID, call.method.method, call.method.protocol = bytes.Clone(call.request.clientID), bytes.Clone(call.method.method), nil
	if len(call.body) <= lentBuffer {
		call.body = bytes.Clone(call.body)
	}
	return call
}

var errBusy = Retriable.Errorf("Server too busy: too many calls are in flight")

// start answers a prompt call, and gives any other a goroutine.
func (c *serverConn) start(ctx context.Context, call serverCall, h *handler) {
	longPoll := h.isLongPoll(call.body)
	if h.prompt && !longPoll {
		c.answered.Store(true)
		c.reply(ctx, &call, h, false, nil)
		return
	}
	c.leavePlace()
	c.startApart(ctx, call.detached(), h, longPoll)
}

func (c *serverConn) startApart(ctx context.Context, call serverCall, h *handler, longPoll bool) {
	t, admitted := c.admit(len(call.body))
	if !admitted {
		c.send(call.request.failure(detailServer, errBusy))
		return
	}
	c.handlers.Add(1)
	c.server.workers.start(ctx, func() {
		defer c.handlers.Done()
		defer c.release(t)
		switch {
		case !t.begin(ctx):
			c.send(call.request.failure(detailServer, errBusy))
		case t != nil:
			c.reply(context.WithValue(ctx, turnKey{}, t), &call, h, longPoll, t)
		default:
			c.reply(ctx, &call, h, longPoll, nil)
		}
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
	c.answered.Store(true)
	c.calls.Add(-1)
	c.server.calls.Add(-1)
}

// frames holds buffers for responses of the usual size.
var frames = sync.Pool{New: func() any { return new(make(frame, 0, usualFrame)) }}

const usualFrame = 8 << 10

func (c *serverConn) reply(ctx context.Context, call *serverCall, h *handler, longPoll bool, t *turn) {
	var buffer *frame // is taken only once the handler has stopped waiting
	response := c.run(ctx, call, h, longPoll, func() frame {
		buffer = frames.Get().(*frame)
		return (*buffer)[:lengthSize]
	})
	if t.respond(len(response)); h.prompt && !longPoll {
		c.leavePlace()
	}
	if c.send(response); buffer != nil {
		frames.Put(buffer)
	}
}

// run returns the frame that answers the call.
func (c *serverConn) run(ctx context.Context, call *serverCall, h *handler, longPoll bool, emptyFrame func() frame) (response []byte) {
	var err error
	start, name := time.Now(), call.method.method
	defer func() {
		if cause := recover(); cause != nil {
			c.server.config.Log.Error("an RPC handler panicked", "method", string(name), "panic", cause, "stack", string(debug.Stack()))
			err = Unclassified.Errorf("internal error in %s; the server's log has the details", name)
			response = call.request.failure(detailApplication, err)
		}
		if h.meter != nil {
			h.meter.count(longPoll, time.Since(start), err)
		}
	}()
	result, err := h.run(ctx, c.caller, call.body)
	if err != nil {
		return call.request.failure(detailApplication, err)
	}
	encoded, err := call.request.successIn(emptyFrame()).addAnswer(result)
	if err != nil {
		c.server.config.Log.Error("cannot encode an RPC response", "method", string(name), "error", err)
		return call.request.failure(detailSerializing, Unclassified.Errorf("cannot encode the response of %s: %v", name, err))
	}
	return encoded.sealed()
}
