package ipc

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// What one user may have in flight: calls, and bytes of their requests and of responses that are being sent.
// One message of any size is let through.
const (
	maxCallsOfUser = 2048
	maxBytesOfUser = 64 << 20
)

const (
	// maxRunning bounds the calls of all users that have a turn, and so the memory of the replies that are being built.
	maxRunning = 50
	// maxTurnWait keeps a backlog from outlasting the overload that made it.
	maxTurnWait = 5 * time.Second
)

// shares has an entry for each user with calls in flight. A call takes one of its user's turns, and then waits to run.
// So however many calls a user has, only a few of them stand before another user's.
type shares struct {
	running chan struct{}

	mu    sync.Mutex
	users map[string]*share
}

func newShares() *shares {
	return &shares{running: make(chan struct{}, maxRunning), users: map[string]*share{}}
}

type share struct {
	user           string
	turns          chan struct{}
	calls, waiting int // guarded by shares.mu; waiting is the bytes of their requests
	sending        atomic.Int64
}

// turn is one call's place in its user's share. A nil one stands for a server without shares.
type turn struct {
	all               *shares
	share             *share
	request, response int
	held              atomic.Bool
}

// yieldKey finds a yielder in a handler's context.
type yieldKey struct{}

type yielder interface{ yield() }

func (t *turn) within(ctx context.Context) context.Context {
	if t == nil {
		return ctx
	}
	return context.WithValue(ctx, yieldKey{}, t)
}

func (s *shares) join(user string, turns, size int) (*turn, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.users[user]
	if own == nil {
		own = &share{user: user, turns: make(chan struct{}, turns)}
		s.users[user] = own
	}
	if own.calls >= maxCallsOfUser || own.waiting >= maxBytesOfUser {
		return nil, false
	}
	own.calls, own.waiting = own.calls+1, own.waiting+size
	return &turn{all: s, share: own, request: size}, true
}

// begin waits for the call's turn. It refuses a user who does not read the responses that they have.
func (t *turn) begin(ctx context.Context) bool {
	if t == nil {
		return true
	}
	deadline := time.Now().Add(maxTurnWait)
	if !take(ctx, t.share.turns, deadline) {
		return false
	}
	if !take(ctx, t.all.running, deadline) {
		<-t.share.turns
		return false
	}
	t.held.Store(true)
	return t.share.sending.Load() < maxBytesOfUser
}

func take(ctx context.Context, places chan<- struct{}, deadline time.Time) bool {
	select {
	case places <- struct{}{}: // as a rule, and then it needs no timer
		return true
	default:
	}
	select {
	case places <- struct{}{}:
		return true
	case <-time.After(time.Until(deadline)):
	case <-ctx.Done():
	}
	return false
}

// Yield lets other calls go ahead, for good. A handler calls it, on its own goroutine, before it waits for something other than the processor.
func Yield(ctx context.Context) {
	if call, ok := ctx.Value(yieldKey{}).(yielder); ok {
		call.yield()
	}
}

func (t *turn) yield() {
	if t != nil && t.held.Swap(false) {
		<-t.all.running
		<-t.share.turns
	}
}

func (t *turn) respond(size int) {
	if t != nil {
		t.response = size
		t.share.sending.Add(int64(size))
		t.yield()
	}
}

func (t *turn) leave() {
	if t == nil {
		return
	}
	t.yield()
	t.share.sending.Add(-int64(t.response))
	t.all.mu.Lock()
	defer t.all.mu.Unlock()
	if t.share.calls, t.share.waiting = t.share.calls-1, t.share.waiting-t.request; t.share.calls == 0 {
		delete(t.all.users, t.share.user)
	}
}
