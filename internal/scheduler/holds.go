package scheduler

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/model"
)

// hold keeps nodes from everyone else until a bid fits on them. Only a gang holds more than one.
type hold struct {
	bid      *bid
	nodes    []*node
	progress time.Time // when a container on them last ended
	checkAt  time.Time // of its timer
}

func (s *Scheduler) mayHold(p *pool) bool {
	return float64(p.singles) < math.Ceil(s.conf.Holds.Fraction*float64(p.nodeCount)-slack)
}

// roomInTime is the room that a node will have once its containers end. Masters outlast the wait, so they do not count.
func (s *Scheduler) roomInTime(n *node) model.Resources {
	room := n.capacity
	if n.masters == 0 {
		return room
	}
	for c := range s.containers.on(n) {
		if c.shape.master {
			addTimes(&room, &c.shape.size, -1)
		}
	}
	return room
}

func (s *Scheduler) worthHolding(b *bid, n *node) bool {
	if b.ask.holdAfter.After(s.now) || !s.fits(&b.class.size, &n.capacity) || !s.suits(b.ask, n) {
		return false
	}
	room := s.roomInTime(n)
	if c := b.ask.resizes; c != nil && !c.shape.master {
		room = room.Minus(c.shape.size)
	}
	return s.fits(&b.class.size, &room)
}

// holdAhead is called before a bid takes room on a node. If a bid that is ahead in line fits nowhere, it holds the node
// for that one instead. It reports whether the lines have changed, so that the first bid must be sought again.
func (s *Scheduler) holdAhead(b *bid, n *node) bool {
	p := b.share.pool
	line := &p.root.own
	want := demand{all: p.blocked.not(), unheld: p.blocked.and(line.offer().unheld)}
	for !want.unheld.empty() && s.mayHold(p) {
		ahead := line.first(want)
		switch {
		case ahead == nil || !p.blocked.has(ahead.class.bit):
			return false
		case !s.passLimits(ahead):
			return true
		case s.worthHolding(ahead, n):
			s.takeHold(ahead, []*node{n})
			return true
		}
		want.unheld.remove(ahead.class.bit)
	}
	return false
}

// holdNamedNode holds one of the few nodes that a bid can use, if smaller containers could take the room left on it.
func (s *Scheduler) holdNamedNode(b *bid) {
	k, p := b.ask, b.share.pool
	if b.hold != nil || b.lane != ownLane || !s.mayHold(p) {
		return
	}
	for _, name := range b.waitsFor {
		nodes := s.nodesAt(name)
		for _, n := range nodes[:min(len(nodes), smallRack)] {
			if n.pool == p && n.open() && s.fits(&s.step, &n.free) && s.worthHolding(b, n) {
				s.takeHold(b, []*node{n})
				return
			}
		}
	}
	s.waitUntil(b, k.holdAfter)
}

func (s *Scheduler) takeHold(b *bid, nodes []*node) {
	p := b.share.pool
	b.hold = &hold{bid: b, nodes: nodes, progress: s.now, checkAt: s.now.Add(s.conf.Holds.Patience)}
	s.timers.Set(timer{at: b.hold.checkAt, bid: b, hold: true})
	p.holds[b.hold] = struct{}{}
	if b.ask.gang {
		p.ganged = true
	} else {
		p.singles++
	}
	for _, n := range nodes {
		n.hold = b.hold
		p.room.update(n)
	}
	s.line(b)
}

func (s *Scheduler) dropHold(b *bid) {
	h, p := b.hold, b.share.pool
	if h == nil {
		return
	}
	b.hold = nil
	s.moves++
	s.timers.Delete(timer{at: h.checkAt, bid: b, hold: true})
	delete(p.holds, h)
	if b.ask.gang {
		p.ganged = false
	} else {
		p.singles--
	}
	for _, n := range h.nodes {
		n.hold = nil
		s.gainedRoom(n)
	}
	s.line(b)
}

func (s *Scheduler) dropHolds(p *pool) {
	byAge := func(a, b *hold) int { return cmp.Compare(a.bid.ask.serial, b.bid.ask.serial) }
	for _, h := range slices.SortedFunc(maps.Keys(p.holds), byAge) {
		s.dropHold(h.bid)
	}
}

// tendHold is called when a held node has gained room. If that is enough, the hold ends with a grant.
// A gang is tried again at every change in any case.
func (s *Scheduler) tendHold(n *node) {
	b := n.hold.bid
	n.hold.progress = s.now
	if b.ask.gang {
		return
	}
	if b.ask.loans > 0 && s.fitsAfterRecall(n.hold) && s.mayUseHeld(b, n) {
		s.recall(b, []spot{{node: n}})
	}
	if !s.fits(&b.class.size, &n.free) {
		return
	}
	allowed := s.mayUseHeld(b, n)
	if s.dropHold(b); allowed {
		s.grant(b, spot{n, b.ask.localityOf(n)})
	}
}

func (s *Scheduler) mayUseHeld(b *bid, n *node) bool {
	return s.suits(b.ask, n) && s.limitOn(b, 1) == refusal{}
}

// expireHold ends a hold on whose nodes nothing has ended for too long. Those behind it get the room before it
// holds again, which a gang does only after as long a pause.
func (s *Scheduler) expireHold(b *bid) {
	h, patience := b.hold, s.conf.Holds.Patience
	if end := h.progress.Add(patience); end.After(s.now) {
		s.timers.Delete(timer{at: h.checkAt, bid: b, hold: true})
		h.checkAt = end
		s.timers.Set(timer{at: end, bid: b, hold: true})
		return
	}
	s.dropHold(b)
	if b.ask.holdAfter = s.now.Add(time.Second); b.ask.gang {
		b.ask.holdAfter = s.now.Add(patience)
	}
}
