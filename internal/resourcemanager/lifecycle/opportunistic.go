package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

// maxSpareEntries bounds the opportunistic requests, their places and the blacklist of one attempt.
const maxSpareEntries = 100_000

// SpareSettings are those of opportunistic containers, which use what guaranteed ones leave, and wait on their nodes.
type SpareSettings struct {
	Enabled      bool
	Distributed  bool // masters' nodes may grant them too
	NodesUsed    int  // how many of the least loaded nodes are compared for one container
	PerCall      int  // the most for one allocate call, if positive
	SortInterval time.Duration
	ByWaitTime   bool // nodes are compared by the wait that they expect, and not by their queues' lengths

	// A node's queue is limited to the cluster's mean plus so many deviations, within these bounds.
	Deviations              float64
	LeastLimit, UtmostLimit int32
}

// spare is the state of opportunistic allocation.
type spare struct {
	waiting []*app  // with requests, in the order in which they are served
	asked   []*app  // of those, the ones that have yet to look at all nodes
	freed   []*node // since the last Settle, while some wait
	ranking []*node // the least loaded first, as of ranked
	ranked  time.Time
	limit   *QueueLimit
	timer
}

// spareDemand is what one attempt wants.
type spareDemand struct {
	wishes    []*spareWish // by priority
	byKey     map[spareKey]*spareWish
	blacklist map[string]bool
	places    int
	thisCall  int
	listed    bool // in spare.waiting
}

type spareKey struct {
	priority int32
	id       int64
	size     model.Resources // as it was asked for
}

type spareWish struct {
	spareKey
	granted   model.Resources
	partition string
	count     int32
	strict    bool
	places    map[string]scheduler.Request // hosts and racks
}

// askSpare takes a call's opportunistic requests. As with others, each replaces the earlier one of its kind.
func (m *Manager) askSpare(a *app, ask Ask) error {
	d := &a.attempt.spare
	if len(d.wishes)+d.places+len(d.blacklist)+len(ask.Opportunistic) > maxSpareEntries && len(ask.Opportunistic) > 0 {
		return refuse(Invalid, "an attempt may have at most %d entries among its opportunistic requests", maxSpareEntries)
	}
	if d.byKey == nil {
		d.byKey, d.blacklist = map[spareKey]*spareWish{}, map[string]bool{}
	}
	m.enforcePartition(a.Partition, ask.Opportunistic)
	for _, r := range ask.Opportunistic {
		size, partition, err := m.sched.CheckOpportunistic(a.attempt.id, r)
		if err != nil {
			return err
		}
		w := d.wish(spareKey{r.Priority, r.ID, r.Size})
		if r.Name == scheduler.AnyHost {
			w.granted, w.partition, w.count, w.strict = size, partition, r.Count, r.Strict
			continue
		}
		d.places -= len(w.places)
		if w.places[r.Name] = r; r.Count <= 0 {
			delete(w.places, r.Name)
		}
		d.places += len(w.places)
	}
	for _, name := range ask.Blacklist {
		d.blacklist[name] = true
	}
	for _, name := range ask.Whitelist {
		delete(d.blacklist, name)
	}
	if d.thisCall = 0; len(ask.Opportunistic)+len(ask.Whitelist) > 0 || d.listed && m.settings.Spare.PerCall > 0 {
		d.tidy()
		m.wantSpare(a)
	}
	return m.adoptSpare(a, ask.Distributed)
}

func (d *spareDemand) wish(key spareKey) *spareWish {
	w := d.byKey[key]
	if w == nil {
		w = &spareWish{spareKey: key, places: map[string]scheduler.Request{}}
		d.byKey[key], d.wishes = w, append(d.wishes, w)
	}
	return w
}

func (d *spareDemand) tidy() {
	d.wishes = slices.DeleteFunc(d.wishes, func(w *spareWish) bool {
		if w.count <= 0 {
			d.places -= len(w.places)
			delete(d.byKey, w.spareKey)
		}
		return w.count <= 0
	})
	slices.SortStableFunc(d.wishes, func(a, b *spareWish) int { return int(a.priority) - int(b.priority) })
}

func (m *Manager) wantSpare(a *app) {
	if d := &a.attempt.spare; !d.listed {
		d.listed, m.spare.waiting = true, append(m.spare.waiting, a)
	}
	m.spare.asked = append(m.spare.asked, a)
}

// placeSpare looks at all nodes only for new requests, and once a SortInterval. Otherwise freed room goes round the waiting.
func (m *Manager) placeSpare() {
	if !m.sched.Paused() {
		drain(&m.spare.asked, func(a *app) {
			for m.grantSpare(a, m.rankedNodes(), true) {
			}
		})
		drain(&m.spare.freed, m.offerSpare)
	}
	m.spare.waiting = slices.DeleteFunc(m.spare.waiting, func(a *app) bool {
		if a.attempt == nil {
			return true
		}
		d := &a.attempt.spare
		d.listed = d.listed && slices.ContainsFunc(d.wishes, func(w *spareWish) bool { return w.count > 0 })
		return !d.listed
	})
	if len(m.spare.waiting) > 0 && m.spare.place == 0 {
		m.timers.set(&m.spare.timer, m.now.Add(m.settings.Spare.SortInterval), func() { m.spare.asked = slices.Clone(m.spare.waiting) })
	}
}

func (m *Manager) offerSpare(n *node) {
	for {
		i := slices.IndexFunc(m.spare.waiting, func(a *app) bool { return m.grantSpare(a, []*node{n}, false) })
		if i < 0 {
			return
		}
		served := m.spare.waiting[i]
		m.spare.waiting = append(slices.Delete(m.spare.waiting, i, i+1), served)
	}
}

// grantSpare places one container, if it can.
func (m *Manager) grantSpare(a *app, nodes []*node, ranked bool) bool {
	if a.attempt == nil || a.State.Final() {
		return false
	}
	d := &a.attempt.spare
	if most := m.settings.Spare.PerCall; most > 0 && d.thisCall >= most {
		return false
	}
	for _, w := range d.wishes {
		if w.count <= 0 {
			continue
		}
		n, locality := m.chooseSpare(d, w, nodes, ranked)
		if n == nil {
			continue
		}
		id, err := m.sched.NewContainerID(a.attempt.id)
		if m.expect(err); err != nil {
			return false
		}
		w.count--
		d.thisCall++
		w.countPlace(d, n.ID.Host)
		w.countPlace(d, n.Rack)
		m.grant(&scheduler.Container{ID: id, Node: n.ID, Size: w.granted, Priority: w.priority, RequestID: w.id, Partition: n.Partition, Locality: locality})
		c := m.container(id)
		c.answer(c.Shape, w)
		m.markSpare(c, true)
		return true
	}
	return false
}

func (w *spareWish) countPlace(d *spareDemand, name string) {
	place, named := w.places[name]
	if place.Count--; place.Count > 0 {
		w.places[name] = place
	} else if named {
		delete(w.places, name)
		d.places--
	}
}

// askAgain is Scheduler.Requeue for an opportunistic container.
func (m *Manager) askAgain(c *container) {
	if at := c.app.attempt; c.wish != nil && at.id == c.ID.Attempt {
		w := at.spare.wish(c.wish.spareKey)
		w.granted, w.partition, w.strict = c.Size, c.wish.partition, c.wish.strict
		w.count++
		m.wantSpare(c.app)
	}
}

func (m *Manager) markSpare(c *container, opportunistic bool) {
	if c.opportunistic = opportunistic; opportunistic {
		c.node.spareUsed = c.node.spareUsed.Plus(c.Size)
	} else {
		c.node.spareUsed = c.node.spareUsed.Minus(c.Size)
	}
}

// spareRemoved is told of every container that goes, while opportunistic allocation is on.
func (m *Manager) spareRemoved(c *container) {
	if c.opportunistic {
		c.node.spareUsed = c.node.spareUsed.Minus(c.Size)
	}
	if len(m.spare.waiting) > 0 && !m.sched.Paused() {
		m.spare.freed = append(m.spare.freed, c.node)
	}
}

// adoptSpare counts the containers that a master's own node has granted.
func (m *Manager) adoptSpare(a *app, granted []scheduler.Container) error {
	for _, placed := range granted {
		if placed.ID.Attempt != a.attempt.id || placed.ID.Number() < firstDistributed {
			return refuse(Invalid, "%s is not among the ids that were lent to the node of %s", placed.ID, a.attempt.id)
		}
		if _, _, err := m.sched.CheckOpportunistic(a.attempt.id, scheduler.Request{Size: placed.Size, Count: 1}); err != nil {
			return err
		}
	}
	for _, placed := range granted {
		n := m.nodes[placed.Node]
		if m.container(placed.ID) != nil {
			continue
		}
		if n == nil || !n.state.scheduled() {
			why := fmt.Sprintf("Container released on a *lost* node. Node %s has left the cluster.", placed.Node)
			m.tellExit(a, exit{ContainerExit: model.ContainerExit{ID: placed.ID, Status: model.ExitAborted, Diagnostics: why}})
			continue
		}
		placed.Partition, placed.Locality = n.Partition, scheduler.OffSwitch
		c := m.addContainer(&placed, m.now)
		m.markSpare(c, true)
		m.countGrant(c)
		m.handOver(c)
	}
	return nil
}

// retype promotes or demotes a container, and returns why not in the words that Hadoop's clients match.
func (m *Manager) retype(c *container, promote bool) (refusal string) {
	switch {
	case c.AM || promote != c.opportunistic:
		return "INVALID_CONTAINER_UPDATE_TYPE"
	case !promote:
		m.sched.Release(c.ID)
		m.markSpare(c, true)
		c.Version++
		m.retyped(c)
	case m.sched.Promote(c.scheduled()) != nil:
		return "RESOURCE_OUTSIDE_ALLOWED_RANGE"
	}
	return ""
}

// promoted is called once the scheduler has found the room.
func (m *Manager) promoted(c *container, now *scheduler.Container) {
	m.markSpare(c, false)
	m.reshape(c, now)
	m.retyped(c)
}

func (m *Manager) retyped(c *container) {
	change := Resized{Grant: m.describe(c), Retyped: true}
	c.app.attempt.resized = append(c.app.attempt.resized, change)
	m.notifyMaster(c.app)
	if c.opportunistic || m.settings.AutoUpdateContainers {
		c.node.orders.Updates = append(c.node.orders.Updates, Update{Grant: change.Grant, LogContext: c.app.logContext})
		m.hurry(c.node)
	}
}
