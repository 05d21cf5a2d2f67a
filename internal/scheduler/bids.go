package scheduler

import (
	"slices"
	"time"
)

// bid is an ask's place in the line of one partition. An ask that may borrow has one in each partition that lends.
type bid struct {
	entry entry
	ask   *ask
	share *appShare
	lane  lane
	class *class

	// No node with such a stamp, or an earlier one, will do: by Locality, as far as the tags were at tagVersion.
	dry        [3]int64
	tagVersion int64

	parked   bool      // out of line until something that it waits for happens
	waitsFor []string  // hosts and racks
	wakeAt   time.Time // zero if it has no timer
	hold     *hold
}

type bidSet map[*bid]struct{}

// timer wakes a bid, or with hold set, ends its hold.
type timer struct {
	at   time.Time
	bid  *bid
	hold bool
}

func (t timer) before(o timer) bool {
	switch {
	case !t.at.Equal(o.at):
		return t.at.Before(o.at)
	case t.bid.ask != o.bid.ask:
		return t.bid.ask.serial < o.bid.ask.serial
	case t.bid != o.bid:
		return t.bid.share.pool.index < o.bid.share.pool.index
	}
	return !t.hold && o.hold
}

// offer puts an ask in line.
func (s *Scheduler) offer(k *ask) {
	if k.withheld {
		return
	}
	s.addBid(k, k.share, ownLane)
	for _, p := range s.pools[1:] {
		if p.lends() && s.mayBorrow(k) {
			s.addBid(k, s.shareOf(k.app, p), borrowLane)
		}
	}
	s.countLive(k, 1)
	if k.gang {
		s.newGangs = append(s.newGangs, k)
	}
}

func (s *Scheduler) addBid(k *ask, share *appShare, l lane) {
	b := &bid{ask: k, share: share, lane: l, class: s.classOf(share.pool, k.shape.size)}
	b.entry = entry{bid: b, heap: scramble(k.serial)}
	b.class.bids++
	k.bids = append(k.bids, b)
	s.line(b)
}

func (s *Scheduler) countLive(k *ask, sign int) {
	s.countUser(k.share.user, sign, 0)
	if k.key.kind == masterAsk {
		addTimes(&k.share.pool.promised, &k.shape.size, int64(sign))
	}
}

func (s *Scheduler) withdraw(k *ask) {
	if k.bids == nil {
		return
	}
	for _, b := range k.bids {
		s.dropHold(b)
		s.unlist(b)
		b.parked = true
		s.line(b)
		b.class.bids--
	}
	k.bids = nil
	s.countLive(k, -1)
}

// line puts a bid in its application's line, or takes it out if it is parked.
func (s *Scheduler) line(b *bid) {
	var d demand
	switch {
	case b.parked:
	case b.ask.gang && b.hold != nil:
		d.all = only(sharedClass) // its own class may be blocked, as nobody else sees the room on its nodes
	case b.ask.gang || b.hold != nil || b.lane != ownLane:
		d.all = only(b.class.bit)
	default:
		d = demand{only(b.class.bit), only(b.class.bit)}
	}
	key := b.ask.key
	b.share.lineIn(b.lane).put(&b.entry, rank{tier: int64(key.kind)<<33 + int64(key.priority), age: b.ask.turn, serial: key.id}, d)
	s.touch(b.share)
}

func (s *Scheduler) park(b *bid) {
	b.parked = true
	s.line(b)
}

func (s *Scheduler) waitForRoomAt(b *bid, name string) {
	if s.waiters[name] == nil {
		s.waiters[name] = bidSet{}
	}
	s.waiters[name][b] = struct{}{}
	b.waitsFor = append(b.waitsFor, name)
}

func (s *Scheduler) waitUntil(b *bid, at time.Time) {
	if at.After(s.now) && (b.wakeAt.IsZero() || at.Before(b.wakeAt)) {
		s.stopTimer(b)
		b.wakeAt = at
		s.timers.Set(timer{at: at, bid: b})
	}
}

func (s *Scheduler) stopTimer(b *bid) {
	if !b.wakeAt.IsZero() {
		s.timers.Delete(timer{at: b.wakeAt, bid: b})
		b.wakeAt = time.Time{}
	}
}

// unlist takes a parked bid off everything that could wake it.
func (s *Scheduler) unlist(b *bid) {
	if !b.parked {
		return
	}
	for _, name := range b.waitsFor {
		if delete(s.waiters[name], b); len(s.waiters[name]) == 0 {
			delete(s.waiters, name)
		}
	}
	b.waitsFor = b.waitsFor[:0]
	delete(s.restless, b)
	delete(b.share.pool.picky, b)
	s.stopTimer(b)
}

// wake puts a parked bid back in line. The order of waking has no effect, since ranks alone order a line.
func (s *Scheduler) wake(b *bid) {
	if b.parked {
		s.unlist(b)
		b.parked = false
		s.line(b)
	}
}

// rouse has an ask looked at afresh, because the nodes that suit it may have changed.
func (s *Scheduler) rouse(k *ask) {
	for _, b := range k.bids {
		b.dry = [3]int64{}
		s.wake(b)
		if b.hold != nil && (k.gang || slices.ContainsFunc(b.hold.nodes, func(n *node) bool { return !s.suits(k, n) })) {
			s.dropHold(b)
		}
	}
}

func (s *Scheduler) fireTimers() {
	for t, ok := s.timers.Min(); ok && !t.at.After(s.now); t, ok = s.timers.Min() {
		if t.hold {
			s.expireHold(t.bid)
		} else {
			s.wake(t.bid)
		}
	}
}

// absorbRoom lets back into line whatever the nodes that gained room could now take.
func (s *Scheduler) absorbRoom() {
	// A node that is let go of here is added to the list again.
	for i := 0; i < len(s.grown); i++ {
		n := s.grown[i]
		n.grown, s.grown[i] = false, nil
		switch {
		case n.removed || n.draining:
		case n.hold != nil:
			s.tendHold(n)
		default:
			s.openRoom(n)
		}
	}
	s.grown = s.grown[:0]
}

func (s *Scheduler) openRoom(n *node) {
	p := n.pool
	for bit := range p.blocked.bits() {
		if s.fits(&p.classes[bit].size, &n.free) {
			p.blocked.remove(bit)
		}
	}
	for b := range p.picky {
		if s.fits(&b.class.size, &n.free) {
			s.wake(b)
		}
	}
	if len(s.waiters) > 0 {
		for _, name := range n.names() {
			for b := range s.waiters[name] {
				s.wake(b)
			}
		}
	}
}
