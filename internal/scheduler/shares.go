package scheduler

import (
	"time"

	"github.com/clew-project/clew/internal/model"
)

// lane separates a partition's own demand from that which would only borrow it. Own demand is served first.
type lane int

const (
	ownLane lane = iota
	borrowLane
)

// share is the stake of an application, a user or a queue in one partition.
type share struct {
	Usage
	borrowed *line // nil in the default partition
	own      line
}

func (sh *share) lineIn(l lane) *line {
	if l == ownLane {
		return &sh.own
	}
	return sh.borrowed
}

// lanes is how many lanes a share can have demand in. Nobody borrows the default partition.
func (sh *share) lanes() lane {
	if sh.borrowed == nil {
		return 1
	}
	return 2
}

// change says what has happened to an application's share since the lines were last settled.
type change uint8

const (
	useRose change = 1 << iota
	useFell
	otherChange
)

type appShare struct {
	app    *app
	user   *userShare
	pool   *pool
	cursor int32 // the slot after its last grant, so that its containers go round the nodes; -1 before the first
	stale  change
	share

	shortSince time.Time // below its fair share
}

type userShare struct {
	// What a release touches comes first, to share cache lines.
	leaf   *queueShare
	capped bool // out of line for being over the leaf's userCap, which only its own releases can mend
	asking int  // its asks that have bids; a user with any is active
	share

	member     *member
	waiting    int   // its masters that wait for the AM share
	dominant   int64 // its dominant share of the partition, in units of 1/dominantScale
	weight     float64
	past       pastShare
	amUsed     model.Resources
	smallestAM model.Resources // no larger than any of its waiting masters
}

type queueShare struct {
	queue   *queue
	parent  *queueShare
	pool    *pool
	eased   bool // its use has fallen, so closed sizes may fit again
	stalled bool // some sizes are closed only for being behind a larger one, which any change may end
	share

	// Limits, which refresh works out.
	accessible          bool
	fifo                bool // use does not move its applications' ranks
	bounded             bool // its maximum is below what the queue above it has
	guaranteed, maximum model.Resources
	exact               [model.MaxResourceTypes]float64 // guaranteed, before rounding
	fraction            float64                         // of the partition, that is guaranteed
	past                float64                         // its past usage, as the ranks have it
	funded              bool                            // for a rationed leaf
	fair                model.Resources
	fairVersion         int64 // of its children's fair shares

	// Of a leaf.
	users              []*userShare
	limited            []*userShare    // out of line for being over a limit that moves with the other users
	userCap, userFloor model.Resources // the bounds of userAllowance
	activeUsed         model.Resources
	activeWeight       int64 // in units of 1/weightScale
	keenUsers          int   // active, or with a waiting master
	dominantSum        int64
	amUsed             model.Resources
	amLimit            model.Resources // as of the last review
	waiting            []*app          // masters that wait for the AM share, in order
	smallestAM         model.Resources // no larger than any of those
	inReview           bool
	shortSince         time.Time // below its minimum share
}

// Sums of fractions are kept as integers, so that they do not drift.
const (
	dominantScale = 1 << 40
	weightScale   = 1e6
)

// member is a user who has applications in a leaf.
type member struct {
	name   string
	apps   int
	shares []*userShare // by partition; nil where it has had nothing
}

func (s *Scheduler) initShare(sh *share, p *pool, ofUsers bool) {
	if p.index > 0 {
		sh.borrowed = &line{}
	}
	for i := range sh.lanes() {
		l := sh.lineIn(i)
		l.ofUsers, l.entry = ofUsers, entry{line: l, heap: scramble(s.nextSerial())}
	}
}

func (s *Scheduler) addShare(q *queue, p *pool) {
	qs := &queueShare{queue: q, pool: p}
	s.initShare(&qs.share, p, q.leaf)
	if q.parent != nil {
		qs.parent = q.parent.shares[p.index]
	}
	q.shares = append(q.shares, qs)
}

// slot returns the place for a partition in a list that grows on demand.
func slot[T any](list *[]*T, p *pool) **T {
	for len(*list) <= p.index {
		*list = append(*list, nil)
	}
	return &(*list)[p.index]
}

func (s *Scheduler) userShareOf(a *app, p *pool) *userShare {
	at := slot(&a.member.shares, p)
	if *at == nil {
		leaf := a.queue.shares[p.index]
		*at = &userShare{member: a.member, leaf: leaf, weight: s.userWeight(a.queue, a.user.Name)}
		s.initShare(&(*at).share, p, false)
		leaf.users = append(leaf.users, *at)
		(*at).past.ranked = s.ledger.ranked(*at)
	}
	return *at
}

func (s *Scheduler) shareOf(a *app, p *pool) *appShare {
	at := slot(&a.shares, p)
	if *at == nil {
		*at = &appShare{app: a, user: s.userShareOf(a, p), pool: p, cursor: -1}
		s.initShare(&(*at).share, p, false)
	}
	return *at
}

// charge adds size, times sign, to the use of an application and of all above it.
func (s *Scheduler) charge(a *appShare, size *model.Resources, sign, containers int64) {
	u, leaf := a.user, a.user.leaf
	a.use(size, sign, containers)
	u.use(size, sign, containers)
	if u.asking > 0 {
		addTimes(&leaf.activeUsed, size, sign)
	}
	s.weighUser(u)
	for q := leaf; q != nil; q = q.parent {
		q.use(size, sign, containers)
		q.eased = q.eased || sign < 0
	}
	if sign < 0 {
		s.note(a, useFell)
	} else {
		s.note(a, useRose)
	}
}

func (u *Usage) use(size *model.Resources, sign, containers int64) {
	addTimes(&u.Used, size, sign)
	u.Containers += containers
}

// expect adds size, the given number of times, to what an application and all above it wait for.
func (s *Scheduler) expect(a *appShare, size *model.Resources, times, containers int64) {
	a.want(size, times, containers)
	a.user.want(size, times, containers)
	for q := a.user.leaf; q != nil; q = q.parent {
		q.want(size, times, containers)
	}
	s.note(a, useRose) // demand moves the same ranks as use
}

func (u *Usage) want(size *model.Resources, times, containers int64) {
	addTimes(&u.Pending, size, times)
	u.PendingContainers += containers
}

func (u *Usage) add(o *Usage) {
	u.use(&o.Used, 1, o.Containers)
	u.want(&o.Pending, 1, o.PendingContainers)
}

func (s *Scheduler) touch(a *appShare) { s.note(a, otherChange) }

func (s *Scheduler) note(a *appShare, what change) {
	if a.stale == 0 {
		s.stale = append(s.stale, a)
	}
	a.stale |= what
	s.changed = true
}

func (s *Scheduler) rerank(a *app) {
	for _, sh := range a.shares {
		if sh != nil {
			s.touch(sh)
		}
	}
}

// settle brings limits and lines up to date with what commands and grants have changed.
func (s *Scheduler) settle() {
	s.refresh()
	for i, a := range s.stale {
		u, what := a.user, a.stale
		a.stale, s.stale[i] = 0, nil
		if what&otherChange != 0 || !u.leaf.fifo && a.needsRank() {
			a.stand(&u.share, s.appRank(a))
			u.standInLeaf()
		}
		if s.ledger.on {
			s.ledger.noteUse(u)
		}
		if u.capped {
			s.reopenIfUnderCap(u)
		}
		// A release can only lower the limits of the other users.
		if what != useFell || !u.own.closed.empty() && !u.capped {
			s.reopenUsers(u.leaf)
		}
		s.rerankQueues(u.leaf)
	}
	s.stale = s.stale[:0]
}

// needsRank reports whether a share has demand, or is still in the line above.
func (sh *share) needsRank() bool {
	for i := range sh.lanes() {
		if l := sh.lineIn(i); l.members != nil || l.entry.queued {
			return true
		}
	}
	return false
}

func (sh *share) stand(above *share, r rank) {
	for i := range sh.lanes() {
		if l := sh.lineIn(i); l.members != nil || l.entry.queued {
			above.lineIn(i).put(&l.entry, r, l.offer())
		}
	}
}

func (u *userShare) standInLeaf() {
	for i := range u.lanes() {
		if l := u.lineIn(i); l.members != nil {
			u.leaf.lineIn(i).put(&l.entry, l.members.leftmost().rank, l.offer())
		} else if l.entry.queued {
			u.leaf.lineIn(i).put(&l.entry, rank{}, demand{})
		}
	}
}

// rerankQueues puts a queue, and each above it, in its place.
func (s *Scheduler) rerankQueues(q *queueShare) {
	for ; q != nil; q = q.parent {
		if closed := &q.own.closed; (q.eased || q.stalled) && !closed.empty() {
			for bit := range closed.bits() {
				if s.queueAdmits(q, &q.pool.classes[bit].size) {
					closed.remove(bit)
				}
			}
		}
		q.eased, q.stalled = false, false
		s.standInParent(q)
	}
}

func (s *Scheduler) standInParent(q *queueShare) {
	if q.parent != nil && q.needsRank() {
		q.stand(&q.parent.share, s.queueRank(q))
	}
}
