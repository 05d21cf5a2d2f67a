package lifecycle

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

func weighted(name string, children ...scheduler.QueueConfig) scheduler.QueueConfig {
	return scheduler.QueueConfig{Name: name, Children: children, Allotments: map[string]scheduler.Allotment{"": {Capacity: scheduler.Uniform(scheduler.Weight, 1)}}}
}

func TestARestartKeepsAQueueWhoseShortNameIsShared(t *testing.T) {
	r := newRig(t, func(r *rig) {
		r.queues.Root.Children = []scheduler.QueueConfig{weighted("a", weighted("x")), weighted("b", weighted("x"))}
		r.queues.Rules = []scheduler.Rule{{User: alice.Name, Target: "root.a.x"}}
	})
	id, _ := r.submit()
	r.queues.Rules[0].Target = "root.b.x"
	r.restart()
	if view := r.expectApp(id, Accepted, 1, ""); view.Queue != "root.a.x" || view.Usage.Queue != "root.a.x" {
		t.Errorf("it is in %s, and scheduled in %s", view.Queue, view.Usage.Queue)
	}
}

func TestACreatedQueueRegainsItsAbsoluteCapacityWithTheNodes(t *testing.T) {
	absolute := func(gigabytes int64) map[string]scheduler.Allotment {
		return map[string]scheduler.Allotment{"": {Capacity: scheduler.Exactly(gb.Times(gigabytes))}}
	}
	r := newRig(t, func(r *rig) {
		r.queues.Root.Children = []scheduler.QueueConfig{{Name: "p", Allotments: absolute(4), AutoCreate: &scheduler.AutoCreate{Leaf: &scheduler.QueueConfig{Allotments: absolute(2)}}}}
	})
	r.join(1)
	r.submit(func(s *Submission) { s.Queue = "root.p.u" })
	master, _ := r.start()
	before, _ := r.sched.Queue("root.p.u")
	r.restart()
	r.wait(time.Minute)
	r.join(1, master)
	if after, _ := r.sched.Queue("root.p.u"); before.Guaranteed != gb.Times(2) || !reflect.DeepEqual(after.QueueShare, before.QueueShare) {
		t.Errorf("before: %+v\nafter: %+v", before.QueueShare, after.QueueShare)
	}
}

func TestNoFigureIsNegativeWhenNodesShrinkAndGo(t *testing.T) {
	r := newRig(t)
	r.join(1)
	r.submit()
	master, _ := r.start()
	r.join(2)
	r.ask(master.ID.Attempt, Ask{Requests: want(20)})
	for _, change := range []func(){
		func() { r.must(r.ResizeNodes(map[model.NodeID]model.Resources{nodeID(1): gb, nodeID(2): {}})) },
		func() { r.UnregisterNode(nodeID(2)) },
	} {
		change()
		node, _ := r.sched.Node(nodeID(1))
		for what, figure := range map[string]model.Resources{"headroom": r.ask(master.ID.Attempt, Ask{}).Headroom, "cluster": r.sched.Cluster().Free, "node": node.Free} {
			if slices.Min(figure[:]) < 0 || node.Used.Within(node.Capacity) {
				t.Errorf("%s: %v, with %v used of %v", what, figure, node.Used, node.Capacity)
			}
		}
	}
}

func TestAMaximumCountsTheContainerThatIsAboutToBeAdded(t *testing.T) {
	r := newRig(t, func(r *rig) {
		parent := weighted("p", weighted("leaf"))
		parent.Allotments[""] = scheduler.Allotment{Capacity: scheduler.Uniform(scheduler.Weight, 1), Maximum: scheduler.Uniform(scheduler.Percent, 50)}
		r.queues.Kind, r.queues.Calculator, r.queues.Root.Children = scheduler.Fair, scheduler.Dominant, []scheduler.QueueConfig{parent}
	})
	r.join(1)
	r.join(2)
	r.submit(func(s *Submission) { s.Queue = "root.p.leaf" })
	master, _ := r.start()
	// The master leaves 3 GB of the parent's 4.
	if granted := r.ask(master.ID.Attempt, Ask{Requests: []scheduler.Request{{Name: scheduler.AnyHost, Size: model.Resources{2048, 1}, Count: 3}}}).Granted; len(granted) != 1 {
		t.Errorf("%d containers are granted", len(granted))
	}
}

func TestASlowStorePushesBackAndCostsNoNode(t *testing.T) {
	const nodes = 5000
	r := newRig(t, func(r *rig) { r.slowStore, r.settings.NodeExpiry = true, 3*time.Second })
	for i := range nodes {
		r.RegisterNode(registrationOf(i, nil))
	}
	refused := 0
	for n := range int32(maxUnsavedApps + 100) {
		r.Submit(Submission{Submission: scheduler.Submission{ID: model.AppID{Cluster: 1, Seq: n + 1}, User: alice, Queue: "default", Unmanaged: true}}, func(err error) {
			r.expectFault(err, Busy)
			refused++
		})
	}
	for beat := range int32(4) {
		r.wait(2 * time.Second)
		for i := range nodes {
			r.Heartbeat(Heartbeat{Node: nodeID(i), ResponseID: beat}, func(Orders) {})
		}
	}
	if r.settle(); refused != 100 || r.NodeCounts()[NodeRunning] != nodes || len(r.saves.dirty) > maxUnsavedApps {
		t.Errorf("%d refused, %d waiting; the nodes are %v", refused, len(r.saves.dirty), r.NodeCounts())
	}
}

func TestNothingIsKeptOf100000ContainersHoweverTheyEnd(t *testing.T) {
	const rounds, each = 100, 1000
	r := newRig(t, func(r *rig) { r.settings.MaxCompletedApps = 0 })
	large := registrationOf(1, nil)
	large.Capacity = gb.Times(each + 2)
	r.RegisterNode(large)
	for round := range rounds {
		id, _ := r.submit(func(s *Submission) { s.KeepContainers = true })
		master, _ := r.start()
		var exits []model.ContainerExit
		for _, grant := range r.ask(master.ID.Attempt, Ask{Requests: want(each)}).Granted {
			exits = append(exits, model.ContainerExit{ID: grant.ID})
		}
		if r.beat(master.Node); len(exits) != each {
			t.Fatalf("round %d has %d containers", round, len(exits))
		}
		if round%3 == 0 {
			r.exit(master, 1)
			r.start()
		}
		if round%3 < 2 {
			r.beat(master.Node, exits...)
		}
		r.Kill(id, alice, "", func(error) {})
		r.settle()
		r.beat(master.Node, exits...)
	}
	r.beat(nodeID(1))
	n := r.nodes[nodeID(1)]
	if left := len(r.allContainers()) + len(n.containers) + r.reports.count + len(n.orders.Forget) + len(r.apps) + r.shown.tree.Len() + r.ends.count; left != 0 {
		t.Errorf("left: %d containers, %d ends on the node, %d applications, %d spans", len(r.allContainers()), r.reports.count, len(r.apps), r.ends.count)
	}
}
