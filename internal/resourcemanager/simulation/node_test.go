package simulation

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
	"github.com/clew-project/clew/internal/scheduler"
)

var (
	slot         = model.Resources{1024, 1}
	nodeCapacity = slot.Times(4)
)

// node keeps its containers over its own restarts.
type node struct {
	*world
	id         model.NodeID
	clew       bool  // a stock node does not say that it remembers
	epoch      int64 // of the ResourceManager that it has registered with; 0 while it registers
	responseID int32
	run        int // counts its restarts, which end the calls that it had open

	running  map[model.ContainerID]lifecycle.Grant
	finished map[model.ContainerID]model.ExitStatus // until it is told to forget them
	started  map[model.ContainerID]bool
}

func (w *world) nodeOf(id model.NodeID) *node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.id == id })]
}

func sorted[V any](containers map[model.ContainerID]V) []model.ContainerID {
	return slices.SortedFunc(maps.Keys(containers), model.ContainerID.Compare)
}

func (n *node) exits() (exits []model.ContainerExit) {
	for _, id := range sorted(n.finished) {
		exits = append(exits, model.ContainerExit{ID: id, Status: n.finished[id]})
	}
	return exits
}

// thisRun drops a step that belongs to a process which has been killed.
func (n *node) thisRun(step func()) func() {
	run := n.run
	return func() {
		if n.run == run {
			step()
		}
	}
}

func (n *node) restart() {
	n.run, n.epoch = n.run+1, 0
	n.after(100*time.Millisecond+n.upTo(3*time.Second), n.thisRun(n.register))
}

func (n *node) register() {
	n.epoch = 0
	r := lifecycle.NodeRegistration{NodeFacts: lifecycle.NodeFacts{Node: scheduler.Node{ID: n.id, Capacity: nodeCapacity}}, Finished: n.exits(), Remembers: n.clew}
	for _, id := range sorted(n.running) {
		r.Running = append(r.Running, lifecycle.RunningContainer{Container: scheduler.Container{ID: id, Size: n.running[id].Size}})
	}
	var epoch int64
	registered := n.thisRun(func() {
		n.epoch, n.responseID = epoch, 0
		n.after(50*time.Millisecond, n.thisRun(n.beat))
	})
	ask(n.world, func(m *lifecycle.Manager, reply func(int64)) {
		n.noteRegistration(r)
		m.RegisterNode(r)
		reply(n.manager.epoch)
	}, func(e int64) {
		epoch = e
		registered()
	}, n.thisRun(n.register))
}

func (n *node) beat() {
	h := lifecycle.Heartbeat{Node: n.id, ResponseID: n.responseID, Running: sorted(n.running), Finished: n.exits(), Wait: time.Duration(n.random.IntN(2)) * time.Second}
	var orders *lifecycle.Orders
	obey := n.thisRun(func() { n.obey(orders) })
	ask(n.world, func(m *lifecycle.Manager, reply func(*lifecycle.Orders)) {
		m.Heartbeat(h, func(o lifecycle.Orders) { reply(&o) })
	}, func(o *lifecycle.Orders) {
		orders = o
		obey()
	}, n.thisRun(n.beat))
}

func (n *node) obey(orders *lifecycle.Orders) {
	if orders.Resync != "" {
		n.register()
		return
	}
	n.responseID = orders.ResponseID
	for _, id := range sorted(n.running) {
		if slices.Contains(orders.Stop, id) || slices.Contains(orders.CleanApps, id.App()) {
			n.end(id, model.ExitKilledByRM)
		}
	}
	for _, id := range orders.Forget {
		delete(n.finished, id)
	}
	n.after(50*time.Millisecond+n.upTo(time.Second), n.thisRun(n.beat))
}

func (n *node) start(grant lifecycle.Grant) error {
	switch {
	case n.started[grant.ID]:
		return nil
	case grant.ID.Epoch() != n.epoch:
		return errors.New("it is not from the ResourceManager that the node has registered with")
	}
	n.started[grant.ID], n.running[grant.ID] = true, grant
	if grant.AM {
		n.startMaster(n, grant.ID)
	} else {
		n.after(n.upTo(6*time.Second), func() { n.end(grant.ID, model.ExitStatus(n.random.IntN(5)/4*3)) })
	}
	return nil
}

func (n *node) end(id model.ContainerID, status model.ExitStatus) {
	if _, runs := n.running[id]; runs {
		delete(n.running, id)
		n.finished[id], n.history.exits[id] = status, status
	}
}
