package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/test/harness"
)

const (
	// inFlight is enough for a stock node's pauses between a container's steps to overlap.
	inFlight       = 32
	idleContainers = 200
)

// onLoneNode takes one measurement on a fresh node.
func onLoneNode[T any](ctx context.Context, options harness.Options, take func(*harness.LoneNode) (T, error)) (value T, err error) {
	log.Printf("measuring a %s node", options.Kind)
	dir, err := os.MkdirTemp("", "clew-bench-")
	if err != nil {
		return value, err
	}
	defer func() { err = errors.Join(err, harness.RemoveAll(dir)) }()
	node, err := harness.LaunchNode(ctx, dir, options)
	if err != nil {
		return value, err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	if value, err = take(node); err != nil {
		err = fmt.Errorf("the %s node: %w\n%s", options.Kind, err, node.Logs())
	}
	return value, err
}

// compareNodes fills in a measure's two figures.
func compareNodes(ctx context.Context, m *measure, fullJVM bool, take func(*harness.LoneNode) (float64, error)) (err error) {
	if m.Clew, err = onLoneNode(ctx, harness.Options{Kind: harness.Clew}, take); err == nil {
		m.Stock, err = onLoneNode(ctx, harness.Options{Kind: harness.Stock, FullJVM: fullJVM}, take)
	}
	m.Clew, m.Stock = tenths(m.Clew), tenths(m.Stock)
	return err
}

func (m measure) printLine() {
	fmt.Printf("%s, %s: clew %.1f, stock %.1f. The lead is %.1f; the target of %.0f is %s\n", m.Name, m.Unit, m.Clew, m.Stock, m.Lead, m.Target, m.verdict())
}

// steadyRate has workers repeat a step, and returns how much they get done each second once the warm-up is over.
func steadyRate(ctx context.Context, workers int, warmUp, span time.Duration, step func(context.Context) (int64, error)) (float64, error) {
	from := time.Now().Add(warmUp)
	until := from.Add(span)
	ctx, cancel := context.WithDeadline(ctx, until.Add(time.Minute))
	defer cancel()
	var done atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error {
			for time.Now().Before(until) {
				amount, err := step(ctx)
				if err != nil {
					return err
				}
				if now := time.Now(); now.After(from) && now.Before(until) {
					done.Add(amount)
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	if done.Load() == 0 {
		return 0, fmt.Errorf("nothing was done in %s", span)
	}
	return float64(done.Load()) / span.Seconds(), nil
}

// shortContainers counts containers that run `true`, from their start to the report of their end.
func shortContainers(ctx context.Context, quick bool) (measure, error) {
	m := measure{Name: "short-containers", Unit: "containers/s", Target: 10}
	launch := &pb.ContainerLaunchContext{Command: []string{"/bin/true"}}
	err := compareNodes(ctx, &m, true, func(node *harness.LoneNode) (float64, error) {
		warmUp, span := 40*time.Second, 20*time.Second
		if node.Kind == harness.Clew {
			warmUp = 4 * time.Second // it compiles nothing
		}
		if quick {
			warmUp, span = warmUp/5, span/4
		}
		return steadyRate(ctx, inFlight, warmUp, span, func(ctx context.Context) (int64, error) {
			ended, err := node.StartContainer(ctx, launch)
			if err != nil {
				return 0, err
			}
			select {
			case <-ctx.Done():
				return 0, ctx.Err()
			case exit := <-ended:
				if exit.Status != 0 {
					return 0, fmt.Errorf("a container failed: %+v", exit)
				}
				return 1, nil
			}
		})
	})
	if err != nil {
		return m, err
	}
	m.Lead = lead(m.Clew, m.Stock)
	m.printLine()
	return m, nil
}

// nodeMemory is the PSS of a node and of every process that it keeps beside its containers' commands.
// The stock node has the JVM flags under which it is smallest.
func nodeMemory(ctx context.Context, quick bool) (measure, error) {
	m := measure{Name: "node-memory", Unit: "MB", Target: 10}
	const command = "sleep 600"
	err := compareNodes(ctx, &m, false, func(node *harness.LoneNode) (float64, error) {
		for range idleContainers {
			if _, err := node.StartContainer(ctx, &pb.ContainerLaunchContext{Command: []string{"exec " + command}}); err != nil {
				return 0, err
			}
		}
		var readings, anonymous samples
		wanted := 15
		if quick {
			wanted = 3
		}
		for deadline := time.Now().Add(3 * time.Minute); len(readings) < wanted; time.Sleep(time.Second) {
			used, commands, err := overhead(node.Dir, command)
			if err != nil || ctx.Err() != nil || time.Now().After(deadline) {
				return 0, errors.Join(fmt.Errorf("%d of %d containers run", commands, idleContainers), err, ctx.Err())
			}
			if commands == idleContainers {
				readings, anonymous = append(readings, float64(used.Pss)/(1<<20)), append(anonymous, float64(used.Anonymous)/(1<<20))
			}
		}
		fmt.Printf("no file backs %.1f MB of the %s node's memory\n", anonymous.median(), node.Kind)
		return readings.median(), nil
	})
	if err != nil {
		return m, err
	}
	m.Lead = lead(m.Stock, m.Clew)
	m.printLine()
	return m, nil
}

// overhead adds up the memory of the processes that work in dir, but only counts those that run the command.
func overhead(dir, command string) (used procfs.ProcSMapsRollup, commands int, err error) {
	processes, err := harness.ProcessesIn(dir)
	for _, p := range processes {
		if strings.TrimSpace(p.Command) == command {
			commands++
		} else if process, err := procfs.NewProc(p.PID); err == nil {
			memory, _ := process.ProcSMapsRollup() // one that has just ended has none
			used.Pss, used.Anonymous = used.Pss+memory.Pss, used.Anonymous+memory.Anonymous
		}
	}
	return used, commands, err
}
