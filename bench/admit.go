package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	submitters = 256
	// A run ends after this many submissions, or this time if that is sooner. It has equal parts, of which the first two warm up.
	mostSubmissions = 70_000
	submissionParts = 7
)

// submissionRate counts jobs from getNewApplication to their first report as ACCEPTED. They stay so, as there are no nodes.
func (m manager) submissionRate(ctx context.Context, onZooKeeper, quick bool) (rates samples, err error) {
	longest := usualStock.warmUp(quick) // ZooKeeper is a JVM too
	err = m.try(ctx, "submissions", setting{queues: oneQueue(), zooKeeper: onZooKeeper}, func(t trial) error {
		var accepted atomic.Int64
		var clients errgroup.Group
		var over atomic.Bool
		for i := range submitters {
			clients.Go(func() (err error) {
				defer over.Store(true)
				for client := t.Client(fmt.Sprint("user", i%32)); err == nil && !over.Load(); accepted.Add(1) {
					err = client.SubmitJob("default")
				}
				return err
			})
		}
		start := time.Now()
		reach := func(parts int64) (int64, time.Time) {
			for !over.Load() && accepted.Load() < mostSubmissions*parts/submissionParts && time.Since(start) < longest*time.Duration(parts)/submissionParts {
				pause(ctx, 10*time.Millisecond)
			}
			return accepted.Load(), time.Now()
		}
		before, from := reach(2)
		for part := int64(3); part <= submissionParts; part++ {
			count, until := reach(part)
			rates, before, from = append(rates, float64(count-before)/until.Sub(from).Seconds()), count, until
		}
		over.Store(true)
		return clients.Wait()
	})
	return rates, err
}

func submissions(ctx context.Context, quick bool) ([]measure, error) {
	table := newTable("durable submissions\tstore\tper second")
	var clew, stock float64
	for _, m := range append([]manager{clewManager}, stockManagers(quick, batched, fixedHeap, untuned)...) {
		rates, err := m.submissionRate(ctx, true, quick)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(table, "%s\tZooKeeper\t%s\n", m, rates.spread())
		if m == clewManager {
			clew = rates.median()
		} else {
			stock = max(stock, rates.median())
		}
	}
	if !quick {
		rates, err := clewManager.submissionRate(ctx, false, quick)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(table, "%s\tembedded\t%s\n", clewManager, rates.spread())
	}
	return []measure{more("submissions", "per second, on ZooKeeper", clew, stock, 10)}, table.Flush()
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
