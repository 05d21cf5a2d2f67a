package lifecycle

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/model"
)

const (
	maxPendingSignals = 1000
	maxLateHeartbeats = 100
)

// Heartbeat is a node's report.
type Heartbeat struct {
	Node       model.NodeID
	ResponseID int32
	Wait       time.Duration // how long the reply may be held while there are no orders
	Health     Health
	Running    []model.ContainerID
	Finished   []model.ContainerExit
}

// Orders is the reply to a Heartbeat. Its lists do not change once it is given.
type Orders struct {
	ResponseID int32
	Resync     string // why the node must register again; nothing else is set then
	Shutdown   string // likewise, why it must stop

	Stop      []model.ContainerID
	Verdicts  []Verdict
	Forget    []model.ContainerID
	CleanApps []model.AppID
	Signals   []Signal
	Updates   []Update
	Capacity  *model.Resources
	Queuing   *QueueLimit
	Interval  time.Duration // until the next heartbeat
}

// Routine reports whether there is nothing to order but Forget and the next heartbeat.
func (o *Orders) Routine() bool {
	return len(o.Stop)+len(o.Verdicts)+len(o.CleanApps)+len(o.Signals)+len(o.Updates) == 0 && o.Capacity == nil && o.Queuing == nil
}

// Signal is one of YARN's signal commands, by its number on the wire, for a container.
type Signal struct {
	Container model.ContainerID
	Command   int32
}

// Update is a container's new size, with all that its new token needs.
type Update struct {
	Grant
	LogContext []byte
}

// exchange is the state of the heartbeat protocol with one node.
type exchange struct {
	responseID int32
	hasReplied bool
	last       Orders
	orders     Orders         // for the next reply
	held       []func(Orders) // the heartbeat that waits, and any repeat of it
	due        bool           // the next reply must not wait
	patience   timer
}

// Heartbeat applies a node's report, and replies in Settle or once there is something to order.
// The containers of a repeated heartbeat count too: that is how a node reports an exit while its last call is held.
func (m *Manager) Heartbeat(h Heartbeat, reply func(Orders)) {
	n := m.nodes[h.Node]
	if n == nil || !n.state.Active() {
		reply(farewell(n, "the ResourceManager has no registration of node "+h.Node.String()))
		return
	}
	m.hear(n)
	answered := n.hasReplied && nextResponseID(h.ResponseID) == n.responseID
	if !answered && h.ResponseID != n.responseID {
		why := fmt.Sprintf("its heartbeat has id %d where %d was due", h.ResponseID, n.responseID)
		if !n.overtook(h.ResponseID) {
			m.setNodeState(n, NodeRebooted, why)
		}
		reply(Orders{Resync: why})
		return
	}
	first := !answered && len(n.held) == 0
	if first {
		m.setHealth(n, h.Health)
	}
	m.applyStatuses(n, h, first)
	if m.checkDrain(n); !n.state.Active() {
		reply(farewell(n, n.why))
		return
	}
	if answered {
		reply(n.last)
		return
	}
	n.held = append(n.held, reply)
	if n.due || !first || h.Wait <= 0 {
		m.hurry(n)
	} else {
		m.timers.set(&n.patience, m.now.Add(min(h.Wait, m.intervalOf(n))), func() { m.hurry(n) })
	}
}

// overtook reports whether a heartbeat with this id may only be late, behind a registration or a few later ones.
// Its node then keeps its containers: if it is still waiting for the reply, it registers again and says what it has.
func (e *exchange) overtook(id int32) bool {
	return !e.hasReplied || id > 0 && (e.responseID-id)&math.MaxInt32 <= maxLateHeartbeats
}

// applyStatuses takes in a heartbeat's containers. Only the first heartbeat of an id is known to be newer than
// all that came before, so only there does a missing container mean that the node has lost it.
func (m *Manager) applyStatuses(n *node, h Heartbeat, first bool) {
	for _, ended := range h.Finished {
		m.reportedExit(n, ended)
	}
	listed := 0
	for _, id := range h.Running {
		c := m.containerOn(n, id)
		if c == nil {
			if first && !m.keepsReport(n, id) {
				m.stopStray(n, id, false)
			}
			continue
		}
		c.seenRunning, c.lastListed = true, h.ResponseID
		m.stopExpecting(c)
		listed++
	}
	if !first || listed == len(n.containers) {
		return
	}
	var missing []*container
	for _, c := range n.containers {
		if c.seenRunning && c.lastListed != h.ResponseID {
			missing = append(missing, c)
		}
	}
	slices.SortFunc(missing, byID)
	for _, c := range missing {
		m.abort(c, model.ExitAborted, fmt.Sprintf("Node %s no longer reports the container, and gave no exit status.", n.ID))
	}
}

func (m *Manager) reportedExit(n *node, ended model.ContainerExit) {
	if c := m.containerOn(n, ended.ID); c != nil {
		ended.Diagnostics = model.CutMiddle(ended.Diagnostics, m.settings.MaxDiagnostics)
		m.ended(c, exit{ContainerExit: ended, report: c})
	} else if !m.keepsReport(n, ended.ID) {
		n.orders.Forget = append(n.orders.Forget, ended.ID)
	}
}

// stop orders a container killed. An order that only repeats what the node's report shows is not urgent:
// answering it at once would bring the same report straight back.
func (m *Manager) stop(n *node, id model.ContainerID, urgent bool) {
	if n.state.Active() {
		if n.orders.Stop = append(n.orders.Stop, id); urgent {
			m.hurry(n)
		}
	}
}

// stopStray stops a container that the ResourceManager does not count, and clears up after an application that is over.
func (m *Manager) stopStray(n *node, id model.ContainerID, urgent bool) {
	m.stop(n, id, urgent)
	if a := m.apps[id.App()]; a == nil || a.attempt == nil {
		m.cleanApp(n, id.App(), urgent)
	}
}

func (m *Manager) cleanApp(n *node, id model.AppID, urgent bool) {
	if n.state.Active() {
		if n.orders.CleanApps = append(n.orders.CleanApps, id); urgent {
			m.hurry(n)
		}
	}
}

// hurry has the node's held heartbeat, or else its next one, answered without a wait.
func (m *Manager) hurry(n *node) {
	if n.due = true; len(n.held) > 0 {
		m.ordered = append(m.ordered, n)
	}
}

func (m *Manager) answerNodes() {
	drain(&m.ordered, func(n *node) {
		if len(n.held) == 0 {
			return
		}
		n.responseID = nextResponseID(n.responseID)
		n.last, n.orders, n.hasReplied, n.due = n.orders, Orders{}, true, false
		n.last.ResponseID, n.last.Queuing, n.last.Interval = n.responseID, m.spare.limit, m.intervalOf(n)
		m.answerNode(n, n.last)
	})
}

func (m *Manager) answerNode(n *node, orders Orders) {
	m.timers.cancel(&n.patience)
	drain(&n.held, func(reply func(Orders)) { reply(orders) })
}

// resync answers a held heartbeat that belongs to a registration which is over.
func (m *Manager) resync(n *node, why string) { m.answerNode(n, Orders{Resync: why}) }
