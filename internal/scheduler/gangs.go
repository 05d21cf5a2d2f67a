package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// Above manyGangs, trying each waiting gang at every change costs too much. They are then all tried, so that one may
	// begin to hold nodes, only after lullStep for each. In between, those whose size fits on no node wait as other bids do.
	manyGangs = 64
	lullStep  = 2 * time.Millisecond
	maxLull   = 30 * time.Second
)

// lull is the time between two tries of all gangs.
type lull struct {
	until   time.Time
	blocked map[*class]*pool // by gangs
}

// endLull lets every gang be tried, if that is due.
func (s *Scheduler) endLull() {
	if !due(s.lull.until, s.now) {
		return
	}
	for c, p := range s.lull.blocked {
		p.blocked.remove(c.bit)
	}
	s.lull = lull{}
}

// beginLull returns when the gangs must be looked at again, or zero.
func (s *Scheduler) beginLull() time.Time {
	if waiting := len(s.restless); s.lull.until.IsZero() && waiting > manyGangs {
		s.lull = lull{s.now.Add(min(lullStep*time.Duration(waiting), maxLull)), map[*class]*pool{}}
	}
	if len(s.lull.blocked) == 0 {
		return time.Time{}
	}
	return s.lull.until
}

// blockInLull reports whether a gang can stay in line, as its size is now known to fit on no node.
func (s *Scheduler) blockInLull(b *bid) bool {
	if s.lull.until.IsZero() || b.hold != nil || b.class.bit == sharedClass {
		return false
	}
	if _, code := s.choose(b); code != NoNodeFits {
		return false
	}
	s.lull.blocked[b.class] = b.share.pool
	b.share.pool.blocked.add(b.class.bit)
	return true
}

// timeGangs notes when the gangs that have just got in line may begin to hold nodes.
func (s *Scheduler) timeGangs() {
	for _, k := range s.newGangs {
		if k.gang && k.count > 0 {
			k.holdAfter = cmp.Or(k.holdAfter, s.now.Add(s.conf.Holds.GangAfter))
		}
	}
	s.newGangs = nil
}

// tryGang grants all of a gang's containers, or none. A gang that waits has no containers of its own,
// and only one gang in a partition holds nodes, so no two can wait for each other.
func (s *Scheduler) tryGang(b *bid) {
	k := b.ask
	if s.blockInLull(b) {
		return
	}
	if s.limitOnAll(b) != (refusal{}) {
		s.dropHold(b)
		s.parkRestless(b)
		return
	}
	spots, code := s.planGang(b)
	if code == "" {
		s.grantGang(b, spots)
		return
	}
	if spots := s.planAfterRecall(b); spots != nil {
		s.recall(b, spots)
		s.grantGang(b, spots)
		return
	}
	if code == LocalityWait {
		s.wait(b, code)
	}
	s.parkRestless(b)
	s.waitUntil(b, k.holdAfter)
	if code != LocalityWait && !k.holdAfter.After(s.now) {
		s.holdForGang(b)
	}
}

// planGang finds a node for each of a gang's containers, by taking the room and then giving it back.
func (s *Scheduler) planGang(b *bid) (spots []spot, code Code) {
	k, p := b.ask, b.share.pool
	if all, free := k.together(), p.free(); !s.fits(&all, &free) {
		return nil, ClusterFull
	}
	// The trial runs on copies, so that what it learns about nodes that it filled itself is forgotten.
	trialAsk, trialShare, trialClass := k.trial(), appShare{pool: p, cursor: b.share.cursor}, *b.class
	trial := &bid{ask: trialAsk, share: &trialShare, class: &trialClass}
	if b.hold != nil {
		trialClass.dry = 0
		s.showHeld(b.hold, nil)
		defer s.showHeld(b.hold, b.hold)
	}
	return s.planPart(trial, k.atOnce(), k.quorum > 0, func() ([]spot, Code) { return s.planOthers(&trialShare, k.others) })
}

// planPart plans some containers of one ask, and then the rest while their room is taken. If it is hasty it does not
// wait for named hosts.
func (s *Scheduler) planPart(trial *bid, count int64, hasty bool, rest func() ([]spot, Code)) (spots []spot, _ Code) {
	k := trial.ask
	defer func(entries int) { k.app.entries = entries }(k.app.entries)
	var taken []spot
	defer func() {
		for _, at := range taken {
			s.occupy(at.node, k.app, k.shape, -1)
		}
	}()
	for range count {
		at, code := s.choose(trial)
		if code != "" && (code != LocalityWait || !hasty) {
			return nil, code
		}
		taken = append(taken, at)
		s.occupy(at.node, k.app, k.shape, 1)
		s.advance(trial, at)
		k.count--
	}
	more, code := rest()
	return append(slices.Clip(taken), more...), code
}

// trial returns a copy of an ask whose counts can be changed.
func (k *ask) trial() *ask {
	c := &ask{app: &app{}, key: k.key, shape: k.shape, count: k.count, strict: k.strict, constraint: k.constraint,
		missedSince: k.missedSince}
	for _, p := range slices.Concat(k.hosts.places, k.racks.places) {
		c.setPlace(p.name, p.count, p.strict)
	}
	spent := maps.Clone(k.places)
	maps.Copy(spent, c.places)
	c.places, c.app = spent, k.app
	return c
}

func (s *Scheduler) showHeld(h, as *hold) {
	for _, n := range h.nodes {
		n.hold = as
		n.pool.room.update(n)
	}
}

// holdForGang holds nodes that will be enough for a gang once their containers end.
func (s *Scheduler) holdForGang(b *bid) {
	k, p := b.ask, b.share.pool
	if p.ganged || b.lane != ownLane || s.conf.Holds.Fraction == 0 {
		return
	}
	var nodes []*node
	needed := k.headcount()
	for _, n := range p.room.nodes {
		if n == nil || !n.open() || !s.worthHolding(b, n) {
			continue
		}
		nodes = append(nodes, n)
		if needed -= s.howMany(b, n); needed <= 0 {
			s.takeHold(b, nodes)
			return
		}
	}
	k.holdAfter = s.now.Add(max(s.conf.Holds.GangAfter, time.Second)) // the search is too slow to repeat at every change
	s.waitUntil(b, k.holdAfter)
}

// howMany says how many of a gang's containers a node could take in time.
func (s *Scheduler) howMany(b *bid, n *node) int64 {
	return min(s.mostOn(b.ask, n), s.slotsIn(s.roomInTime(n), &b.class.size))
}

// mostOn says how many of a gang's containers a node may take, room apart. With a constraint it counts on one.
func (s *Scheduler) mostOn(k *ask, n *node) int64 {
	if k.constraint != nil {
		return 1
	}
	if host := cmp.Or(k.places[n.address], k.places[n.name()]); host != nil && k.strict {
		return host.count
	}
	return k.headcount()
}
