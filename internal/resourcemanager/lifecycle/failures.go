package lifecycle

import (
	"slices"

	"github.com/clew-project/clew/internal/model"
)

const (
	// keptFailures is how many failed containers a record holds: half are the first, and half the latest.
	keptFailures = 20
	// verdictLimit bounds the diagnostics of a FailureRecord and of a Verdict.
	verdictLimit = 2 << 10

	releasedByMaster = "Container released by application"
)

// FailureRecord is what is stored of a container that failed, other than a master.
type FailureRecord struct {
	Container   model.ContainerID `json:"container"`
	Node        model.NodeID      `json:"node"`
	Status      model.ExitStatus  `json:"status"`
	Ended       int64             `json:"ended"`
	Diagnostics string            `json:"diagnostics,omitempty"`
}

// Verdict is what the ResourceManager knows of a container and its node does not. The node adds it to the container's
// record, which outlives the ResourceManager's. With a State it is the end of the application, for one of its masters.
type Verdict struct {
	model.ContainerExit
	State   AppState
	Outcome Outcome
}

// noteFailure keeps a failure for diagnosis. It is stored with the application's next change.
func (m *Manager) noteFailure(c *container, how model.ContainerExit) {
	switch how.Status {
	case model.ExitSuccess, model.ExitKilledByAM, model.ExitKilledAfterAppCompletion:
		return
	}
	a := c.app
	if how.Diagnostics == releasedByMaster || a.State.Final() {
		return
	}
	if a.Failures = slices.Clone(a.Failures); len(a.Failures) == keptFailures { // snapshots share the old list
		a.Failures = slices.Delete(a.Failures, keptFailures/2, keptFailures/2+1)
	}
	a.Failures = append(a.Failures, FailureRecord{c.ID, c.node.ID, how.Status, m.now.UnixMilli(), model.CutMiddle(how.Diagnostics, verdictLimit)})
	a.FailureCount++
	m.touch(a)
	m.log.Info("container failed", "application", a.ID, "container", c.ID, "node", c.node.ID, "status", how.Status)
}

// stopOnNode has the node kill a container, and tells it why.
func (m *Manager) stopOnNode(c *container, status model.ExitStatus, why string) {
	if !c.handedOver || !c.node.state.Active() {
		return
	}
	if why == releasedByMaster {
		status = model.ExitKilledByAM
	}
	c.node.orders.Verdicts = append(c.node.orders.Verdicts, Verdict{ContainerExit: model.ContainerExit{ID: c.ID, Status: status, Diagnostics: model.CutMiddle(why, verdictLimit)}})
	m.stop(c.node, c.ID, true)
}

// stopWithAttempt kills a container because its attempt is over. Only the master can be to blame for that.
func (m *Manager) stopWithAttempt(c *container) {
	switch at := c.app.LastAttempt(); {
	case c.AM && at.State == AttemptFailed:
		m.stopOnNode(c, model.ExitKilledByRM, at.Diagnostics)
	case at.State == AttemptKilled:
		m.stopOnNode(c, model.ExitKilledAfterAppCompletion, model.CutMiddle(at.Diagnostics, logLimit/4))
	default:
		m.stopOnNode(c, model.ExitKilledAfterAppCompletion, "Its attempt has ended as "+string(at.State)+".")
	}
}

// announceEnd tells the node of each of the application's masters how it ended.
func (m *Manager) announceEnd(a *app) {
	for _, at := range a.Attempts {
		if at.AM == nil {
			continue
		}
		if n := m.nodes[at.AM.Node]; n != nil && n.state.Active() {
			ending := model.ContainerExit{ID: at.AM.Container, Diagnostics: model.CutMiddle(a.Diagnostics, verdictLimit)}
			n.orders.Verdicts = append(n.orders.Verdicts, Verdict{ending, a.State, a.Outcome})
		}
	}
}
