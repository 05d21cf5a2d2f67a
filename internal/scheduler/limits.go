package scheduler

// refusal names the limit that stops a bid: that of a queue, or of its user. The zero value is none.
type refusal struct {
	queue  *queueShare
	user   *userShare
	behind bool // the queue has room, which is kept for a larger container
}

// limitOn checks a bid's next n containers against its queues and its user. A borrower has no limits.
func (s *Scheduler) limitOn(b *bid, n int64) refusal {
	if b.lane == borrowLane {
		return refusal{}
	}
	u, size := b.share.user, &b.class.size
	if n > 1 {
		size = new(size.Times(n))
	}
	if q := s.refusingQueue(u.leaf, size); q != nil {
		return refusal{queue: q}
	}
	if n == 1 && !s.userAdmits(u, &u.Used) || n > 1 && !s.gangAdmitted(u, b.class.size.Times(n-1)) {
		return refusal{user: u}
	}
	for q := u.leaf; q != nil; q = q.parent {
		if s.behindLarger(q, b) {
			return refusal{queue: q, behind: true}
		}
	}
	return refusal{}
}

// passLimits reports whether the limits allow a bid one container. If not, it closes the line that the limit guards.
func (s *Scheduler) passLimits(b *bid) bool {
	limit := s.limitOn(b, 1)
	if limit == (refusal{}) {
		return true
	}
	s.dropHold(b)
	switch {
	case limit.user != nil:
		s.closeUser(limit.user)
	case b.class.bit == sharedClass:
		s.parkRestless(b)
	default:
		q := limit.queue
		q.own.closed.add(b.class.bit)
		if q.stalled = q.stalled || limit.behind; q.parent != nil {
			s.standInParent(q)
			s.rerankQueues(q.parent)
		}
	}
	return false
}

// behindLarger reports whether a bid must leave the room below a queue's maximum to a larger one that is ahead of it
// and does not fit yet. Otherwise small containers would take each bit of room as it came free.
func (s *Scheduler) behindLarger(q *queueShare, b *bid) bool {
	line := &q.own
	if !q.bounded || b.parked || b.hold != nil || b.class.bit == sharedClass || s.queueAdmits(q, &s.largest) {
		return false
	}
	if line.members == nil {
		return false
	}
	var larger classSet
	inTime := q.maximum.Minus(q.amUsed).Min(s.largest)
	for bit := range line.members.sub.all.bits() {
		if bit == sharedClass {
			continue
		}
		if size := &q.pool.classes[bit].size; !s.queueAdmits(q, size) && s.fits(size, &inTime) {
			larger.add(bit)
		}
	}
	if larger.empty() {
		return false
	}
	ahead := line.firstMember(demand{all: larger.or(only(b.class.bit))})
	if ahead == nil || !larger.has(ahead.class.bit) {
		return false
	}
	k, u := ahead.ask, ahead.share.user
	return !k.strict && k.constraint == nil && s.userAdmits(u, &u.Used)
}
