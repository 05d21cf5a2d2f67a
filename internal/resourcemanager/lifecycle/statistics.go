package lifecycle

import (
	"errors"
	"maps"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

// Statistics are what monitoring reads beyond the queues' tallies. A restart forgets them.
type Statistics struct {
	Granted int64 // containers
	// A master's start, in three steps: until it has a container, until its node has that, and until it registers.
	MasterPlaced, MasterLaunched, MasterRegistered model.Latencies

	LastGranted, LastReleased, LastPreempted Operation
}

// Operation names a container to which something was done. It is zero if there has been none.
type Operation struct {
	Container model.ContainerID
	Node      model.NodeID
	Queue     string
}

// Losses are the containers that preemption has taken from an application. A restart forgets them, as in YARN.
type Losses struct {
	Size            model.Resources
	Masters, Others int
}

// Statistics returns the counts, which change with every command.
func (m *Manager) Statistics() *Statistics { return &m.statistics }

func (c *container) operation() Operation { return Operation{c.ID, c.node.ID, c.app.Queue} }

func (m *Manager) countGrant(c *container) {
	m.statistics.Granted++
	m.statistics.LastGranted = c.operation()
	m.sched.Count(c.app.ID, func(t *scheduler.Tally) { t.Granted[c.locality]++ })
}

func (m *Manager) countRelease(c *container) {
	m.statistics.LastReleased = c.operation()
	m.sched.Count(c.app.ID, func(t *scheduler.Tally) { t.Released++ })
}

func (m *Manager) countPreemption(c *container) {
	a := c.app
	a.meter.preempted.add(c.Size, m.now.Sub(time.UnixMilli(c.created)))
	if a.losses.Size = a.losses.Size.Plus(c.Size); c.AM {
		a.losses.Masters++
	} else {
		a.losses.Others++
	}
	m.statistics.LastPreempted = c.operation()
	m.sched.Count(a.ID, func(t *scheduler.Tally) { t.Preempted, t.PreemptedSize = t.Preempted+1, t.PreemptedSize.Plus(c.Size) })
}

func (m *Manager) countEnd(a *app) {
	m.sched.Count(a.ID, func(t *scheduler.Tally) {
		switch a.State {
		case Finished:
			t.Completed++
		case Killed:
			t.Killed++
		default:
			t.Failed++
		}
	})
}

func (m *Manager) timeStep(a *app, ev event) {
	switch known := a.attempt != nil && !a.attempt.stepped.IsZero(); {
	case ev == amGranted:
		m.statistics.MasterPlaced.Add(m.now.Sub(time.UnixMilli(a.LastAttempt().Started)))
	case ev == amLaunched && known:
		m.statistics.MasterLaunched.Add(m.now.Sub(a.attempt.stepped))
	case ev == amRegistered && known:
		m.statistics.MasterRegistered.Add(m.now.Sub(a.attempt.stepped))
	default:
		return
	}
	a.attempt.stepped = m.now
}

// maxListedRequests bounds the requests that are shown of one application.
const maxListedRequests = 1000

// AppDetail is an AppView with what YARN's REST routes add.
type AppDetail struct {
	AppView
	Losses      Losses
	Shares      []scheduler.AppShare
	Requests    []scheduler.Request
	AMBlacklist []string
}

// Details is Views, with more.
func (m *Manager) Details(ids []model.AppID, by scheduler.User) []AppDetail {
	details := make([]AppDetail, 0, len(ids))
	for _, id := range ids {
		a, err := m.stored(id)
		if err != nil {
			continue
		}
		detail := AppDetail{AppView: m.viewApp(a, by, false)}
		if !detail.Hidden {
			detail.Losses = a.losses
		}
		if detail.Usage != nil {
			detail.Shares, detail.Requests = m.sched.Shares(id), m.sched.Requests(id, maxListedRequests)
			if len(a.Attempts) > 1 {
				detail.AMBlacklist = m.amBlacklist(a)
			}
		}
		details = append(details, detail)
	}
	return details
}

// WaitCodes returns the code of the reason that binds each application, or "" if it waits for nothing.
func (m *Manager) WaitCodes(ids []model.AppID) []scheduler.Code {
	codes := make([]scheduler.Code, len(ids))
	for i, id := range ids {
		a := m.apps[id]
		if a == nil || a.attempt == nil {
			continue
		}
		if state := a.LastAttempt().State; state == AttemptAllocated || state == AttemptLaunched {
			codes[i] = scheduler.AMStarting
		} else {
			codes[i] = m.sched.Binding(id, m.now).Code
		}
	}
	return codes
}

// Unready says why a submission would be refused or left waiting now, whatever its queue. It is nil if nothing is amiss.
func (m *Manager) Unready() error {
	switch {
	case m.saves.failing:
		return ErrNotStored
	case m.sched.Paused():
		return errors.New("the ResourceManager has restarted, and grants nothing until its nodes are back")
	}
	return nil
}

// countTags replaces the counts, as views share them.
func (n *node) countTags(tags []string, change int) {
	if len(tags) == 0 {
		return
	}
	counts := map[string]int{}
	maps.Copy(counts, n.tags)
	for _, tag := range tags {
		if counts[tag] += change; counts[tag] == 0 {
			delete(counts, tag)
		}
	}
	n.tags = counts
}
