package ipc

import (
	"iter"
	"sync"
)

// usualStacks is more than the calls that usually run at once.
const usualStacks = 64

// stacks lends a connection, while it reads and answers a call, a goroutine's stack. Were each of 10,000 connections
// to grow its own, they would take 300 MB, and no call would find its stack in the processor's cache.
// The switch is direct, not through Go's scheduler.
type stacks struct {
	mu     sync.Mutex
	idle   []*stack // the one used last is at the end
	closed bool
}

type stack struct {
	job    func()
	resume func() (struct{}, bool)
	stop   func()
}

func newStack() *stack {
	s := new(stack)
	s.resume, s.stop = iter.Pull(func(pause func(struct{}) bool) {
		for more := true; more; more = pause(struct{}{}) {
			s.job()
		}
	})
	return s
}

// run returns once the job has.
func (p *stacks) run(job func()) {
	var s *stack
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		s, p.idle = p.idle[last], p.idle[:last]
	}
	p.mu.Unlock()
	if s == nil {
		s = newStack()
	}
	s.job = job
	s.resume()
	s.job = nil

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) >= usualStacks {
		s.stop()
	} else {
		p.idle = append(p.idle, s)
	}
}

func (p *stacks) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		s.stop()
	}
	p.idle, p.closed = nil, true
}
