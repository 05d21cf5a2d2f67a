package lifecycle

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/model"
)

// unknownPort stands in the id of an excluded host that has not registered, as in YARN.
const unknownPort = -1

// Standing is what the include and exclude files say of a node.
type Standing struct {
	Barred    string         // why it may not be in the cluster; empty if it may
	Untracked bool           // neither file lists it, although one could
	Timeout   *time.Duration // its own time to drain
}

// HostPolicy says which nodes belong to the cluster. The zero value admits all.
type HostPolicy struct {
	Judge        func(NodeFacts) Standing
	DrainTimeout time.Duration // where nothing else gives one; negative for none
	// An untracked node that has gone in one of ForgetStates, or in any if there are none, is listed for ForgetAfter.
	ForgetAfter  time.Duration
	ForgetStates []NodeState
}

func (p HostPolicy) judge(node NodeFacts) Standing {
	if p.Judge == nil {
		return Standing{}
	}
	return p.Judge(node)
}

// membership is the Manager's share of this file's state.
type membership struct {
	policy HostPolicy
	// formerNodes were in the cluster when the ResourceManager last stopped, and have not registered since.
	formerNodes map[model.NodeID]bool
}

// draining is a DECOMMISSIONING node's wait.
type draining struct {
	since    time.Time
	deadline timer
	apps     map[model.AppID]bool // they ran there, and may still need its shuffle files or logs
}

func (d *draining) timeout() time.Duration {
	if d.deadline.place == 0 {
		return 0
	}
	return d.deadline.at.Sub(d.since)
}

// StartHostPolicy follows Recover. The excluded hosts are listed as DECOMMISSIONED until a node of theirs is admitted.
func (m *Manager) StartHostPolicy(policy HostPolicy, excluded []string) {
	m.members = membership{policy: policy, formerNodes: maps.Clone(m.restart.awaited)}
	for _, host := range excluded {
		var facts NodeFacts
		facts.ID, facts.HTTPPort = model.NodeID{Host: host, Port: unknownPort}, unknownPort
		n := m.addNode(facts)
		n.standing = policy.judge(facts)
		m.setNodeState(n, NodeDecommissioned, n.standing.Barred)
	}
}

// RefreshNodes applies new lists. Barred nodes leave at once, or drain if graceful is set: for their own timeout,
// else for the one given, else for the policy's. A draining node that is no longer barred takes containers again.
func (m *Manager) RefreshNodes(policy HostPolicy, graceful bool, timeout *time.Duration) {
	if m.members.policy = policy; !graceful {
		m.members.formerNodes = nil
	}
	if timeout == nil {
		timeout = &policy.DrainTimeout
	}
	var leaving []*node
	for _, n := range m.nodeOrder.Items() {
		wasUntracked := n.standing.Untracked
		n.standing = policy.judge(n.NodeFacts)
		switch barred := n.standing.Barred != ""; {
		case !n.state.Active():
			if n.standing.Untracked != wasUntracked {
				m.retain(n)
			}
		case barred && graceful:
			leaving = append(leaving, n)
		case barred:
			m.dismiss(n, "")
		case n.state == NodeDecommissioning:
			m.followHealth(n)
		}
	}
	m.drainNodes(leaving, *timeout)
}

// DismissDrainingNodes ends every drain now.
func (m *Manager) DismissDrainingNodes(by string) {
	for _, id := range m.DrainingNodes() {
		m.dismiss(m.nodes[id], "; "+by+" cut its drain short")
	}
}

// DrainingNodes returns the nodes that are DECOMMISSIONING, in order.
func (m *Manager) DrainingNodes() (ids []model.NodeID) {
	m.nodeOrder.Scan(func(n *node) bool {
		if n.state == NodeDecommissioning {
			ids = append(ids, n.ID)
		}
		return len(ids) < m.nodeCounts[NodeDecommissioning]
	})
	return ids
}

// AdmitNode is RegisterNode for a node that the policy allows. A barred node gets in only to go on draining,
// so that its containers outlive its own restart and the ResourceManager's.
func (m *Manager) AdmitNode(r NodeRegistration) error {
	standing, known := m.members.policy.judge(r.NodeFacts), m.nodes[r.ID]
	resumes := m.members.formerNodes[r.ID]
	delete(m.members.formerNodes, r.ID)
	if standing.Barred != "" && !resumes && (known == nil || known.state != NodeDecommissioning) {
		err := errors.New(disallowed(r.ID, standing))
		m.RefuseNode(r.ID, err)
		m.nodeIsAccountedFor(r.ID, err.Error())
		return err
	}
	if placeholder := m.nodes[model.NodeID{Host: r.ID.Host, Port: unknownPort}]; placeholder != nil {
		m.dropNode(placeholder)
	}
	m.RegisterNode(r)
	n := m.nodes[r.ID]
	if n.standing = standing; standing.Barred != "" && resumes {
		m.drainNodes([]*node{n}, m.members.policy.DrainTimeout)
	}
	return nil
}

// Disallowed begins what a barred node is told. YARN's operators search their logs for these words.
const Disallowed = "Disallowed NodeManager"

func disallowed(id model.NodeID, standing Standing) string {
	return fmt.Sprintf("%s %s: %s", Disallowed, id, standing.Barred)
}

// drainNodes starts or retimes the drains. A timeout counts from the start of the drain, as in YARN.
func (m *Manager) drainNodes(nodes []*node, timeout time.Duration) {
	for _, n := range nodes {
		if n.state != NodeDecommissioning {
			n.drain.since, n.drain.apps = m.now, map[model.AppID]bool{}
			m.setNodeState(n, NodeDecommissioning, n.standing.Barred)
		}
		for _, c := range n.containers {
			n.drain.apps[c.app.ID] = true
		}
		limit := timeout
		if n.standing.Timeout != nil {
			limit = *n.standing.Timeout
		}
		if m.timers.cancel(&n.drain.deadline); limit >= 0 {
			m.timers.set(&n.drain.deadline, n.drain.since.Add(limit), func() { m.dismiss(n, fmt.Sprintf("; it had %s to drain", limit)) })
		}
	}
	if len(nodes) == 0 {
		return
	}
	for _, a := range m.apps {
		for _, id := range append(m.numbers.sorted(a.ranOn), a.LogNodes...) {
			if n := m.nodes[id]; n != nil && n.state == NodeDecommissioning {
				n.drain.apps[a.ID] = true
			}
		}
	}
	for _, n := range nodes {
		m.checkDrain(n)
	}
}

// checkDrain dismisses a draining node that nothing needs. Until then it counts only for what it runs, so that
// masters are not promised room that they cannot have.
func (m *Manager) checkDrain(n *node) {
	if n.state != NodeDecommissioning {
		return
	}
	maps.DeleteFunc(n.drain.apps, func(id model.AppID, _ bool) bool { return !m.needsNode(m.apps[id], n) })
	if len(n.containers) == 0 && len(n.drain.apps) == 0 {
		m.dismiss(n, "")
	} else if info, _ := m.sched.Node(n.ID); info.Used != info.Capacity {
		m.expect(m.sched.ResizeNode(n.ID, info.Used))
	}
}

func (m *Manager) needsNode(a *app, n *node) bool {
	if a == nil || a.attempt != nil {
		return a != nil
	}
	return slices.Contains(a.LogNodes, n.ID) && a.logReports[n.ID].Status != LogsFailed && m.logStatus(a) != LogsTimedOut
}

func (m *Manager) dismiss(n *node, remark string) {
	state := NodeDecommissioned
	if n.standing.Untracked {
		state = NodeShutdown
	}
	m.setNodeState(n, state, n.standing.Barred+remark)
}

// retain times how long a node that has gone stays in lists.
func (m *Manager) retain(n *node) {
	kept, policy := inactiveNodeRetention, m.members.policy
	if n.standing.Untracked && (len(policy.ForgetStates) == 0 || slices.Contains(policy.ForgetStates, n.state)) {
		kept = policy.ForgetAfter
	}
	m.watch(&n.liveness, kept, func() { m.dropNode(n) })
}

// farewell is the answer to a node that has no registration.
func farewell(n *node, why string) Orders {
	if n != nil && n.standing.Barred != "" && (n.state == NodeDecommissioned || n.state == NodeShutdown) {
		return Orders{Shutdown: disallowed(n.ID, n.standing)}
	}
	return Orders{Resync: why}
}
