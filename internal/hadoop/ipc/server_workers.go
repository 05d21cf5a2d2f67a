package ipc

import (
	"context"
	"time"
)

// workerPatience is how long a goroutine waits for another call before it ends.
const workerPatience = 250 * time.Millisecond

// workers runs each job at once, on a goroutine that has done one before if any is free.
// A new goroutine would have to grow its stack, which takes a tenth of a submission's time.
type workers chan func()

// start makes a goroutine, if it must, that does not outlast ctx by more than its job.
func (w workers) start(ctx context.Context, job func()) {
	select {
	case w <- job:
	default:
		go w.work(ctx, job)
	}
}

func (w workers) work(ctx context.Context, job func()) {
	job()
	for idle := time.NewTimer(workerPatience); ; idle.Reset(workerPatience) {
		select {
		case job = <-w:
			job()
		case <-idle.C:
			return
		case <-ctx.Done():
			return
		}
	}
}
