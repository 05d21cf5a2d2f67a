package lifecycle

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clew-project/clew/internal/model"
)

func TestAllocateAnswersWithItsOwnGrantsAndOnlyOnce(t *testing.T) {
	r := newRig(t)
	r.join(1)
	r.submit()
	_, err := r.allocate(r.launches[0].ID.Attempt, Ask{})
	r.expectFault(err, NotRegistered)
	master, _ := r.start()
	attempt := master.ID.Attempt
	_, err = r.Register(Registration{Attempt: attempt})
	r.expectFault(err, BadMasterRequest)

	first := r.ask(attempt, Ask{Requests: want(2)})
	if len(first.Granted) != 2 || len(first.NewNodes) != 1 || first.Headroom[model.Memory] != 1024 {
		t.Fatalf("reply %+v", first)
	}
	if again := r.ask(attempt, Ask{ResponseID: -1, Requests: want(2)}); again != first || len(r.allContainers()) != 3 {
		t.Fatalf("a repeated call was applied: %d containers", len(r.allContainers()))
	}
	if next := r.ask(attempt, Ask{Requests: want(1)}); len(next.Granted) != 1 || len(next.NewNodes) != 0 {
		t.Fatalf("reply %+v", next)
	}
	_, err = r.allocate(attempt, Ask{ResponseID: 5})
	r.expectFault(err, BadMasterRequest)
	_, err = r.allocate(attempt, Ask{Release: []model.ContainerID{{Seq: 1}}})
	r.expectFault(err, BadRelease)
}

func TestAHeldAllocateReturnsWithNews(t *testing.T) {
	r := newRig(t)
	r.join(1)
	r.submit()
	master, _ := r.start()
	worker := r.ask(master.ID.Attempt, Ask{Requests: want(1)}).Granted[0]
	held, _ := r.allocate(master.ID.Attempt, Ask{Wait: time.Minute})
	if r.beat(worker.Node); *held != nil {
		t.Fatalf("answered with no news: %+v", *held)
	}
	if orders := r.exit(worker, 3); *held == nil || (*held).Exits[0].Status != 3 || len(orders.Forget) != 0 {
		t.Fatalf("reply %+v, orders %+v", *held, orders)
	}
	// The node repeats its report until the master has confirmed it.
	r.exit(worker, 3)
	held, _ = r.allocate(master.ID.Attempt, Ask{Wait: time.Minute})
	if orders := r.beat(worker.Node); *held != nil || !slices.Equal(orders.Forget, []model.ContainerID{worker.ID}) {
		t.Fatalf("reply %+v, orders %+v", *held, orders)
	}
	if r.wait(time.Minute); *held == nil {
		t.Fatal("the wait ran out with no reply")
	}
}

func TestAReportIsKeptOnlyForItsNodesStay(t *testing.T) {
	r := newRig(t)
	r.join(1)
	r.submit()
	master, _ := r.start()
	r.join(2)
	worker := r.ask(master.ID.Attempt, Ask{Requests: want(1)}).Granted[0]
	if worker.Node == master.Node {
		t.Fatal("the worker is on the master's node")
	}
	r.exit(worker, 0)
	if orders := r.exit(worker, 0); len(orders.Forget) != 0 {
		t.Fatalf("the node may forget an end that the master has not heard: %+v", orders)
	}
	r.UnregisterNode(worker.Node)
	r.join(2)
	if orders := r.exit(worker, 0); !slices.Equal(orders.Forget, []model.ContainerID{worker.ID}) {
		t.Fatalf("orders %+v", orders)
	}
	exits := slices.Concat(r.ask(master.ID.Attempt, Ask{}).Exits, r.ask(master.ID.Attempt, Ask{}).Exits)
	if orders := r.beat(worker.Node); len(exits) != 1 || len(orders.Forget) != 0 || r.reports.count != 0 {
		t.Fatalf("exits %+v, orders %+v, and %d reports kept", exits, orders, r.reports.count)
	}
}

func TestAHeldHeartbeatCarriesAKillAtOnce(t *testing.T) {
	r := newRig(t)
	r.join(1)
	id, _ := r.submit()
	master, _ := r.start()
	var orders *Orders
	hold := func() {
		orders = nil
		h := Heartbeat{Node: master.Node, ResponseID: r.nodes[master.Node].responseID, Wait: time.Minute, Running: []model.ContainerID{master.ID}}
		r.Heartbeat(h, func(o Orders) { orders = &o })
		if r.settle(); orders != nil {
			t.Fatalf("not held: %+v", orders)
		}
	}
	hold()
	r.call(func(done func(error)) { r.Kill(id, alice, "", done) })
	if orders == nil || !slices.Equal(orders.Stop, []model.ContainerID{master.ID}) {
		t.Fatalf("orders %+v", orders)
	}
	hold() // a container that is slow to die must not make the two sides spin
	if r.wait(r.settings.HeartbeatInterval); orders == nil || len(orders.Stop) != 1 {
		t.Fatalf("orders %+v", orders)
	}
}

func TestANodeThatGoesTakesItsContainers(t *testing.T) {
	for state, leave := range map[NodeState]func(*rig, model.NodeID){
		NodeShutdown: func(r *rig, id model.NodeID) { r.UnregisterNode(id) },
		NodeRebooted: func(r *rig, id model.NodeID) {
			r.beat(id)
			r.Heartbeat(Heartbeat{Node: id, ResponseID: 99}, func(Orders) {})
		},
		NodeUnhealthy: func(r *rig, id model.NodeID) {
			r.Heartbeat(Heartbeat{Node: id, Health: Health{Unhealthy: true}}, func(Orders) {})
		},
		NodeLost: func(r *rig, _ model.NodeID) {
			r.wait(time.Minute)
			r.beat(nodeID(1))
			r.wait(time.Minute)
		},
	} {
		t.Run(string(state), func(t *testing.T) {
			r := newRig(t, func(r *rig) { r.settings.NodeExpiry = 2 * time.Minute })
			r.join(1)
			r.submit()
			master, _ := r.start()
			r.join(2)
			worker := r.ask(master.ID.Attempt, Ask{Requests: want(1)}).Granted[0]
			leave(r, worker.Node)
			reply := r.ask(master.ID.Attempt, Ask{})
			if len(reply.Exits) != 1 || reply.Exits[0].Status != model.ExitAborted || !strings.Contains(reply.Exits[0].Diagnostics, string(state)) ||
				len(reply.ChangedNodes) != 1 || reply.ChangedNodes[0].State != state || reply.Nodes != 1 {
				t.Fatalf("reply %+v", reply)
			}
			if r.join(2); r.NodeCounts()[NodeRunning] != 2 {
				t.Fatalf("it did not come back: %v", r.NodeCounts())
			}
		})
	}
}

func TestASilentNodeIsPassedOverAndCostsNoAttempt(t *testing.T) {
	r := newRig(t, func(r *rig) { r.settings.SilenceLimit, r.settings.MaxAttempts = 2*time.Second, 2 })
	r.join(1)
	id, _ := r.submit()
	r.wait(2 * time.Second)
	r.Launched(r.launches[0].Grant, errors.New("connection refused"))
	if r.settle(); len(r.launches) != 1 {
		t.Fatal("a master was sent to the silent node")
	}
	r.beat(nodeID(1))
	master, _ := r.start()
	r.exit(master, 1)
	r.expectApp(id, Accepted, 3, "")
}

func TestRunningWorkOutlivesARestart(t *testing.T) {
	r := newRig(t)
	r.join(1)
	id, _ := r.submit()
	master, _ := r.start()
	r.join(2)
	worker := r.ask(master.ID.Attempt, Ask{Requests: want(1)}).Granted[0]

	r.restart()
	if orders := r.beat(master.Node); orders.Resync == "" {
		t.Fatalf("orders %+v", orders)
	}
	r.join(1, master)
	_, err := r.allocate(master.ID.Attempt, Ask{})
	r.expectFault(err, NotRegistered)
	_, err = r.Register(Registration{Attempt: master.ID.Attempt})
	r.must(err)
	if granted := r.ask(master.ID.Attempt, Ask{Requests: want(1)}).Granted; len(granted) != 0 {
		t.Fatal("granted before every known node was back")
	}
	r.RegisterNode(NodeRegistration{NodeFacts: r.nodes[master.Node].withID(worker.Node), Finished: []model.ContainerExit{{ID: worker.ID, Status: 9}}})
	reply := r.ask(master.ID.Attempt, Ask{})
	if len(reply.Granted) != 1 || reply.Granted[0].ID.Epoch() != 1 || len(reply.Exits) != 1 || reply.Exits[0].Status != 9 || len(r.launches) != 1 {
		t.Fatalf("reply %+v, %d launches", reply, len(r.launches))
	}
	r.expectApp(id, Running, 1, "")
}

func (n *node) withID(id model.NodeID) NodeFacts {
	facts := n.NodeFacts
	facts.ID = id
	return facts
}

func TestAMasterThatDiedWithTheClusterIsReplacedAtOnce(t *testing.T) {
	r := newRig(t)
	r.join(1)
	id, _ := r.submit()
	r.start()
	r.restart()
	r.join(1)
	if view := r.expectApp(id, Accepted, 2, ""); len(r.launches) != 2 || view.Attempts[0].ExitStatus != model.ExitAborted {
		t.Fatalf("%d launches, attempts %+v", len(r.launches), view.Attempts)
	}
}

func TestOnlyAMasterThatNeverStartedIsReplacedUnderALimitOfOne(t *testing.T) {
	r := newRig(t)
	r.join(1)
	id, _ := r.submit(func(s *Submission) { s.MaxAttempts = 1 })
	r.restart()
	r.join(1)
	r.expectApp(id, Accepted, 2, "")
	r.start()
	r.restart()
	if view := r.expectApp(id, Accepted, 2, ""); !strings.Contains(view.Waits[0].Message, "has been back") {
		t.Fatalf("waits %+v", view.Waits)
	}
	r.UnregisterNode(nodeID(1))
	r.settle()
	r.expectApp(id, Failed, 2, "shut down")
}

func TestAContainerMayEndInTheCallThatShrinksIt(t *testing.T) {
	r := newRig(t)
	r.join(1)
	r.submit()
	master, _ := r.start()
	requests := want(1)
	requests[0].Size = gb.Times(2)
	worker := r.ask(master.ID.Attempt, Ask{Requests: requests}).Granted[0]
	reply := r.ask(master.ID.Attempt, Ask{Resizes: []Resize{{Container: worker.ID, Size: gb}}, Release: []model.ContainerID{worker.ID}})
	if len(reply.Exits) != 1 || len(reply.Resized) != 0 {
		t.Fatalf("reply %+v", reply)
	}
}
