package nodemanager

import (
	"errors"
	"fmt"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/nodemanager/account"
	"github.com/clew-project/clew/internal/nodemanager/monitor"
	"github.com/clew-project/clew/internal/nodemanager/runtime"
	"github.com/clew-project/clew/internal/nodemanager/state"
)

// exitLaunchFailed is what a stock node reports when it could not start the process.
const exitLaunchFailed model.ExitStatus = -1

// outcome is how one launch went, or a container's whole life.
type outcome struct {
	status      model.ExitStatus
	diagnostics string
	exitCode    *int // nil if no process started
	peakBytes   int64
	killed      bool
	left        bool    // to the next node, and so not ended
	neverRan    bool    // an earlier node died in the midst of the launch
	change      *change // the order for which the process was ended
}

// live is a container's whole life. The end is reported before the files are deleted.
func (c *container) live(request *launchRequest) {
	c.liveThrough(func() outcome { return c.run(request) })
}

func (c *container) liveThrough(run func() outcome) {
	c.record = &record{log: c.log, meter: c.node.rest.meter.follow(c)}
	c.conclude(run())
}

// conclude is apart from liveThrough, as prepare and start are from their callers, to keep its variables off the stack
// while the process runs. The stack of each running container can then shrink to half the size.
func (c *container) conclude(end outcome) {
	defer c.leaveProxy(!end.left)
	if end.left { // its resources stay held, or the cache might delete them
		c.update(func() { c.over = true })
		c.fetching.Wait()
		c.record.close()
		return
	}
	c.releaseResources()
	c.giveBack()
	c.record.add(model.ContainerEvent{Kind: model.EventExited, ExitCode: end.exitCode, ExitStatus: &end.status, PeakMemoryMB: end.peakBytes >> 20})
	c.record.close()
	c.exit = model.ContainerExit{ID: c.id, Status: end.status, Diagnostics: model.CutMiddle(c.notesSoFar()+end.diagnostics, c.node.diagnosticsLimit)}
	c.exit.Opportunistic = c.isOpportunistic()
	c.publishEnd(end.peakBytes)
	stored := c.saveExit(end)
	close(c.ended)
	c.node.containers.announceEnd()
	c.node.janitor.remove(c.node.deleteDelay, c.account, c.workDir)
	c.removeExitFile(stored)
}

func (c *container) run(request *launchRequest) outcome {
	p, end := c.prepare(request)
	if p == nil {
		return end
	}
	return c.keepRunning(p)
}

// prepare does all that comes before the first launch. If there is to be none, it returns no plan, and why.
func (c *container) prepare(request *launchRequest) (*plan, outcome) {
	c.request.Store(request)
	c.update(func() { _ = c.expect(request.links) }) // the first request is within the limit
	if c.unstored != nil {
		return nil, c.cannotLaunch(model.ExitDisksFailed, c.unstored)
	}
	if refusal, refused := c.account.(*account.Refusal); refused {
		return nil, c.cannotLaunch(model.ExitInvalid, refusal)
	}
	if err := errors.Join(c.announceLogs(request), c.createDirectories()); err != nil {
		return nil, c.cannotLaunch(model.ExitDisksFailed, fmt.Errorf("cannot create the container's directories: %w", err))
	}
	c.record.add(model.ContainerEvent{
		Kind: model.EventAccepted, Node: c.node.id, User: c.user,
		MemoryMB: c.grant.GetResource().GetMemory(), VCores: int64(c.grant.GetResource().GetVirtualCores()),
	})

	c.publishStart()
	copies, err := c.fetch(request, request.resources)
	c.settle(err, request.links...)
	if order := c.killOrder(); order != nil {
		return nil, killedUnlaunched(order)
	}
	if err != nil {
		return nil, c.failed(model.EventLocalizationFailed, model.ExitInvalid, err)
	}
	c.record.add(model.ContainerEvent{Kind: model.EventLocalized, Resources: len(copies)})
	if c.awaitTurn(); c.wanted.Err() == nil {
		err = c.assign()
	}
	if order := c.killOrder(); order != nil {
		return nil, killedUnlaunched(order)
	}
	if err != nil {
		return nil, c.failed(model.EventLaunchFailed, exitLaunchFailed, err)
	}
	return newPlan(request, copies, nil), outcome{}
}

// keepRunning launches the container again for as long as its master or its retry policy says so.
func (c *container) keepRunning(p *plan) outcome {
	ordered := false
	c.again.policy = p.retry
	for {
		end := c.runOnce(p, ordered)
		var reversible bool
		c.update(func() { reversible = c.fallback != nil })
		next, pause := end.change, time.Duration(0)
		switch {
		case next != nil:
		case end.killed || end.left || !mayRecover(end.status):
			return end
		case c.again.allow(end.status, time.Now()):
			pause = c.again.interval(c.node.leastRetryInterval)
			c.announceRelaunch(fmt.Sprintf("Container exited with status %d, and its retry policy launches it again in %s.", end.status, pause), end)
		case reversible:
			next = &change{note: fmt.Sprintf("Container Re-init Auto Rolled-Back, as it exited with status %d.", end.status), rollBack: true}
		default:
			return end
		}
		if ordered = end.change != nil; next != nil {
			p = c.apply(*next, p)
			c.request.Store(p.launchRequest)
			c.again = retries{policy: p.retry}
			c.announceRelaunch(next.note, end)
		}
		c.saveProgress(p, func(r *state.Container) { r.Process = nil })
		select {
		case <-time.After(pause):
		case <-c.wanted.Done():
		}
		if order := c.killOrder(); order != nil {
			return killedUnlaunched(order)
		}
	}
}

func (c *container) announceRelaunch(why string, last outcome) {
	c.note(why)
	c.record.add(model.ContainerEvent{Kind: model.EventRelaunched, Message: why, ExitCode: last.exitCode})
}

// runOnce is one process from its launch to its end. If it is the one that a master has ordered, the next order may come.
func (c *container) runOnce(p *plan, ordered bool) outcome {
	defer c.removeGroup()
	c.oom = monitor.NodeOOMCounter().Watch()
	if c.adopted != nil {
		if end := c.watchAdopted(p); !end.neverRan {
			return end
		}
		c.removeGroup()
	}
	process, err := c.start(p, ordered)
	if err != nil {
		return c.launchFailure(err)
	}
	return c.watch(process, p, false)
}

func (c *container) start(p *plan, ordered bool) (runtime.Container, error) {
	process, err := c.launch(p)
	c.update(func() {
		if c.changing = c.changing && !ordered; err == nil {
			c.process.Store(&process)
			c.running.Store(true)
		}
	})
	if err == nil {
		c.node.launches.Succeeded()
		c.record.add(model.ContainerEvent{Kind: model.EventStarted, PID: process.PID()})
	}
	return process, err
}

// watch follows a process to its end, and ends whatever else of the container runs.
func (c *container) watch(process runtime.Container, p *plan, adopted bool) outcome {
	watch := &monitor.Watch{Checks: c.node.checks, ID: c.id, PID: process.PID()}
	c.applyPause(process)
	order, next := c.supervise(process, watch, p)
	if order == nil && next == nil && adopted {
		order = c.storedKill()
	}
	if order == leftRunning {
		c.group = nil
		return outcome{left: true}
	}
	c.running.Store(false)
	if c.stopped { // or it could not act on SIGTERM
		c.stopped = process.Pause(false) != nil
	}
	code, err := process.Finish(c.node.killGrace, c.node.killPatience)
	if err != nil {
		c.log.Error("cannot end the container's processes", "error", err)
	}
	if order == nil && next == nil && c.heedKernel(process, watch) {
		if order = c.killOrder(); order == leftRunning {
			c.group = nil // the next node reads the kernel's verdict from it
			return outcome{left: true}
		}
	}
	end := outcome{status: model.ExitStatus(code), exitCode: &code, peakBytes: watch.Peak, killed: order != nil, change: next}
	if order != nil {
		end.status, end.diagnostics = order.status, killDiagnostics(order, code)
	} else if fate := process.Fate(); fate == runtime.NeverRan {
		end.neverRan = next == nil
	} else if fate == runtime.Lost {
		end.diagnostics = lostDiagnostics()
	} else if code != 0 && next == nil {
		end.diagnostics = c.failureDiagnostics(code)
		c.keepScriptOfFailure(p)
		c.examine(code)
	}
	return end
}

// supervise waits until the process exits by itself, is to be killed, or is to make way for another.
func (c *container) supervise(process runtime.Container, watch *monitor.Watch, p *plan) (*killOrder, *change) {
	for {
		select {
		case <-process.Exited():
			return nil, nil
		case <-c.wanted.Done():
			select {
			case <-process.Exited():
				return nil, nil
			default:
				return c.killOrder(), nil
			}
		case next := <-c.changes:
			return nil, &next
		case resource := <-c.arrivals:
			c.settle(c.addResource(p, resource), resource.name)
			c.saveProgress(p, func(*state.Container) {})
		case order := <-c.signals:
			c.deliver(process, order)
		case <-c.resized:
			c.applySize(process)
		case <-c.pauses:
			c.applyPause(process)
		case sample := <-c.samples:
			c.record.meter.sample(sample)
			c.publishSample(sample)
			c.oom.Tick()
			c.heedKernel(process, watch)
			watch.MemoryMB = c.size().MemoryMB
			if breach := watch.Observe(sample); breach != nil {
				c.kill(&killOrder{byNode, breach.Status, breach.Diagnostics})
			}
		}
	}
}

func killedUnlaunched(order *killOrder) outcome {
	return outcome{left: order == leftRunning, status: order.status, diagnostics: stamp(order.message) + stamp("Container is killed before being launched.")}
}

func (c *container) failed(kind model.ContainerEventKind, status model.ExitStatus, err error) outcome {
	c.record.add(model.ContainerEvent{Kind: kind, Message: err.Error()})
	return outcome{status: status, diagnostics: stamp(err.Error())}
}

// cannotLaunch is for a failure that may be the node's fault, and so has its health looked at.
func (c *container) cannotLaunch(status model.ExitStatus, err error) outcome {
	c.node.launches.Failed(c.user, err)
	c.node.health.Hurry()
	return c.failed(model.EventLaunchFailed, status, err)
}
