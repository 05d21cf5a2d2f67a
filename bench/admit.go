package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clew-project/clew/bench/load"
)

const (
	submitters, mostWarmUps = 256, 100_000
	// A window ends after so many submissions, or this time if that is sooner.
	windowSubmissions, submissionWindow = 10_000, 4 * time.Second
)

// admission is how one ResourceManager took submissions.
type admission struct {
	rates samples
	// The CPU microseconds for each.
	own, store, generator float64
}

// awaitSteps waits for so many more steps, or for the time if that is sooner, and returns how many there were.
type awaitSteps func(count int64, longest time.Duration) int64

// keepSubmitting has all clients repeat a step until watch returns.
func (t trial) keepSubmitting(step func(load.Client) error, watch func(awaitSteps)) error {
	var done atomic.Int64
	var over atomic.Bool
	var clients errgroup.Group
	for i := range submitters {
		clients.Go(func() (err error) {
			client := t.Client(fmt.Sprint("user", i%32))
			defer client.Close()
			defer over.Store(true)
			for ; err == nil && !over.Load(); done.Add(1) {
				err = step(client)
			}
			return err
		})
	}
	watch(func(count int64, longest time.Duration) int64 {
		before := done.Load()
		for from := time.Now(); !over.Load() && done.Load()-before < count && time.Since(from) < longest; {
			time.Sleep(10 * time.Millisecond)
		}
		return done.Load() - before
	})
	over.Store(true)
	return clients.Wait()
}

// admit counts jobs from getNewApplication to their first report as ACCEPTED. They stay so, as there are no nodes.
// Stock YARN slows down as they pile up, so those that warm it up are killed.
func (m manager) admit(ctx context.Context, onZooKeeper, quick bool) (a admission, err error) {
	err = m.try(ctx, "submissions", setting{queues: oneQueue(), zooKeeper: onZooKeeper}, func(t trial) error {
		submitAndKill := func(c load.Client) error { return c.SubmitAndKill("default") }
		// ZooKeeper is a JVM too, so clew has the same time.
		if err := t.keepSubmitting(submitAndKill, func(await awaitSteps) { await(mostWarmUps, usualStock.warmUp(quick)) }); err != nil {
			return err
		}
		return t.keepSubmitting(func(c load.Client) error { return c.SubmitJob("default") }, func(await awaitSteps) {
			own, store, generator := usageOf(t.rm.PID), usageOf(t.rm.StorePID), usageOf(os.Getpid())
			var total float64
			for range windowCount(quick) {
				from := time.Now()
				count := float64(await(windowSubmissions, submissionWindow))
				a.rates, total = append(a.rates, count/time.Since(from).Seconds()), total+count
			}
			each := func(pid int, since usage) float64 { return 1e6 * (usageOf(pid).cpu - since.cpu) / total }
			a.own, a.store, a.generator = each(t.rm.PID, own), each(t.rm.StorePID, store), each(os.Getpid(), generator)
		})
	})
	return a, err
}

func submissions(ctx context.Context, quick bool) ([]measure, error) {
	table := newTable("durable submissions\tstore\tper second\tCPU µs each: RM\tZooKeeper\tgenerator")
	take := func(m manager, store string) (float64, error) {
		a, err := m.admit(ctx, store == "ZooKeeper", quick)
		if err != nil {
			return 0, err
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%.0f\t%.0f\t%.0f\n", m, store, a.rates.spread(), a.own, a.store, a.generator)
		return a.rates.median(), nil
	}
	var rates []float64
	for _, m := range append([]manager{clewManager}, stockManagers(quick, batched, fixedHeap, untuned)...) {
		rate, err := take(m, "ZooKeeper")
		if rates = append(rates, rate); err != nil {
			return nil, err
		}
	}
	if !quick {
		if _, err := take(clewManager, "embedded"); err != nil {
			return nil, err
		}
	}
	return []measure{more("submissions", "per second, on ZooKeeper", rates[0], slices.Max(rates[1:]), 10)}, table.Flush()
}

// startTime is from the start of the process, on an empty store, to the report of a job as ACCEPTED.
func startTime(ctx context.Context, quick bool) ([]measure, error) {
	table := newTable("start to the first accepted job\tms")
	var medians []float64
	for _, m := range append([]manager{clewManager}, stockManagers(quick, quickStart)...) {
		var millis samples
		for range windowCount(quick) {
			err := m.try(ctx, "start", setting{queues: oneQueue()}, func(t trial) error {
				err := t.Client("user").SubmitJob("default")
				millis = append(millis, time.Since(t.rm.Started).Seconds()*1000)
				return err
			})
			if err != nil {
				return nil, err
			}
		}
		fmt.Fprintf(table, "%s\t%s\n", m, millis.spread())
		medians = append(medians, millis.median())
	}
	return []measure{less("start", "ms", medians[0], slices.Min(medians[1:]), 20)}, table.Flush()
}
