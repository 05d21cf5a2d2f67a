package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/scheduler"
)

const (
	// unusedAfter is when a granted container that no node has seen is worth a mention.
	unusedAfter = 5 * time.Second
	// namedNodes bounds the nodes that one explanation names.
	namedNodes = 5
)

// waits adds what the scheduler cannot know to its reasons: how masters start, and what became of the nodes.
func (m *Manager) waits(a *app, by scheduler.User, inFull bool) (waits []scheduler.Explanation) {
	if record := a.LastAttempt(); record.State == AttemptAllocated || record.State == AttemptLaunched {
		return []scheduler.Explanation{m.explainStart(a, record)}
	}
	var reasons []scheduler.Reason
	if inFull {
		reasons = m.sched.Explain(a.ID, m.now)
	} else if binding := m.sched.Binding(a.ID, m.now); binding.Code != "" {
		reasons = append(reasons, binding)
	}
	for _, reason := range reasons {
		reason.Holders = slices.DeleteFunc(reason.Holders, func(h scheduler.Holder) bool {
			return !m.permits(m.apps[h.App], by, m.apps[h.App].ViewACL)
		})
		e := m.sched.Describe(reason)
		if reason.Code == scheduler.NoNodes {
			e = m.explainNoNodes(e, inFull)
		} else if reason.Nodes.Draining > 0 {
			e.Message += fmt.Sprintf(" Nodes passed over because their heartbeats are late: %d.", reason.Nodes.Draining)
		}
		for _, holder := range reason.Holders {
			if unused := m.apps[holder.App].unusedGrants(m.now); unused > 0 {
				e.Message += fmt.Sprintf(" %s has not started %d of the containers that it was granted.", holder.App, unused)
			}
		}
		waits = append(waits, e)
	}
	return waits
}

func (m *Manager) explainStart(a *app, record *AttemptRecord) scheduler.Explanation {
	waited := m.now.Sub(a.attempt.liveness.heard).Round(time.Second)
	e := scheduler.Explanation{Code: scheduler.AMStarting}
	switch {
	case a.Unmanaged:
		e.Message = fmt.Sprintf("The application's master is unmanaged, and has not registered in %v.", waited)
		e.Fix = "Start the master, which is the submitter's own process."
	case m.container(record.AM.Container) == nil:
		e.Message = fmt.Sprintf("The ResourceManager restarted %v ago, and neither the master nor its node %s has been back since.", waited, record.AM.Node)
		e.Fix = "Start that node, or give the attempt up with `yarn applicationattempt -fail`. Otherwise it ends after yarn.am.liveness-monitor.expiry-interval-ms."
	case record.State == AttemptAllocated:
		e.Message = fmt.Sprintf("Scheduling is done: the master's container %s is being sent to node %s.", record.AM.Container, record.AM.Node)
		e.Fix = "If this lasts, check that the ResourceManager can reach that node."
	default:
		e.Message = fmt.Sprintf("Scheduling is done: the master's container %s is on node %s, and has not registered in %v.",
			record.AM.Container, record.AM.Node, waited)
		e.Fix = "If this lasts, read the container's logs: it is still fetching its files, or cannot reach yarn.resourcemanager.scheduler.address."
	}
	return e
}

func (m *Manager) explainNoNodes(e scheduler.Explanation, inFull bool) scheduler.Explanation {
	if len(m.nodes) == 0 {
		e.Message += " No NodeManager has registered since the ResourceManager started."
		e.Fix = fmt.Sprintf("Start a NodeManager whose yarn.resourcemanager.resource-tracker.address is %s.", m.settings.TrackerAddress)
	}
	if m.lastRefusal != "" {
		e.Message += " One was refused: " + m.lastRefusal + "."
	}
	if m.nodeCounts[NodeUnhealthy] > 0 {
		e.Fix = "Mend what the unhealthy nodes report; each comes back by itself once it is healthy."
	}
	named := 0
	m.nodeOrder.Scan(func(n *node) bool {
		if !inFull || named == namedNodes {
			return false
		}
		if n.state != NodeRunning {
			e.Message += fmt.Sprintf(" Node %s is %s: %s.", n.ID, n.state, n.why)
			named++
		}
		return true
	})
	return e
}

func (a *app) unusedGrants(now time.Time) (count int) {
	for _, c := range a.containers {
		if !c.seenRunning && now.Sub(time.UnixMilli(c.created)) > unusedAfter {
			count++
		}
	}
	return count
}
