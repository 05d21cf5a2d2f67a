package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/model"
)

// sweepInterval is how often waiting masters are reviewed against limits that move with the cluster's use.
const sweepInterval = time.Second

func byAge(a, b *app) int { return a.id.Compare(b.id) }

func byPriority(a, b *app) int { return cmp.Or(cmp.Compare(b.priority, a.priority), byAge(a, b)) }

// list puts an application into a sorted list, or takes it out.
func list(apps []*app, a *app, order func(a, b *app) int, sign int) []*app {
	i, _ := slices.BinarySearchFunc(apps, a, order)
	if sign > 0 {
		return slices.Insert(apps, i, a)
	}
	return slices.Delete(apps, i, i+1)
}

// setStage moves an attempt to a stage, and keeps every list and sum that depends on stages.
func (s *Scheduler) setStage(a *app, to stage) {
	s.changed = true
	if (to >= gated) != (a.stage >= gated) {
		s.countRunning(a, cmp.Compare(to, a.stage))
	}
	s.countStage(a, -1)
	a.stage = to
	s.countStage(a, 1)
}

func (s *Scheduler) countRunning(a *app, sign int) {
	a.account.running += sign
	for q := a.queue; q != nil; q = q.parent {
		q.running += sign
	}
	s.reviewQueued = s.reviewQueued || sign < 0
	if s.conf.Kind == Fair && a.queue.running == max(0, sign) {
		s.fairVersion++
		s.sweep()
	}
}

func (s *Scheduler) countStage(a *app, sign int) {
	s.countGang(a, sign)
	switch a.stage {
	case queued:
		if s.queued = list(s.queued, a, byAge, sign); sign > 0 {
			s.newlyQueued = append(s.newlyQueued, a)
		}
	case gated:
		u := s.userShareOf(a, a.masterPool)
		leaf := u.leaf
		if len(leaf.waiting) == 0 {
			leaf.smallestAM, s.gated[leaf] = a.masterSize, struct{}{}
		}
		if u.waiting == 0 {
			u.smallestAM = a.masterSize
		}
		leaf.smallestAM, u.smallestAM = leaf.smallestAM.Min(a.masterSize), u.smallestAM.Min(a.masterSize)
		if leaf.waiting = list(leaf.waiting, a, byPriority, sign); len(leaf.waiting) == 0 {
			delete(s.gated, leaf)
		}
		if s.countUser(u, 0, sign); sign > 0 {
			s.reviewMasters(leaf)
		}
	case active:
		s.countActive(a, sign)
	}
}

func (s *Scheduler) countActive(a *app, sign int) {
	share := s.shareOf(a, a.masterPool)
	s.touch(share)
	u := share.user
	addTimes(&u.amUsed, &a.masterSize, int64(sign))
	for q := u.leaf; q != nil; q = q.parent {
		addTimes(&q.amUsed, &a.masterSize, int64(sign))
		q.queue.active += sign
	}
	if sign < 0 {
		s.reviewMasters(u.leaf)
	}
	for _, k := range a.sortedAsks() {
		if sign < 0 {
			s.withdraw(k)
		} else if k.count > 0 {
			s.offer(k)
		}
	}
}

func (s *Scheduler) reviewMasters(leaf *queueShare) {
	if len(leaf.waiting) > 0 && !leaf.inReview {
		leaf.inReview = true
		s.review = append(s.review, leaf)
	}
}

func (s *Scheduler) sweep() {
	for leaf := range s.gated {
		s.reviewMasters(leaf)
	}
}

// admit takes attempts through the limits on running applications, and then through the AM share.
func (s *Scheduler) admit() {
	s.admitQueued()
	for len(s.review) > 0 {
		batch := s.review
		s.review = nil
		slices.SortFunc(batch, func(a, b *queueShare) int {
			return cmp.Or(cmp.Compare(a.queue.serial, b.queue.serial), cmp.Compare(a.pool.index, b.pool.index))
		})
		for _, leaf := range batch {
			leaf.inReview = false
			s.admitMasters(leaf)
		}
	}
}

// admitQueued looks only at the newcomers while no limit has been lifted, so that they cost the same behind any pile.
// Past usage orders them by the places of the others too.
func (s *Scheduler) admitQueued() {
	apps := s.newlyQueued
	if s.reviewQueued || s.ledger.on && len(apps) > 0 {
		apps = s.inTurn(s.queued)
	} else {
		slices.SortFunc(apps, byAge)
	}
	s.reviewQueued, s.newlyQueued = false, nil
	for _, a := range apps {
		if a.stage == queued && !s.overRunningLimit(a, nil) {
			s.setStage(a, gated)
		}
	}
}

func (s *Scheduler) admitMasters(leaf *queueShare) {
	limitBefore, usedBefore := leaf.amLimit, leaf.amUsed
	leaf.amLimit = s.amLimit(leaf)
	if leaf.queue.order == OrderPastUsage {
		s.admitByPastUsage(leaf)
	}
	for i := 0; i < len(leaf.waiting) && s.withinAMLimit(leaf, &leaf.amUsed, &leaf.smallestAM, &leaf.amLimit); {
		if a := leaf.waiting[i]; s.overAMShare(a, nil) || s.overGangRoom(a, nil) {
			// Looking at the users this seldom at most doubles the cost, and can save going through the whole pile.
			if i++; i%len(leaf.users) == 0 && !slices.ContainsFunc(leaf.users, s.mayAdmitMasterOf) {
				break
			}
		} else if s.setStage(a, active); s.conf.Kind == Fair {
			leaf.amLimit = s.amLimit(leaf)
		}
	}
	if len(s.gangs) > 1 && (leaf.amLimit != limitBefore || leaf.amUsed != usedBefore) {
		s.sweep() // a gang that the AM share now holds up no longer holds up others
	}
}

// mayAdmitMasterOf is false if a user has no waiting master that could be within the user's own AM share.
func (s *Scheduler) mayAdmitMasterOf(u *userShare) bool {
	return u.waiting > 0 && (s.conf.Kind != Capacity || s.withinAMLimit(u.leaf, &u.amUsed, &u.smallestAM, new(s.userAMLimit(u))))
}

// overRunningLimit reports whether a limit on running applications holds one up, and fills in why if asked.
func (s *Scheduler) overRunningLimit(a *app, why *Reason) bool {
	for q := a.queue; q != nil; q = q.parent {
		if q.running >= q.maxRunning {
			if why != nil {
				why.Code, why.Queue, why.Running, why.Limit = MaxRunningApps, q.path, q.running, q.maxRunning
			}
			return true
		}
	}
	over := a.account.running >= a.account.limit
	if over && why != nil {
		why.Code, why.User, why.Running, why.Limit = MaxRunningApps, a.user.Name, a.account.running, a.account.limit
	}
	return over
}

// overAMShare reports whether the AM share of its queue or its user holds an application up, and fills in why if asked.
func (s *Scheduler) overAMShare(a *app, why *Reason) bool {
	u := s.userShareOf(a, a.masterPool)
	leaf := u.leaf
	used, limit, user := leaf.amUsed, leaf.amLimit, ""
	if s.withinAMLimit(leaf, &used, &a.masterSize, &limit) {
		if s.conf.Kind != Capacity {
			return false
		}
		used, limit, user = u.amUsed, s.userAMLimit(u), a.user.Name
		if s.withinAMLimit(leaf, &used, &a.masterSize, &limit) {
			return false
		}
	}
	if why != nil {
		why.Code, why.User, why.Used, why.Most = AMShareLimit, user, used, limit
	}
	return true
}

func (s *Scheduler) withinAMLimit(leaf *queueShare, used, size, limit *model.Resources) bool {
	if s.amShareOf(leaf) < 0 {
		return true
	}
	if s.conf.Kind == Capacity {
		// A queue's first master always starts, or a small queue could never run anything.
		after := used.Plus(*size)
		return leaf.amUsed[model.Memory] == 0 || s.compare(&after, limit, &leaf.pool.total) <= 0
	}
	for t := range model.VCores + 1 {
		if size[t] > 0 && used[t]+size[t] > limit[t] {
			return false
		}
	}
	return true
}

func (s *Scheduler) amShareOf(leaf *queueShare) float64 {
	if s.conf.Kind == FIFO {
		return -1
	}
	return or(leaf.queue.amShare, leaf.queue.conf.Allotments[leaf.pool.Name].AMShare)
}

// amBase is the amount of which the AM share is a fraction.
func (s *Scheduler) amBase(leaf *queueShare) model.Resources {
	p := leaf.pool
	if s.conf.Kind != Fair {
		if reach := s.reach(leaf); p.index == 0 && s.compare(&reach, &leaf.guaranteed, &p.total) > 0 {
			return reach
		}
		return leaf.guaranteed
	}
	base, free := s.fairShare(leaf), atLeastZero(p.free().Minus(p.promised))
	if leaf.amUsed == (model.Resources{}) {
		free = p.total // on a full cluster the first master must still get in line, where preemption sees it
	}
	for t := range base {
		base[t] = cmp.Or(base[t], min(free[t], leaf.maximum[t]))
	}
	return base
}

func (s *Scheduler) amLimit(leaf *queueShare) model.Resources {
	share := s.amShareOf(leaf)
	switch {
	case share < 0:
		return leaf.maximum
	case s.conf.Kind == Fair:
		return s.scaleUp(s.amBase(leaf), share)
	}
	return s.stepUp(s.scaleUp(s.amBase(leaf), share))
}

func (s *Scheduler) userAMLimit(u *userShare) model.Resources {
	leaf, q := u.leaf, u.leaf.queue
	share := s.amShareOf(leaf)
	if q.userFactor >= 0 {
		part := min(1, u.weight*max(q.minUserPercent/100, 1/float64(max(1, leaf.keenUsers))))
		share *= part * min(q.userFactor, maxUserFactor)
	}
	if limit := s.stepUp(s.scaleUp(*leaf.basis(), share)); s.compare(&limit, &leaf.amLimit, &leaf.pool.total) < 0 {
		return limit
	}
	return leaf.amLimit
}
