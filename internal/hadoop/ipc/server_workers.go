package ipc

import (
	"slices"
	"sync"
	"time"
)

// workerPatience is the least that a goroutine waits for another job before it ends.
const workerPatience = 250 * time.Millisecond

// workers runs each job at once, on the goroutine that was busy last if any is free.
// A new one would have to grow its stack, which takes a tenth of a submission's time.
type workers struct {
	mu     sync.Mutex
	idle   []chan<- func() // the one that was busy last is at the end
	unused int             // so many at the start have been idle since the last sweep
	sweep  *time.Timer     // nil while none is idle
	closed bool
}

func (w *workers) start(job func()) {
	w.mu.Lock()
	last := len(w.idle) - 1
	if last < 0 {
		w.mu.Unlock()
		go w.work(job)
		return
	}
	worker := w.idle[last]
	w.idle, w.unused = w.idle[:last], min(w.unused, last)
	w.mu.Unlock()
	worker <- job
}

func (w *workers) work(job func()) {
	for next := make(chan func(), 1); job != nil; job = <-next {
		job()
		w.offer(next)
	}
}

func (w *workers) offer(worker chan<- func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		close(worker)
		return
	}
	if w.idle = append(w.idle, worker); w.sweep == nil {
		w.unused, w.sweep = len(w.idle), time.AfterFunc(workerPatience, w.dismissUnused)
	}
}

func (w *workers) dismissUnused() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dismiss(w.unused); len(w.idle) > 0 {
		w.sweep.Reset(workerPatience)
	} else {
		w.sweep = nil
	}
}

func (w *workers) dismiss(count int) {
	for _, worker := range w.idle[:count] {
		close(worker)
	}
	w.idle = slices.Delete(w.idle, 0, count)
	w.unused = len(w.idle)
}

// close has every goroutine end with its job.
func (w *workers) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	w.dismiss(len(w.idle))
}
