package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

// inactiveNodeRetention is how long a node that has gone stays in lists. Nodes on free ports never come back.
const inactiveNodeRetention = 24 * time.Hour

// MaxNodeAmount bounds each resource of a node, so that sums over a cluster cannot overflow.
const MaxNodeAmount = 1 << 40

// NodeState is a node's state, as YARN names it.
type NodeState string

// The states of a node.
const (
	NodeRunning   NodeState = "RUNNING"
	NodeUnhealthy NodeState = "UNHEALTHY"
	NodeLost      NodeState = "LOST"
	NodeRebooted  NodeState = "REBOOTED" // its heartbeats are out of step, and it was told to register again
	NodeShutdown  NodeState = "SHUTDOWN"

	NodeDecommissioning NodeState = "DECOMMISSIONING" // it runs what it has, and is granted nothing
	NodeDecommissioned  NodeState = "DECOMMISSIONED"
)

// Active reports whether a node in this state is still heard from.
func (s NodeState) Active() bool { return s.scheduled() || s == NodeUnhealthy }

// scheduled reports whether the scheduler knows a node in this state.
func (s NodeState) scheduled() bool { return s == NodeRunning || s == NodeDecommissioning }

// NodeFacts is a node as it registers.
type NodeFacts struct {
	scheduler.Node
	HTTPPort int32
	Service  string // ip:port, as its tokens name it
	Version  string
	// The size of its machine, or 0 if it has not said.
	MachineMB, MachineCores int64
}

// HTTPAddress is the host:port of the node's web server.
func (f NodeFacts) HTTPAddress() string { return f.ID.Host + ":" + strconv.Itoa(int(f.HTTPPort)) }

// Health is what a node says of itself.
type Health struct {
	Unhealthy bool
	Report    string
	Checked   int64 // milliseconds since 1970

	Node, Containers Utilization
	Spare            SpareStatus
}

// Utilization is measured use.
type Utilization struct {
	PhysicalMB, VirtualMB int32
	Cores                 float32
}

// NodeRegistration is a node with what it already runs, which is how running work outlives a restart.
type NodeRegistration struct {
	NodeFacts
	Health   Health
	Running  []RunningContainer
	Finished []model.ContainerExit
	Apps     []model.AppID
	// Remembers says that the node knows of every container that it has started since it last registered.
	Remembers bool
}

type node struct {
	NodeFacts
	number     int
	site       *Site
	state      NodeState
	why        string // it is in that state
	health     Health
	liveness   liveness // also times how long an inactive node is kept
	link[node]          // in Manager.heard, unless it is silent
	overcommit overcommit
	standing   Standing
	drain      draining
	silent     bool // past Settings.SilenceLimit
	change     int64
	returned   bool // it has registered before with this ResourceManager, which therefore knows all its containers
	containers containerList
	tags       map[string]int // of its containers
	stay       int32          // counts, from 1, its times as an active node
	exchange
	spareUsed model.Resources // by its opportunistic containers, running or not
}

func (m *Manager) addNode(facts NodeFacts) *node {
	n := &node{NodeFacts: facts, number: m.numbers.assign(facts.ID), stay: 1}
	n.site = n.newSite()
	m.nodes[n.ID] = n
	m.nodeOrder.Set(n)
	return n
}

// RegisterNode adds a node, or takes back one that has restarted or was told to register again.
func (m *Manager) RegisterNode(r NodeRegistration) {
	n := m.nodes[r.ID]
	if n == nil {
		n = m.addNode(r.NodeFacts)
	}
	if n.state == NodeDecommissioning {
		r.Rack = n.Rack // a move would end its containers
	} else if n.state == NodeRunning && n.Rack != r.Rack {
		m.setNodeState(n, NodeRebooted, "it came back in another rack")
	}
	m.resync(n, "it has registered again")
	n.NodeFacts, n.exchange = r.NodeFacts, exchange{}
	n.site = n.newSite()
	if n.state.scheduled() {
		m.expect(m.sched.ResizeNode(n.ID, n.Capacity))
		m.Relabel(n.ID, n.Partition, n.Attributes)
	}
	m.setHealth(n, r.Health)
	m.watch(&n.liveness, m.settings.NodeExpiry, func() {
		m.setNodeState(n, NodeLost, fmt.Sprintf("its last heartbeat was at %s, and yarn.nm.liveness-monitor.expiry-interval-ms is %d",
			n.liveness.heard.UTC().Format(time.RFC3339), m.settings.NodeExpiry.Milliseconds()))
	})
	m.hear(n)
	m.persistNode(n.ID, true)
	m.log.Info("node registered", "node", n.ID, "rack", n.Rack, "capacity", m.settings.Types.Format(n.Capacity), "containers", len(r.Running))
	m.reconcile(n, r)
	n.returned = true
}

// UnregisterNode takes the word of a node that is shutting down.
func (m *Manager) UnregisterNode(id model.NodeID) {
	if n := m.nodes[id]; n != nil && n.state == NodeDecommissioning {
		m.dismiss(n, "; it was shut down while it drained")
	} else if n != nil && n.state.Active() {
		m.setNodeState(n, NodeShutdown, "it was shut down")
	} else if n == nil {
		m.persistNode(id, false)
		m.nodeIsAccountedFor(id, fmt.Sprintf("Node %s was shut down while the ResourceManager was away.", id))
	}
}

// ResizeNodes changes what nodes offer, all or none. Containers beyond a new size run on, unless LimitOvercommit follows.
func (m *Manager) ResizeNodes(sizes map[model.NodeID]model.Resources) error {
	ids := slices.SortedFunc(maps.Keys(sizes), model.NodeID.Compare)
	for _, id := range ids {
		if n, size := m.nodes[id], sizes[id]; n == nil || !n.state.Active() {
			return refuse(Invalid, "no node is resized, since %s is not an active node", id)
		} else if slices.Min(size[:]) < 0 || slices.Max(size[:]) > MaxNodeAmount {
			return refuse(Invalid, "no node is resized, since %s for %s is out of range", m.settings.Types.Format(size), id)
		}
	}
	for _, id := range ids {
		n := m.nodes[id]
		m.endOvercommit(n)
		if n.Capacity, n.orders.Capacity = sizes[id], new(sizes[id]); n.state == NodeRunning {
			m.expect(m.sched.ResizeNode(id, n.Capacity))
		}
		m.hurry(n)
	}
	return nil
}

// RefuseNode notes why a node was turned away, for the applications that find no nodes.
func (m *Manager) RefuseNode(id model.NodeID, why error) {
	m.lastRefusal = why.Error()
	m.log.Warn("node refused", "node", id, "error", why)
}

// Relabel gives a node a partition, which the scheduler must know, and attributes. An unknown node is passed over.
func (m *Manager) Relabel(id model.NodeID, partition string, attributes map[string]string) {
	n := m.nodes[id]
	if n == nil {
		return
	}
	n.Partition, n.Attributes = partition, attributes
	if n.state.scheduled() {
		m.expect(m.sched.RelabelNode(id, partition))
		m.expect(m.sched.SetNodeAttributes(id, attributes))
	}
}

// hear notes a sign of life. YARN grants only in answer to heartbeats, so a dead node gets nothing in the minutes
// before it counts as lost. Here a silent node has to be passed over on purpose.
func (m *Manager) setHealth(n *node, health Health) {
	if n.health = health; n.state != NodeDecommissioning {
		m.followHealth(n)
	}
	if m.sched.WantsLoad() {
		m.sched.SetNodeLoad(n.ID, n.load())
	}
}

func (m *Manager) followHealth(n *node) {
	if !n.health.Unhealthy && n.state != NodeRunning {
		m.setNodeState(n, NodeRunning, "")
	} else if n.health.Unhealthy && n.state != NodeUnhealthy {
		m.setNodeState(n, NodeUnhealthy, "it turned unhealthy: "+model.CutMiddle(n.health.Report, logLimit))
	}
}

func (m *Manager) setNodeState(n *node, state NodeState, why string) {
	was := n.state
	if n.state, n.why = state, why; was != "" {
		m.nodeCounts[was]--
		m.log.Info("node changed state", "node", n.ID, "from", was, "state", state, "reason", why)
	}
	m.announceNode(n, was)
	m.nodeCounts[state]++
	m.nodeChanges.Delete(n.change)
	m.lastChange++
	n.change = m.lastChange
	m.nodeChanges.Set(n.change, n)

	m.endOvercommit(n)
	m.timers.cancel(&n.drain.deadline)
	if state.scheduled() {
		if was.scheduled() {
			m.expect(m.sched.ResizeNode(n.ID, n.Capacity))
		} else {
			m.expect(m.sched.AddNode(n.Node))
		}
		m.expect(m.sched.DrainNode(n.ID, n.silent || state == NodeDecommissioning))
	} else if was.scheduled() {
		for _, c := range n.containers.sorted() {
			m.abort(c, model.ExitAborted, fmt.Sprintf("Container released on a *lost* node. Node %s is %s: %s.", n.ID, state, why))
		}
		m.sched.RemoveNode(n.ID)
	}
	if !state.Active() {
		m.answerNode(n, farewell(n, why))
		n.stay++ // which voids its kept reports
		m.retain(n)
	}
	if !state.Active() && was != "" {
		m.persistNode(n.ID, false)
	}
}

func (m *Manager) dropNode(n *node) {
	m.timers.cancel(&n.liveness.timer)
	m.nodeCounts[n.state]--
	m.nodeChanges.Delete(n.change)
	m.nodeOrder.Delete(n)
	delete(m.nodes, n.ID)
}
