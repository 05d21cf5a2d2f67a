package lifecycle

import (
	"testing"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

func tagged(tags ...string) func(*Submission) { return func(s *Submission) { s.Tags = tags } }

func (r *rig) expectWait(id model.AppID, code scheduler.Code) {
	r.t.Helper()
	if waits := r.expectApp(id, Accepted, 1, "").Waits; len(waits) == 0 || waits[0].Code != code {
		r.t.Fatalf("%s waits for %+v; want %s", id, waits, code)
	}
}

func (r *rig) succeed(master Grant) {
	r.must(*r.call(func(done func(error)) {
		r.Unregister(Farewell{Attempt: master.ID.Attempt, Outcome: OutcomeSucceeded}, done)
	}))
}

func TestAFailureRunsDownAChainOfDependencies(t *testing.T) {
	r := newRig(t)
	first, _ := r.submit()
	second, _ := r.submit(tagged("clew.after=" + first.String()))
	third, _ := r.submit(tagged("clew.after=" + second.String()))
	cleanup, _ := r.submit(tagged("clew.after-any=" + third.String()))
	r.restart()
	r.expectWait(third, scheduler.DependencyWait)
	r.must(*r.call(func(done func(error)) { r.Kill(first, alice, "", done) }))
	r.expectApp(second, Failed, 1, first.String()+", which ended as KILLED")
	r.expectApp(third, Failed, 1, second.String()+", which ended as FAILED")
	r.expectWait(cleanup, scheduler.NoNodes)

	late, _ := r.submit(tagged("clew.after=" + first.String()))
	r.expectApp(late, Failed, 0, model.DependencyFailed)
	_, answer := r.submit(tagged("clew.after=application_9_0009"))
	r.expectFault(*answer, Invalid)
	if len(r.dependents) > 0 {
		t.Errorf("still awaited: %v", r.dependents)
	}
}

func TestADependencyCountsOnceItsEndIsStored(t *testing.T) {
	r := newRig(t)
	r.join(1)
	first, _ := r.submit()
	master, _ := r.start()
	second, _ := r.submit(tagged("clew.after=" + first.String()))
	r.slowStore = true
	r.call(func(done func(error)) {
		r.Unregister(Farewell{Attempt: master.ID.Attempt, Outcome: OutcomeSucceeded}, done)
	})
	r.expectWait(second, scheduler.DependencyWait)

	r.commit(nil) // and the crash comes before the dependent's own change is stored
	r.slowStore = false
	r.restart()
	r.join(1)
	r.expectWait(second, scheduler.AMStarting)
}

func TestADependencyThatARestartHasLost(t *testing.T) {
	r := newRig(t)
	first, _ := r.submit()
	strict, _ := r.submit(tagged("clew.after=" + first.String()))
	lenient, _ := r.submit(tagged("clew.after-any=" + first.String()))
	delete(r.records, first)
	r.restart()
	r.expectApp(strict, Failed, 1, "has no record")
	r.expectWait(lenient, scheduler.NoNodes)
}

func TestATimeLimitCountsFromTheFirstContainerAndOverARestart(t *testing.T) {
	r := newRig(t)
	r.join(1)
	id, _ := r.submit(tagged("clew.time=1m", "clew.gang=4"))
	master, _ := r.start()
	r.ask(master.ID.Attempt, Ask{Requests: want(4)})
	r.wait(2 * time.Minute)
	r.expectApp(id, Running, 1, "")

	r.join(2)
	r.wait(40 * time.Second)
	r.restart()
	r.join(1, master)
	r.join(2)
	_, err := r.Register(Registration{Attempt: master.ID.Attempt})
	r.must(err)
	if got := r.ask(master.ID.Attempt, Ask{Requests: want(1)}).Granted; len(got) != 1 {
		t.Errorf("the gang had started, and now %d of 1 are granted", len(got))
	}
	r.wait(21 * time.Second)
	r.expectApp(id, Killed, 1, "Its time limit was 1m0s")
}

// backfilled submits a job while the only node is held for a large request. It also returns the job in that one's way.
func (r *rig) backfilled(adjust ...func(*Submission)) (id, blocker model.AppID) {
	node := registrationOf(1, nil)
	node.Capacity = gb.Times(8)
	r.RegisterNode(node)
	blocker, _ = r.submit(tagged("clew.time=1h"))
	master, _ := r.start()
	r.ask(master.ID.Attempt, Ask{Requests: want(3)})
	r.submit()
	master, _ = r.start()
	large := want(1)
	large[0].Size[model.Memory] *= 6
	r.ask(master.ID.Attempt, Ask{Requests: large})
	id, _ = r.submit(adjust...)
	r.wait(time.Second)
	return id, blocker
}

func noUserLimit(r *rig) { r.queues.Defaults.UserLimitFactor = new(-1.0) }

func TestARecallStartsTheTimeLimitAnew(t *testing.T) {
	for attempt, tags := range map[int32][]string{1: {"clew.time=1m"}, 2: {"clew.time=1m", "clew.backfill=restart"}} {
		r := newRig(t, noUserLimit)
		id, blocker := r.backfilled(tagged(tags...), func(s *Submission) { s.MaxAttempts = 1 })
		master, _ := r.start()
		r.ask(master.ID.Attempt, Ask{Requests: want(1)})
		r.wait(50 * time.Second)
		r.must(*r.call(func(done func(error)) { r.Kill(blocker, alice, "", done) }))
		if attempt == 2 {
			master, _ = r.start()
		}
		r.ask(master.ID.Attempt, Ask{Requests: want(1)})
		r.wait(2 * time.Minute)
		r.expectApp(id, Running, attempt, "")

		r.join(2)
		r.wait(59 * time.Second)
		r.expectApp(id, Running, attempt, "")
		r.wait(2 * time.Second)
		r.expectApp(id, Killed, attempt, "Its time limit was 1m0s")
	}
}

func TestAJobMayDeclineBackfill(t *testing.T) {
	r := newRig(t, noUserLimit)
	id, _ := r.backfilled(tagged("clew.time=1m", "clew.backfill=never"))
	r.expectWait(id, scheduler.NoNodeFits)
}

func TestANodeIsNeededWhileItMayHoldShuffleData(t *testing.T) {
	r := newRig(t)
	r.join(1)
	r.submit()
	master, _ := r.start()
	r.join(2)
	r.join(3)
	task := r.ask(master.ID.Attempt, Ask{Requests: want(1)}).Granted[0]
	r.exit(task, model.ExitSuccess)
	if nodes := r.RemovableNodes(); len(nodes) != 1 || nodes[0].ID == task.Node || nodes[0].ID == master.Node {
		t.Errorf("with a master on %s and an ended task on %s, these may go: %v", master.Node, task.Node, nodes)
	}
	r.succeed(master)
	r.exit(master, model.ExitSuccess)
	if nodes := r.RemovableNodes(); len(nodes) != 3 {
		t.Errorf("after the end, these may go: %v", nodes)
	}
}

func TestTheMeasuredLoadChoosesTheNode(t *testing.T) {
	r := newRig(t, func(r *rig) { r.queues.Placements = map[string]scheduler.Placement{"root": scheduler.LeastLoad} })
	for i, used := range []Utilization{{Cores: 7}, {PhysicalMB: 6000}, {PhysicalMB: 1000, Cores: 1}} {
		r.join(i)
		r.Heartbeat(Heartbeat{Node: nodeID(i), Health: Health{Node: used}}, func(Orders) {})
	}
	r.submit()
	if master, _ := r.start(); master.Node != nodeID(2) {
		t.Errorf("the master is on %s", master.Node)
	}
}
