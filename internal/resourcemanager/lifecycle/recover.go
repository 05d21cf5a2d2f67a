package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

// StoredApp is an application as the store holds it.
type StoredApp struct {
	Record AppRecord
	// Submission is needed unless the record's state is final. If it could not be read, Problem says why.
	Submission Submission
	Problem    error
}

// RunningContainer is a container that a registering node runs.
type RunningContainer struct {
	scheduler.Container
	Created       time.Time
	Opportunistic bool
}

// restart is what the Manager waits for after it has recovered.
type restart struct {
	awaited  map[model.NodeID]bool          // known before, and not back yet
	masters  map[model.NodeID][]model.AppID // those that should be found on each node
	patience timer
}

// Recover takes back what was stored. Running containers are not: their nodes report them as they register.
// Nothing is granted until those nodes are back, or Settings.RecoveryWait is over.
func (m *Manager) Recover(apps []StoredApp, nodes []model.NodeID) {
	m.restart = restart{awaited: map[model.NodeID]bool{}, masters: map[model.NodeID][]model.AppID{}}
	slices.SortFunc(apps, func(a, b StoredApp) int {
		return cmp.Or(cmp.Compare(a.Record.Ended, b.Record.Ended), a.Record.ID.Compare(b.Record.ID))
	})
	workRuns := false
	m.recovering = true
	for _, stored := range apps {
		a := m.addApp(stored.Record, stored.Submission)
		if a.State.Final() {
			if last := a.LastAttempt(); last != nil && last.State == AttemptFinishing {
				last.State, last.Ended = AttemptFinished, a.Ended
			}
			m.publish(a)
			continue
		}
		workRuns = m.recoverLive(a, stored) || workRuns
	}
	m.recovering = false
	m.tellOfLostDependencies()
	for _, id := range nodes {
		m.restart.awaited[id] = true
	}
	if len(nodes) > 0 {
		m.sched.PauseGrants(workRuns)
		m.timers.set(&m.restart.patience, m.now.Add(m.settings.RecoveryWait), m.stopWaiting)
	}
}

// recoverLive puts an unfinished application back in its queue, and reports whether it may have containers.
func (m *Manager) recoverLive(a *app, stored StoredApp) bool {
	record := a.LastAttempt()
	masterRuns := record.AM != nil || a.Unmanaged
	started := masterRuns && record.State != AttemptAllocated
	if a.State = Accepted; started {
		record.State = AttemptLaunched
	}
	m.show(a, a.snapshot())

	s := stored.Submission.Submission
	s.ID, s.User, s.Queue, s.Priority = a.ID, scheduler.User{Name: a.User, Groups: a.Groups}, a.Queue, &a.Priority
	err := stored.Problem
	if err == nil {
		m.enforcePartition(s.Partition, s.AM)
		_, err = m.sched.Recover(s)
	}
	if err != nil {
		why := fmt.Sprintf("The ResourceManager restarted and could not take the application back: %v", err)
		m.step(a, killed, why)
		m.conclude(a, Killed, OutcomeKilled, why)
		return false
	}
	m.watchLifetime(a)
	m.awaitDependencies(a)
	m.openAttempt(a, masterRuns)
	a.attempt.started = started
	if record.AM != nil {
		m.restart.masters[record.AM.Node] = append(m.restart.masters[record.AM.Node], a.ID)
	}
	return masterRuns || len(a.Attempts) > 1
}

func (m *Manager) stopWaiting() {
	m.timers.cancel(&m.restart.patience)
	for id := range m.restart.awaited {
		m.persistNode(id, false)
	}
	m.restart.awaited = nil
	m.sched.PauseGrants(false)
}

// reconcile makes the ResourceManager's picture of a registering node agree with the node's own.
func (m *Manager) reconcile(n *node, r NodeRegistration) {
	for _, ended := range r.Finished {
		m.recoverExit(n, ended)
	}
	listed := map[model.ContainerID]bool{}
	for _, running := range r.Running {
		listed[running.ID] = true
		m.recoverContainer(n, running)
	}
	gone := fmt.Sprintf("Node %s restarted, and no longer has the container.", n.ID)
	for _, c := range n.containers.sorted() {
		// A node that remembers has yet to get the start, or got it after it wrote this list. Its heartbeats will tell.
		// Any other may have run the container, and would run it again.
		if c.handedOver && !listed[c.ID] && !r.Remembers {
			m.abort(c, model.ExitAborted, gone)
		}
	}
	why := fmt.Sprintf("The ResourceManager restarted, and node %s does not have the container: "+
		"it had not been started, or the node restarted too.", n.ID)
	if m.settings.DiscardWork {
		why = "The ResourceManager restarted, and yarn.resourcemanager.work-preserving-recovery.enabled is false."
	}
	m.nodeIsAccountedFor(n.ID, why)
	for _, id := range r.Apps {
		if a := m.apps[id]; a != nil && a.attempt != nil {
			a.ranOn.add(n.number)
		} else {
			m.cleanApp(n, id, true)
		}
	}
}

// nodeIsAccountedFor stops waiting for a node from before the restart. The masters that it has not reported are gone.
func (m *Manager) nodeIsAccountedFor(node model.NodeID, why string) {
	for _, id := range m.restart.masters[node] {
		if a := m.apps[id]; a != nil && a.attempt != nil {
			if am := a.LastAttempt().AM; am != nil && m.awaitsMaster(a, am.Container) {
				m.masterExited(a, exit{ContainerExit: model.ContainerExit{ID: am.Container, Status: model.ExitAborted, Diagnostics: why}})
			}
		}
	}
	delete(m.restart.masters, node)
	if m.restart.awaited[node] {
		if delete(m.restart.awaited, node); len(m.restart.awaited) == 0 {
			m.stopWaiting()
		}
	}
}

// awaitsMaster reports whether id is the container of a master from before the restart that no node has reported.
func (m *Manager) awaitsMaster(a *app, id model.ContainerID) bool {
	am := a.LastAttempt().AM
	return am != nil && am.Container == id && m.container(id) == nil
}

// owner returns the live application that a container from before the restart still belongs to, or nil.
// A container of this epoch that is not counted was ended on purpose, and its master has been told.
func (m *Manager) owner(id model.ContainerID) *app {
	a := m.apps[id.App()]
	if a == nil || a.attempt == nil || id.Epoch() == m.settings.Epoch || m.container(id) != nil || m.settings.DiscardWork {
		return nil
	}
	if id.Attempt == a.attempt.id {
		return a
	}
	wasMaster := slices.ContainsFunc(a.Attempts, func(at AttemptRecord) bool { return at.AM != nil && at.AM.Container == id })
	if a.KeepContainers && !wasMaster {
		return a
	}
	return nil
}

func (m *Manager) recoverExit(n *node, ended model.ContainerExit) {
	a := m.owner(ended.ID)
	if a == nil || m.keepsReport(n, ended.ID) || n.returned {
		m.reportedExit(n, ended)
		return
	}
	how := exit{ContainerExit: ended, report: &container{ID: ended.ID, node: n}}
	if m.keepReport(how.report); m.awaitsMaster(a, ended.ID) {
		m.masterExited(a, how)
	} else {
		m.tellExit(a, how)
	}
}

func (m *Manager) recoverContainer(n *node, running RunningContainer) {
	if c := m.containerOn(n, running.ID); c != nil {
		c.seenRunning, c.lastListed = true, -1
		m.stopExpecting(c)
		return
	}
	a := m.owner(running.ID)
	if a == nil || n.returned {
		m.stopStray(n, running.ID, true)
		return
	}
	running.Node, running.Partition, running.AM = n.ID, n.Partition, m.awaitsMaster(a, running.ID)
	var err error
	if running.Opportunistic = running.Opportunistic && m.settings.Spare.Enabled && n.state.scheduled(); !running.Opportunistic {
		err = m.sched.RecoverContainer(running.Container)
	}
	if err != nil {
		m.stop(n, running.ID, true)
		if !running.AM {
			why := fmt.Sprintf("The ResourceManager restarted and could not take the container back: %v", err)
			m.tellExit(a, exit{ContainerExit: model.ContainerExit{ID: running.ID, Status: model.ExitAborted, Diagnostics: why}})
		}
		return
	}
	c := m.addContainer(&running.Container, running.Created)
	if running.Opportunistic {
		m.markSpare(c, true)
	}
	c.handedOver, c.seenRunning, c.lastListed = true, true, -1
	a.ranOn.add(n.number)
	switch at := a.attempt; {
	case c.AM && !at.started:
		m.masterStarted(a, amLaunched)
	case at.earlyReleases[c.ID]:
		delete(at.earlyReleases, c.ID)
		m.release(a, at, c.ID)
	case c.ID.Attempt != at.id && at.registered:
		at.inherited = append(at.inherited, c.ID)
		m.notifyMaster(a)
	}
}
