package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clew-project/clew/internal/client"
	"github.com/clew-project/clew/internal/model"
)

// lastReadLimit is how long the output of a container that has ended is tried for, while its node gives nothing.
const lastReadLimit = 10 * time.Second

var errAbandoned = errors.New("it could not be read in time")

// follower shows the containers' output and collects their ends. One goroutine at a time calls its methods.
type follower struct {
	out        *output
	web        *client.Web
	wanted     int
	containers map[model.ContainerID]*followed
	firstError model.ExitStatus

	readers    sync.WaitGroup
	started    atomic.Int64
	incomplete atomic.Bool
}

type followed struct {
	Container
	ended   context.Context
	end     context.CancelFunc
	abandon func() // stops its readers
	readers sync.WaitGroup
}

// handle takes an event of the feed, which repeats them all when it is reconnected. For the last one
// it returns when all output has been shown.
func (f *follower) handle(ctx context.Context, e event) {
	if e.Container != nil && f.containers[e.Container.ID] == nil {
		f.add(ctx, e)
	}
	if e.Container != nil && e.Ended {
		f.finish(*e.Container)
	}
	if e.Last {
		f.readers.Wait()
	}
}

func (f *follower) add(ctx context.Context, e event) {
	c := &followed{Container: Container{ID: e.Container.ID, Node: e.Container.Node, ExitCode: model.ExitInvalid}}
	reading, stop := context.WithCancelCause(ctx)
	c.abandon = func() { stop(errAbandoned) }
	c.ended, c.end = context.WithCancel(reading)
	f.containers[c.ID] = c
	if f.started.Add(1) == 1 && e.Lacks != "" {
		f.out.say(fmt.Sprintf("the containers get no %s, as the scheduler counts only memory; set yarn.scheduler.capacity.resource-calculator to %s",
			e.Lacks, "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"))
	}
	if e.Logs == "" {
		return
	}
	for file, to := range map[string]*stream{"stdout": f.out.stdout, "stderr": f.out.stderr} {
		tail := &client.LogTail{Node: e.Logs, Container: c.ID, File: file, Web: f.web}
		c.readers.Add(1)
		f.readers.Go(func() {
			defer c.readers.Done()
			lines := &source{stream: to, alone: f.wanted == 1}
			err := readToEnd(reading, c.ended, tail, lines)
			if lines.close(); err != nil && ctx.Err() == nil {
				f.incomplete.Store(true)
				f.out.say(fmt.Sprintf("the %s of %s is incomplete: %v", file, tail.Container, err))
			}
		})
	}
}

func (f *follower) finish(outcome Container) {
	c := f.containers[outcome.ID]
	if c.ExitCode != model.ExitInvalid {
		return
	}
	c.ExitCode, c.Diagnostics = outcome.ExitCode, outcome.Diagnostics
	c.end()
	if outcome.ExitCode == model.ExitSuccess {
		return
	}
	if outcome.ExitCode == model.ExitAborted {
		time.AfterFunc(lastReadLimit, c.abandon) // a lost node may hold the connection and say nothing
	}
	f.firstError = cmp.Or(f.firstError, outcome.ExitCode)
	f.readers.Go(func() {
		c.readers.Wait()
		f.out.say(indented(outcome.failure(), outcome.Diagnostics))
	})
}

// readToEnd copies a log until a read that began after the container's end has succeeded.
func readToEnd(ctx, ended context.Context, tail *client.LogTail, to *source) error {
	pace := client.NewPace()
	for wasLast := false; ctx.Err() == nil; {
		last, before := ended.Err() != nil, tail.Offset()
		err := tail.CopyTo(ctx, to)
		if tail.Offset() > before || last != wasLast {
			pace.Reset()
		}
		wasLast = last
		switch {
		case !last:
			pace.Pause(ended)
		case err == nil, errors.Is(err, client.ErrNoLog) && before == 0: // it never ran
			return nil
		case errors.Is(err, client.ErrNoLog), pace.Elapsed() > lastReadLimit:
			return err
		default:
			pace.Pause(ctx)
		}
	}
	return context.Cause(ctx)
}

// drain shows what can still be had of containers whose end the master did not report.
func (f *follower) drain() {
	for _, c := range f.containers {
		if c.ExitCode == model.ExitInvalid {
			c.end()
			time.AfterFunc(lastReadLimit, c.abandon)
		}
	}
	f.readers.Wait()
}

// forget drains the containers of an attempt that is over, whose ends then count for nothing.
func (f *follower) forget() {
	f.drain()
	clear(f.containers)
	f.firstError = 0
	f.started.Store(0)
	f.incomplete.Store(false)
}

func (f *follower) outcomes() []Container {
	outcomes := make([]Container, 0, len(f.containers))
	for _, c := range f.containers {
		outcomes = append(outcomes, c.Container)
	}
	slices.SortFunc(outcomes, func(a, b Container) int { return a.ID.Compare(b.ID) })
	return outcomes
}

// indented puts the lines of details, if there are any, under a heading.
func indented(heading, details string) string {
	if details = strings.TrimSpace(details); details == "" {
		return heading
	}
	return heading + ":\n  " + strings.ReplaceAll(details, "\n", "\n  ")
}
