package lifecycle

import (
	"maps"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

// AppView is an application as one user may see it. It shares nothing that will change.
type AppView struct {
	*AppRecord
	Version int64 // changes with AppRecord
	// Hidden says that the user may see only what a list of applications shows. The rest is then unset.
	Hidden bool

	Logs        LogStatus
	Progress    float32
	Usage       *scheduler.AppInfo // nil once it has left the scheduler
	Held, Taken map[string]int64   // AppRecord's Seconds and PreemptedSeconds, up to now
	Granted     [3]int64           // AppRecord's Locality, up to now
	Waits       []scheduler.Explanation
	Start       *Start // for the caller to add, as it takes a forecast
}

// NodeView is a node and its use.
type NodeView struct {
	NodeFacts
	State      NodeState
	Health     Health
	Used       model.Resources
	Containers int
	Tags       map[string]int // how many of those carry each allocation tag
	// DrainTimeout is how long a DECOMMISSIONING node has in all; zero if there is no limit.
	DrainTimeout time.Duration
}

// App returns an application, with every reason for which it waits.
func (m *Manager) App(id model.AppID, by scheduler.User) (AppView, error) {
	a, err := m.stored(id)
	if err != nil {
		return AppView{}, err
	}
	return m.viewApp(a, by, true), nil
}

// Changed returns a channel that is closed when the application's version is no longer the one seen,
// or nil if that is so already.
func (m *Manager) Changed(id model.AppID, seen int64) <-chan struct{} {
	a := m.apps[id]
	if a == nil || a.version != seen {
		return nil
	}
	if a.changed == nil {
		a.changed = make(chan struct{})
	}
	return a.changed
}

// Apps looks at up to limit applications after the given one, in order, and returns those that match, each with
// the reason that binds it. Next is where to go on, or zero at the end. Paging lets scheduling run in between.
func (m *Manager) Apps(after model.AppID, limit int, by scheduler.User, match func(*AppRecord) bool) (views []AppView, next model.AppID) {
	m.appOrder.Ascend(&app{AppRecord: AppRecord{ID: after}}, func(a *app) bool {
		if a.ID == after {
			return true
		}
		if a.shown != nil && match(a.shown) {
			views = append(views, m.viewApp(a, by, false))
		}
		if limit--; limit == 0 {
			next = a.ID
		}
		return limit > 0
	})
	return views, next
}

func (m *Manager) viewApp(a *app, by scheduler.User, inFull bool) AppView {
	view := AppView{AppRecord: a.shown, Version: a.version, Hidden: !m.permits(a, by, a.ViewACL)}
	if view.Hidden {
		return view
	}
	view.Held, view.Taken, view.Granted = view.Seconds, view.PreemptedSeconds, a.Locality
	view.Logs = m.logStatus(a)
	if view.State.Final() {
		view.Progress = 1
	}
	if a.attempt == nil {
		return view
	}
	view.Held, view.Taken = a.meter.seconds(m.now, m.settings.Types)
	usage, _ := m.sched.App(a.ID)
	view.Progress, view.Usage = a.attempt.progress, &usage
	if !a.State.Final() {
		view.Waits = m.waits(a, by, inFull)
	}
	return view
}

// Record returns the record of an application that the user may view.
func (m *Manager) Record(id model.AppID, by scheduler.User) (*AppRecord, error) {
	a, err := m.viewable(id, by)
	if err != nil {
		return nil, err
	}
	return a.shown, nil
}

// Containers returns the live containers of an attempt, with those that it inherited.
func (m *Manager) Containers(id model.AttemptID, by scheduler.User) ([]Grant, error) {
	a, err := m.viewable(id.App, by)
	if err == nil {
		_, err = a.Attempt(id)
	}
	if err != nil || a.attempt == nil || a.attempt.id != id {
		return nil, err
	}
	var grants []Grant
	for _, c := range a.containers.sorted() {
		grants = append(grants, m.describe(c))
	}
	return grants, nil
}

// Container returns a live container.
func (m *Manager) Container(id model.ContainerID, by scheduler.User) (Grant, error) {
	a, err := m.viewable(id.App(), by)
	if err != nil {
		return Grant{}, err
	}
	if c := m.container(id); c != nil {
		return m.describe(c), nil
	}
	if _, err := a.Attempt(id.Attempt); err != nil {
		return Grant{}, err
	}
	return Grant{}, unknownContainer(id)
}

// Nodes returns up to limit nodes after the given one, in order.
func (m *Manager) Nodes(after model.NodeID, limit int) (views []NodeView) {
	pivot := &node{}
	pivot.ID = after
	m.nodeOrder.Ascend(pivot, func(n *node) bool {
		if n.ID != after {
			views = append(views, m.viewNode(n))
		}
		return len(views) < limit
	})
	return views
}

// NodeCounts returns how many nodes are in each state.
func (m *Manager) NodeCounts() map[NodeState]int { return maps.Clone(m.nodeCounts) }

func (m *Manager) viewNode(n *node) NodeView {
	info, _ := m.sched.Node(n.ID)
	return NodeView{NodeFacts: n.NodeFacts, State: n.state, Health: n.health, Used: info.Used, Containers: len(n.containers), Tags: n.tags, DrainTimeout: n.drain.timeout()}
}
