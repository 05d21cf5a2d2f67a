package lifecycle

import (
	"fmt"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

// preempt carries out the scheduler's decisions to take containers back: a warning to the master, and later the kill.
func (m *Manager) preempt(decisions scheduler.Decisions) {
	for _, victim := range decisions.Observed {
		m.log.Info("container would be preempted", "application", victim.ID.App(), "container", victim.ID, "for", victim.ForQueue)
	}
	for _, victim := range decisions.Warned {
		if c := m.container(victim.ID); c != nil {
			m.warn(c)
		}
	}
	for _, id := range decisions.Spared {
		if c := m.container(id); c != nil {
			delete(c.app.attempt.warned, id)
		}
	}
	for _, victim := range decisions.Killed {
		c := m.container(victim.ID)
		if c == nil {
			continue
		}
		why := fmt.Sprintf("Container preempted by scheduler, to make room in queue %s. Its queue %s used %s, and is due %s.",
			victim.ForQueue, victim.Queue, m.settings.Types.Format(victim.Used), m.settings.Types.Format(victim.Guaranteed))
		if victim.Recalled {
			why = fmt.Sprintf("Container preempted by scheduler. %s for a request in queue %s, "+
				"which could start sooner than the time limits had said (clew.scheduler.backfill.recall).", model.Backfilled, victim.ForQueue)
			terms, _ := scheduler.ReadTerms(c.app.Tags) // they were checked at the submission
			c.app.attempt.restarts = terms.Backfill == scheduler.RestartOnRecall
		}
		m.log.Info("container preempted", "application", c.app.ID, "container", c.ID, "node", c.node.ID, "for", victim.ForApp)
		m.countPreemption(c)
		// The scheduler has released it and cannot ask for it again, so the master hears of its end even if not of its grant.
		m.stopOnNode(c, model.ExitPreempted, why)
		m.ended(c, exit{ContainerExit: model.ContainerExit{ID: c.ID, Status: model.ExitPreempted, Diagnostics: why}})
		if victim.Recalled {
			m.recalled(c.app, why)
		}
	}
}

// recalled starts the time limit anew, since the work that was lost must run again. So does the attempt, if it has asked for that.
func (m *Manager) recalled(a *app, why string) {
	if a.attempt == nil || a.State.Final() {
		return
	}
	if am := a.LastAttempt().AM; a.attempt.restarts && am != nil && m.container(am.Container) != nil {
		m.abort(m.container(am.Container), model.ExitPreempted, why)
	}
	if a.attempt == nil || a.Began == 0 {
		return
	}
	a.Began, a.Recalled = 0, true
	for _, c := range a.containers {
		if !c.AM {
			a.Began = m.now.UnixMilli()
			break
		}
	}
	m.watchTimeLimit(a)
	m.persist(a)
}

func (m *Manager) warn(c *container) {
	at := c.app.attempt
	if at.warned == nil {
		at.warned = map[model.ContainerID]bool{}
	}
	at.warned[c.ID], at.newWarning = true, true
	m.notifyMaster(c.app)
}

// overcommit is the time that a node which was made smaller has to come within its size.
type overcommit struct {
	timer
	warned []model.ContainerID
}

// LimitOvercommit warns of the containers beyond a node's size, and after the timeout preempts those that then are.
// The next resize of the node calls that off.
func (m *Manager) LimitOvercommit(id model.NodeID, timeout time.Duration) {
	n := m.nodes[id]
	if n == nil {
		return
	}
	for _, excess := range m.sched.Excess(id) {
		if c := m.container(excess.ID); !c.app.attempt.warned[c.ID] {
			n.overcommit.warned = append(n.overcommit.warned, c.ID)
			m.warn(c)
		}
	}
	m.timers.set(&n.overcommit.timer, m.now.Add(timeout), func() {
		m.endOvercommit(n)
		why := fmt.Sprintf("Container preempted by scheduler, since node %s was resized to %s and its overcommit timeout of %v has passed.",
			id, m.settings.Types.Format(n.Capacity), timeout)
		for _, excess := range m.sched.Excess(id) {
			if c := m.container(excess.ID); c != nil {
				m.log.Info("container preempted", "application", c.app.ID, "container", c.ID, "node", id, "for", "the node's new size")
				m.countPreemption(c)
				m.abort(c, model.ExitPreempted, why)
			}
		}
	})
}

func (m *Manager) endOvercommit(n *node) {
	m.timers.cancel(&n.overcommit.timer)
	for _, id := range n.overcommit.warned {
		if c := m.container(id); c != nil {
			delete(c.app.attempt.warned, id)
		}
	}
	n.overcommit.warned = nil
}
