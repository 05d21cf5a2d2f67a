package lifecycle

import (
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

// container is kept small: a large cluster has a million.
type container struct {
	ID    model.ContainerID
	chain *container // in Manager.containers, or once it has ended in Manager.reports
	node  *node
	*Shape
	link[container]               // in Manager.unused
	expires                 int64 // there, in nanoseconds since 1970
	created                 int64 // milliseconds since 1970
	placeInApp, placeOnNode int32
	Version                 int32
	lastListed              int32 // the id of the last heartbeat that listed it
	reportedIn              int32 // the stay of its node in which its end was reported

	locality      scheduler.Locality
	opportunistic bool
	handedOver    bool // a token for it has left the ResourceManager
	seenRunning   bool
}

// scheduled describes an opportunistic container to the scheduler, which does not know it.
func (c *container) scheduled() scheduler.Container {
	return scheduler.Container{
		ID: c.ID, Node: c.node.ID, Size: c.Size, Priority: c.Priority, RequestID: c.RequestID, Tags: c.Tags,
		Partition: c.Partition, Borrowed: c.Borrowed, Locality: c.locality, Version: c.Version,
	}
}

// reshape takes the scheduler's new description of the container.
func (m *Manager) reshape(c *container, now *scheduler.Container) {
	c.app.meter.add(m.now, now.Size.Minus(c.Size))
	c.answer(c.app.shapeOf(now), c.wish)
	c.Version = now.Version
}

// answer sets the container's shape, and the opportunistic request that it is for, if any.
func (c *container) answer(shape *Shape, wish *spareWish) {
	if c.Shape = shape; wish != nil {
		c.Shape = new(*shape)
		c.wish = wish
	}
}

func (m *Manager) addContainer(placed *scheduler.Container, created time.Time) *container {
	c := &container{
		ID: placed.ID, Shape: m.apps[placed.ID.App()].shapeOf(placed), node: m.nodes[placed.Node],
		created: created.UnixMilli(), Version: placed.Version, locality: placed.Locality,
	}
	m.file(c)
	c.app.meter.add(m.now, c.Size)
	c.node.countTags(c.Tags, 1)
	return c
}

func (m *Manager) grant(placed *scheduler.Container) {
	c := m.addContainer(placed, m.now)
	c.app.Locality[c.locality]++
	m.countGrant(c)
	if c.AM {
		m.masterGranted(c.app, c)
		return
	}
	if c.app.Began == 0 {
		m.begin(c.app)
	}
	c.app.attempt.granted = append(c.app.attempt.granted, c.ID)
	m.notifyMaster(c.app)
}

// remove frees the container's room, if the scheduler has not done so itself.
func (m *Manager) remove(c *container) {
	m.sched.Release(c.ID)
	if m.settings.Spare.Enabled {
		m.spareRemoved(c)
	}
	m.countRelease(c)
	c.node.countTags(c.Tags, -1)
	m.stopExpecting(c)
	m.unfile(c)
	c.app.meter.add(m.now, c.Size.Times(-1))
	delete(c.app.attempt.warned, c.ID)
}

// abort ends a container by the ResourceManager's decision.
func (m *Manager) abort(c *container, status model.ExitStatus, diagnostics string) {
	if m.container(c.ID) != c {
		return // it went with its master, earlier in the same sweep
	}
	m.stopOnNode(c, status, diagnostics)
	if !c.handedOver && !c.AM {
		// The master never heard of it, so it is asked for again in silence.
		m.sched.Requeue(c.ID)
		m.askAgain(c)
		m.remove(c)
		return
	}
	how := exit{ContainerExit: model.ContainerExit{ID: c.ID, Status: status, Diagnostics: diagnostics}}
	if c.node.state.Active() && !c.AM && diagnostics != releasedByMaster {
		// The node keeps its report of the end until the master has heard, so that a restart in between does not lose it.
		how.report = c
	}
	m.ended(c, how)
}

func (m *Manager) ended(c *container, how exit) {
	m.keepSpan(c, how.Status)
	m.observeEnd(c, how.Status, how.Diagnostics)
	if m.remove(c); how.report != nil {
		m.keepReport(c)
	}
	if c.AM {
		m.masterExited(c.app, how)
		return
	}
	how.Opportunistic = c.opportunistic
	m.noteFailure(c, how.ContainerExit)
	m.tellExit(c.app, how)
}
