package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/model"
)

const (
	// A pass waits after the last for this long for each hold and each application with a time limit, up to a second.
	backfillStep = 100 * time.Microsecond
	// maxBackfillTries bounds the nodes that one pass looks at.
	maxBackfillTries = 200_000
)

// Backfill lets containers that end in time use the room on held nodes.
type Backfill struct {
	Tagged    bool // applications with a TimeTag take part
	Lifetimes bool // so do those that have only a lifetime
	// Recall preempts such containers when the held room is needed sooner than the time limits said.
	Recall bool
}

type backfillState struct {
	timed   map[*app]struct{} // those that take part
	loans   map[*container]loan
	wanted  bool      // something has changed since the last pass
	allowed time.Time // when the next may run
}

// loan is a container's right to room that is held for an ask.
type loan struct {
	ask   *ask
	until time.Time
}

// opening is a held node, with the time by which it is needed.
type opening struct {
	node  *node
	hold  *hold
	until time.Time
}

// Times are the moments in an application's life that the caller keeps. Each is zero until it is known.
type Times struct {
	Launched time.Time // its first master was granted
	Began    time.Time // its first other container was, from when its time limit counts
	Deadline time.Time // its lifetime runs out
}

// SetTimes replaces an application's times. The caller ends it when its limit or its lifetime runs out.
func (s *Scheduler) SetTimes(id model.AppID, times Times) {
	a := s.apps[id]
	if a == nil {
		return
	}
	if len(s.backfill.loans) > 0 {
		for c := range s.containers.of(a) {
			if c.lent {
				s.gainedRoom(c.node) // it may now outstay its loan
			}
		}
	}
	a.times = times
	s.enrol(a)
	s.changed = s.changed || len(s.backfill.timed) > 0 && !a.latestEnd(s.now).IsZero()
}

// enrol keeps the list of the applications that may be backfilled.
func (s *Scheduler) enrol(a *app) {
	if conf := s.conf.Backfill; !a.noLoans && (conf.Tagged && a.timeLimit > 0 || conf.Lifetimes && !a.times.Deadline.IsZero()) {
		s.backfill.timed[a] = struct{}{}
	} else {
		delete(s.backfill.timed, a)
	}
}

// latestEnd is when an application will be gone, if it begins now at the latest. Zero is never.
func (a *app) latestEnd(now time.Time) time.Time {
	if a.timeLimit == 0 {
		return a.times.Deadline
	}
	return earlier(a.times.Deadline, cmp.Or(a.times.Began, now).Add(a.timeLimit))
}

// mayOutstay reports whether a lent container could still run at a time. A master's time does not count until its work begins.
func (c *container) mayOutstay(until time.Time) bool {
	a := c.share.app
	if a.timeLimit > 0 && a.times.Began.IsZero() {
		return c.shape.master
	}
	return a.latestEnd(a.times.Began).After(until)
}

// backfillIfDue returns when it wants another turn, or zero.
func (s *Scheduler) backfillIfDue(changed bool) time.Time {
	state, holds := &s.backfill, 0
	for _, p := range s.pools {
		holds += len(p.holds)
	}
	state.wanted = (state.wanted || changed) && holds > 0
	if !state.wanted {
		return time.Time{}
	}
	if state.allowed.After(s.now) {
		return state.allowed
	}
	state.wanted, state.allowed = false, s.now.Add(min(backfillStep*time.Duration(holds+len(state.timed)), time.Second))
	for _, p := range s.pools {
		if openings := s.openings(p); len(openings) > 0 {
			pass := backfillPass{s: s, pool: p, openings: openings, hopeless: map[*class]time.Time{}}
			pass.run()
			s.grantAll()
		}
	}
	return time.Time{}
}

// openings lists the held nodes that have room and are known not to be needed yet, those needed last first.
func (s *Scheduler) openings(p *pool) (openings []opening) {
	roomy := func(n *node) bool { return !n.draining && s.fits(&s.step, &n.free) }
	for h := range p.holds {
		if !slices.ContainsFunc(h.nodes, roomy) {
			continue
		}
		until := s.neededAt(h)
		for _, n := range h.nodes {
			if until.After(s.now) && roomy(n) {
				openings = append(openings, opening{n, h, until})
			}
		}
	}
	slices.SortFunc(openings, func(a, b opening) int { return cmp.Or(b.until.Compare(a.until), cmp.Compare(a.node.slot, b.node.slot)) })
	return openings
}

// neededAt is when the time limits of the containers on a hold's nodes will have made room for it. It is zero if they never will.
func (s *Scheduler) neededAt(h *hold) time.Time {
	type release struct {
		at   time.Time
		node int
		size *model.Resources
	}
	var endings []release
	b, rooms := h.bid, make([]model.Resources, len(h.nodes))
	for i, n := range h.nodes {
		rooms[i] = n.free
		for c := range s.containers.on(n) {
			if c.lent && s.backfill.loans[c].ask == b.ask {
				addTimes(&rooms[i], &c.shape.size, 1)
			} else if at := c.share.app.latestEnd(s.now); !at.IsZero() {
				endings = append(endings, release{at, i, &c.shape.size})
			}
		}
	}
	slots := func(i int) int64 { return min(s.slotsIn(rooms[i], &b.class.size), s.mostOn(b.ask, h.nodes[i])) }
	missing := b.ask.headcount()
	for i := range rooms {
		missing -= slots(i)
	}
	if missing <= 0 {
		return s.now
	}
	slices.SortFunc(endings, func(x, y release) int { return x.at.Compare(y.at) })
	for _, e := range endings {
		missing += slots(e.node)
		addTimes(&rooms[e.node], e.size, 1)
		if missing -= slots(e.node); missing <= 0 {
			return e.at
		}
	}
	return time.Time{}
}

// backfillPass offers the openings of a partition to the applications with a time limit, by priority and then by age.
type backfillPass struct {
	s        *Scheduler
	pool     *pool
	openings []opening
	hopeless map[*class]time.Time // no opening has room for that size until that time
	tries    int
}

func (f *backfillPass) run() {
	s, p := f.s, f.pool
	var apps []*app
	for a := range s.backfill.timed {
		if a.stage == active && a.pendingIn(p) && !a.latestEnd(s.now).After(f.openings[0].until) {
			apps = append(apps, a)
		}
	}
	slices.SortFunc(apps, byPriority)
	for _, a := range apps {
		for _, k := range a.sortedAsks() {
			if k.bids != nil && k.share.pool == p && k.resizes == nil && f.tries < maxBackfillTries {
				f.serve(k.bids[0], a.latestEnd(s.now))
			}
		}
	}
}

func (a *app) pendingIn(p *pool) bool {
	return p.index < len(a.shares) && a.shares[p.index] != nil && a.shares[p.index].PendingContainers > 0
}

// usable returns the openings that last long enough for a bid, and have room for one of its containers.
func (f *backfillPass) usable(b *bid, end time.Time) (usable []opening) {
	if since, known := f.hopeless[b.class]; known && !end.Before(since) {
		return nil
	}
	for _, o := range f.openings {
		if o.until.Before(end) {
			break
		}
		f.tries++
		if f.s.fits(&b.class.size, &o.node.free) && o.node.hold == o.hold {
			usable = append(usable, o)
		}
	}
	if len(usable) == 0 {
		f.hopeless[b.class] = end
	}
	return slices.DeleteFunc(usable, func(o opening) bool { return o.hold.bid.ask.app == b.ask.app })
}

func (f *backfillPass) serve(b *bid, end time.Time) {
	s, k := f.s, b.ask
	if s.settle(); s.limitOnAll(b) != (refusal{}) {
		return
	}
	usable := f.usable(b, end)
	if k.gang {
		f.serveGang(b, usable)
		return
	}
	for _, o := range slices.Backward(usable) { // the shortest opening that will do leaves the longer ones to others
		at := spot{o.node, k.localityOf(o.node)}
		for k.count > 0 && s.fits(&b.class.size, &o.node.free) && s.suits(k, o.node) && !s.allowedFrom(k, at.level).After(s.now) {
			if s.settle(); s.limitOn(b, 1) != (refusal{}) {
				return
			}
			if !f.spares(b, o.hold) {
				break
			}
			s.grant(b, at)
			s.lend(s.containers.newestOf(k.app), o)
			at.level = k.localityOf(o.node)
		}
	}
}

// spares reports whether a holder would still be within its limits, which it may share with the bid.
func (f *backfillPass) spares(b *bid, h *hold) bool {
	s, all := f.s, b.ask.together()
	s.charge(b.share, &all, 1, 0)
	defer s.charge(b.share, &all, -1, 0)
	limit := s.limitOnAll(h.bid)
	return limit == refusal{} || limit.behind
}

func (f *backfillPass) serveGang(b *bid, usable []opening) {
	s, spared, byNode := f.s, map[*hold]bool{}, map[*node]opening{}
	if b.hold != nil {
		return
	}
	for _, o := range usable {
		if _, known := spared[o.hold]; !known {
			spared[o.hold] = f.spares(b, o.hold)
		}
		if spared[o.hold] {
			byNode[o.node] = o
		}
	}
	if len(byNode) == 0 {
		return
	}
	for n := range byNode {
		n.hold = nil
		f.pool.room.update(n)
	}
	spots, code := s.planGang(&bid{ask: b.ask, share: b.share, class: &class{size: b.class.size}})
	f.tries += len(spots)
	for n, o := range byNode {
		n.hold = o.hold
		f.pool.room.update(n)
	}
	if code != "" {
		return
	}
	s.grantGang(b, spots)
	left := len(spots)
	for granted := range s.containers.of(b.ask.app) {
		if o, held := byNode[granted.node]; held {
			s.lend(granted, o)
		}
		if left--; left == 0 {
			break
		}
	}
}

func (s *Scheduler) lend(c *container, o opening) {
	k := o.hold.bid.ask
	c.lent, s.backfill.loans[c] = true, loan{k, o.until}
	k.loans++
	i := len(s.out.Grants) - 1
	for s.out.Grants[i].ID != c.id() {
		i--
	}
	s.out.Grants[i].Backfilled = true
}

func (s *Scheduler) endLoan(c *container) {
	s.backfill.loans[c].ask.loans--
	delete(s.backfill.loans, c)
}

// recallable lists the containers that must give way to a hold, in the order in which they go.
func (s *Scheduler) recallable(h *hold) (containers []*container) {
	if h == nil || h.bid.ask.loans == 0 {
		return nil
	}
	for _, n := range h.nodes {
		for c := range s.containers.on(n) {
			if l := s.backfill.loans[c]; c.lent && l.ask == h.bid.ask && (s.conf.Backfill.Recall || c.mayOutstay(l.until)) {
				containers = append(containers, c)
			}
		}
	}
	slices.SortFunc(containers, firstToGo)
	return containers
}

// fitsAfterRecall reports whether only containers that must give way keep a single request off the node that it holds.
func (s *Scheduler) fitsAfterRecall(h *hold) bool {
	lent, room := s.recallable(h), h.nodes[0].free
	for _, c := range lent {
		addTimes(&room, &c.shape.size, 1)
	}
	return len(lent) > 0 && s.fits(&h.bid.class.size, &room)
}

// planAfterRecall plans a gang as though the containers that must give way had gone. It returns nil if that is no help.
func (s *Scheduler) planAfterRecall(b *bid) []spot {
	lent := s.recallable(b.hold)
	if len(lent) == 0 {
		return nil
	}
	pretend := func(sign int64) {
		for _, c := range lent {
			addTimes(&c.node.free, &c.shape.size, sign)
			addTimes(&c.node.pool.root.Used, &c.shape.size, -sign)
		}
	}
	pretend(1)
	spots, code := s.planGang(b)
	pretend(-1)
	if code != "" {
		return nil
	}
	return spots
}

// recall ends lent containers until the spots have room.
func (s *Scheduler) recall(b *bid, spots []spot) {
	needs := map[*node]model.Resources{}
	for _, p := range append([]part{{b.ask, b.ask.atOnce()}}, b.ask.others...) {
		for _, at := range spots[:p.count] {
			needs[at.node] = needs[at.node].Plus(p.ask.shape.size)
		}
		spots = spots[p.count:]
	}
	for _, c := range s.recallable(b.hold) {
		if need := needs[c.node]; !s.fits(&need, &c.node.free) {
			s.out.Killed = append(s.out.Killed, Victim{Container: c.public(), KillAt: s.now, Recalled: true,
				Queue: c.share.app.queue.path, ForApp: b.ask.app.id, ForQueue: b.ask.app.queue.path})
			s.release(c)
		}
	}
}

// backfillWindow is the longest time limit with which a bid could have a held node now.
func (s *Scheduler) backfillWindow(b *bid) time.Duration {
	if len(s.backfill.timed) == 0 || !s.conf.Backfill.Tagged || b.ask.gang || b.ask.app.noLoans {
		return 0
	}
	for _, o := range s.openings(b.share.pool) {
		if o.hold.bid.ask.app != b.ask.app && s.fits(&b.class.size, &o.node.free) && s.suits(b.ask, o.node) {
			return o.until.Sub(s.now).Truncate(time.Second)
		}
	}
	return 0
}

func (x *audit) backfill(settled bool) {
	s, loans := x.s, map[*ask]int{}
	for _, c := range slices.SortedFunc(maps.Keys(s.backfill.loans), byContainerID) {
		x.expect(c.lent && s.container(c.id()) == c, "%s has a loan, and has ended", c.id())
		loans[s.backfill.loans[c].ask]++
	}
	for k, count := range loans {
		x.expect(k.loans == count, "an ask of %s has lent to %d containers, and counts %d", k.app.id, count, k.loans)
	}
	for a := range s.backfill.timed {
		x.expect(s.apps[a.id] == a, "%s has a time limit, and has ended", a.id)
	}
	for _, p := range s.pools {
		for h := range p.holds {
			x.expect(!settled || !s.delayedByBackfill(h), "backfill delays %s", h.bid.ask.app.id)
		}
	}
}

func (s *Scheduler) delayedByBackfill(h *hold) bool {
	if h.bid.ask.gang {
		return s.limitOnAll(h.bid) == refusal{} && s.planAfterRecall(h.bid) != nil
	}
	return s.fitsAfterRecall(h) && s.mayUseHeld(h.bid, h.nodes[0])
}
