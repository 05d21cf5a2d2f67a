package scheduler

import (
	"cmp"
	"time"

	"github.com/clew-project/clew/internal/model"
)

// Schedule grants all that can be granted now, and runs a round of preemption if one is due.
func (s *Scheduler) Schedule(now time.Time) Decisions {
	s.containers.recycle()
	out := &s.out
	*out = Decisions{Grants: out.Grants[:0], Resized: append(out.Resized[:0], s.shrunk...)}
	s.shrunk = s.shrunk[:0]
	if s.paused {
		return *out
	}
	if s.changed || !s.next.IsZero() && !now.Before(s.next) {
		s.now = now
		s.next = s.decide()
		s.changed = false
	}
	out.Next = s.next
	return *out
}

// decide returns when there will next be something to do.
func (s *Scheduler) decide() time.Time {
	commanded, moves := s.changed, s.moves
	s.fireTimers()
	s.endLull()
	s.removeIdleQueues()
	if s.ledger.on {
		s.followPastUsage()
	}
	if due(s.sweepAt, s.now) {
		s.sweepAt = time.Time{}
		s.sweep()
	}
	s.grantAll()
	if s.preemptIfDue() {
		s.grantAll()
	}
	reclaimAt := s.reclaim()
	var backfillAt time.Time
	if len(s.backfill.timed) > 0 {
		backfillAt = s.backfillIfDue(commanded || s.moves > moves)
	}
	if s.ledger.on {
		s.meterUse()
	}
	if len(s.gated) == 0 {
		s.sweepAt = time.Time{}
	} else if s.sweepAt.IsZero() && (commanded || len(s.out.Grants)+len(s.out.Killed) > 0) {
		s.sweepAt = s.now.Add(sweepInterval)
	}
	next := earlier(s.idleAt, earlier(reclaimAt, backfillAt))
	next = earlier(next, s.beginLull())
	if t, ok := s.timers.Min(); ok {
		next = earlier(next, t.at)
	}
	return earlier(earlier(next, s.sweepAt), s.preemption.at)
}

func due(at, now time.Time) bool { return !at.IsZero() && !at.After(now) }

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// grantAll serves the lines until nothing more can be granted. A grant can itself unblock others, by meeting a
// constraint or raising a user limit, and so can the end of a hold; it goes round again after either.
func (s *Scheduler) grantAll() {
	for again := true; again; {
		before := s.moves
		s.settle()
		s.admit()
		s.timeGangs()
		for b := range s.restless {
			s.wake(b)
		}
		for _, p := range s.pools {
			s.serve(p, ownLane)
		}
		for _, p := range s.pools[1:] {
			s.serve(p, borrowLane)
		}
		again = s.moves > before || len(s.review) > 0
	}
}

// serve tries the first bid of a line until none is left. Each try grants, or takes something out of line.
func (s *Scheduler) serve(p *pool, l lane) {
	for {
		if len(s.grown) > 0 {
			s.refresh()
			s.absorbRoom()
		}
		s.settle()
		b := p.root.lineIn(l).first(demand{all: p.blocked.not()})
		if b == nil {
			return
		}
		switch {
		case !s.passLimits(b):
		case b.ask.gang:
			s.tryGang(b)
		default:
			s.try(b)
		}
	}
}

func (s *Scheduler) parkRestless(b *bid) {
	s.park(b)
	s.restless[b] = struct{}{}
}

func (s *Scheduler) try(b *bid) {
	at, code := s.choose(b)
	switch {
	case code != "":
		s.wait(b, code)
	case !s.holdAhead(b, at.node):
		s.grant(b, at)
	}
}

// wait takes a bid that no node suits out of line, until something happens that could change that.
func (s *Scheduler) wait(b *bid, code Code) {
	k, p := b.ask, b.share.pool
	if code == NoNodeFits && b.class.bit != sharedClass {
		p.blocked.add(b.class.bit)
		return
	}
	s.park(b)
	if k.constraint != nil {
		s.restless[b] = struct{}{}
	}
	switch code {
	case LocalityWait:
		k.missedSince = cmp.Or(k.missedSince, s.now)
		s.waitUntil(b, s.allowedFrom(k, RackLocal))
		s.waitUntil(b, s.allowedFrom(k, OffSwitch))
		s.waitForPlaces(b, !s.allowedFrom(k, RackLocal).After(s.now))
	case StrictLocality:
		s.waitForPlaces(b, true)
		s.holdNamedNode(b)
	default:
		p.picky[b] = struct{}{}
	}
}

func (s *Scheduler) waitForPlaces(b *bid, racksToo bool) {
	k := b.ask
	if k.resizes != nil {
		s.waitForRoomAt(b, k.resizes.node.address)
	}
	for _, host := range k.hosts.places {
		s.waitForRoomAt(b, host.name)
	}
	for _, rack := range k.racks.places {
		if racksToo && !rack.strict {
			s.waitForRoomAt(b, rack.name)
		}
	}
}

// grant gives a bid one container, on a node that has room for it.
func (s *Scheduler) grant(b *bid, at spot) {
	k, n := b.ask, at.node
	a := k.app
	s.moves++
	if k.resizes != nil {
		s.finishResize(k.resizes)
		return
	}
	a.granted++
	a.byLocality[at.level]++
	c := s.start(model.NewContainerID(a.attemptID(), s.epoch, a.granted), container{
		share: b.share, node: n, shape: k.shape, locality: at.level, borrowed: b.lane == borrowLane,
	})
	s.advance(b, at)
	n.pool.cursor = n.slot + 1
	s.out.Grants = append(s.out.Grants, c.public())
	if at.level == NodeLocal {
		k.missedSince = time.Time{}
	}
	for _, other := range k.bids {
		s.dropHold(other)
		s.wake(other)
	}
	s.setCount(k, k.count-1)
	k.forgetIfSpent()
}

// advance counts a container against its ask's hosts and racks, and has the next search start after its node.
func (s *Scheduler) advance(b *bid, at spot) {
	k := b.ask
	b.share.cursor = int32(at.node.slot + 1)
	switch before := len(k.hosts.places); at.level {
	case NodeLocal:
		if k.countPlaces(at.node, at.level, -1); len(k.hosts.places) == before {
			k.hosts.cursor++
		}
	case RackLocal:
		k.countPlaces(at.node, at.level, -1)
		k.racks.cursor++
	}
}
