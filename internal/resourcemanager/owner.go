package resourcemanager

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clew-project/clew/internal/hadoop/ipc"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
)

const (
	// inboxSize bounds the commands that wait. Beyond it a handler blocks, and the RPC server's own limits push back.
	inboxSize = 4096
	// maxBatch bounds how long the first command of a batch waits for scheduling.
	maxBatch = 256
)

type command struct {
	apply func(*lifecycle.Manager)
	// A query runs after its batch has been scheduled, so that it never sees a request that is about to be granted.
	query bool
}

// owner lets one goroutine at a time touch the life cycles and the scheduler. A caller that finds it free applies its own
// command, which saves waking another goroutine twice. Otherwise commands queue, and the owner's goroutine takes them in batches.
type owner struct {
	running context.Context
	manager *lifecycle.Manager
	leads   func() bool
	inbox   chan command
	queued  atomic.Int64 // commands that are on their way to the inbox, in it, or being applied from it
	meter   ownerMeter
	warnAt  int64        // so many queued commands are logged, at most once a minute
	warned  atomic.Int64 // Unix minutes
	log     *slog.Logger

	turn    sync.Mutex // guards the manager and the two below
	alarm   *time.Timer
	alarmAt time.Time
}

// newOwner returns one that is taken until run is called.
func newOwner(running context.Context, manager *lifecycle.Manager, leads func() bool) *owner {
	o := &owner{running: running, manager: manager, leads: leads, inbox: make(chan command, inboxSize), meter: ownerMeter{started: time.Now()}}
	o.alarm = time.NewTimer(0)
	o.turn.Lock()
	return o
}

// run keeps the turn when it ends, so that nothing is applied afterwards.
func (o *owner) run() {
	defer o.alarm.Stop()
	var batch []command
	for {
		o.turn.Unlock()
		rang := false
		select {
		case <-o.running.Done():
		case <-o.alarm.C:
			rang = true
		case first := <-o.inbox:
			batch = append(batch, first)
		}
		o.turn.Lock()
		if o.running.Err() != nil || !o.leads() {
			return
		}
		if rang {
			o.alarmAt = time.Time{}
		}
		for len(batch) < maxBatch && len(o.inbox) > 0 {
			batch = append(batch, <-o.inbox)
		}
		o.step(batch)
		o.queued.Add(-int64(len(batch)))
		clear(batch)
		batch = batch[:0]
	}
}

// applyNow reports false if the command has to queue.
func (o *owner) applyNow(c command) (applied bool) {
	if o.queued.Load() > 0 || !o.turn.TryLock() {
		return false
	}
	defer func() {
		// The caller's server would recover, and go on with a state that is half changed.
		if cause := recover(); cause != nil {
			stack := debug.Stack()
			go func() { panic(fmt.Sprintf("%v\n%s", cause, stack)) }()
			select {}
		}
		o.turn.Unlock()
	}()
	if applied = o.running.Err() == nil && o.leads(); applied {
		o.step([]command{c})
	}
	return applied
}

// step leaves an alarm that is too early as it is: ringing in vain costs less than moving it at each step.
func (o *owner) step(batch []command) {
	if next := o.apply(batch); !next.IsZero() && (o.alarmAt.IsZero() || next.Before(o.alarmAt)) {
		o.alarmAt = next
		o.alarm.Reset(time.Until(next))
	}
}

// enqueue reports false if one of the contexts ended first. A call does not yield while it waits for room, so that no more are read.
func (o *owner) enqueue(ctx context.Context, c command) bool {
	if queued := o.queued.Add(1); queued == o.warnAt {
		if minute := time.Now().Unix() / 60; o.warned.Swap(minute) != minute {
			o.log.Warn("commands are waiting for the scheduler", "commands", queued, "threshold", backlogKey)
		}
	}
	select {
	case o.inbox <- c:
		return true
	case <-ctx.Done():
	case <-o.running.Done():
	}
	o.queued.Add(-1)
	return false
}

func (o *owner) apply(batch []command) time.Time {
	start := time.Now()
	o.manager.Advance(start)
	for _, c := range batch {
		if !c.query {
			c.apply(o.manager)
		}
	}
	next := o.manager.Settle()
	o.meter.passes.Add(time.Since(start))
	o.meter.granted.Store(o.manager.Statistics().Granted)
	for _, c := range batch {
		if c.query {
			c.apply(o.manager)
		}
	}
	o.meter.busy.Add(int64(time.Since(start)))
	return next
}

// post hands over the result of an effect.
func (o *owner) post(apply func(*lifecycle.Manager)) { o.enqueue(o.running, command{apply: apply}) }

type result[T any] struct {
	value T
	err   error
}

// awaited carries a command's one reply back to its caller. It may be used again once that has come.
type awaited[T any] chan result[T]

func newAwaited[T any]() awaited[T] { return make(awaited[T], 1) }

func (replied awaited[T]) reply(value T, err error) { replied <- result[T]{value, err} }

func send[T any](ctx context.Context, o *owner, query bool, apply func(*lifecycle.Manager, func(T, error))) (T, error) {
	replied := newAwaited[T]()
	return replied.send(ctx, o, command{query: query, apply: func(m *lifecycle.Manager) { apply(m, replied.reply) }})
}

func (replied awaited[T]) send(ctx context.Context, o *owner, c command) (T, error) {
	if sent := o.applyNow(c) || o.enqueue(ctx, c); sent && len(replied) > 0 {
		r := <-replied
		return r.value, javaError(r.err)
	} else if !c.query {
		ipc.Yield(ctx) // it may wait for the store
	}
	var none T
	select {
	case r := <-replied:
		return r.value, javaError(r.err)
	case <-ctx.Done():
		return none, ipc.Retriable.Errorf("%v", context.Cause(ctx))
	case <-o.running.Done():
		return none, ipc.Retriable.Errorf("%v", context.Cause(o.running))
	}
}

// await runs a command that replies exactly once, at once or later.
func await[T any](ctx context.Context, o *owner, apply func(m *lifecycle.Manager, reply func(T, error))) (T, error) {
	return send(ctx, o, false, apply)
}

// awaitStored runs a command that says when its change is stored.
func awaitStored(ctx context.Context, o *owner, apply func(m *lifecycle.Manager, done func(error))) error {
	_, err := await(ctx, o, func(m *lifecycle.Manager, reply func(struct{}, error)) {
		apply(m, func(err error) { reply(struct{}{}, err) })
	})
	return err
}

// do runs a command that is over when it returns.
func do(ctx context.Context, o *owner, apply func(*lifecycle.Manager) error) error {
	return awaitStored(ctx, o, func(m *lifecycle.Manager, done func(error)) { done(apply(m)) })
}

// query reads the state. What it returns must share nothing that the owner will change.
func query[T any](ctx context.Context, o *owner, read func(*lifecycle.Manager) (T, error)) (T, error) {
	return send(ctx, o, true, func(m *lifecycle.Manager, reply func(T, error)) { reply(read(m)) })
}
