package scheduler

import (
	"slices"

	"github.com/clew-project/clew/internal/model"
)

// userAllowance is Capacity's limit on an active user of weight 1.
// It also says whether sharing with the other users sets it, and not the user limit factor.
func (s *Scheduler) userAllowance(leaf *queueShare) (allowance model.Resources, shared bool) {
	q, total := leaf.queue, &leaf.pool.total
	capacity := s.userBase(leaf)
	consumed := leaf.Used
	if s.types > 1 {
		consumed = s.scaleUp(*total, float64(leaf.dominantSum)/dominantScale)
	}
	current := s.stepUp(consumed)
	if s.compare(&current, capacity, total) < 0 {
		current = *capacity
	} else {
		addTimes(&current, &s.step, 1)
	}

	weights := 1.0
	if leaf.activeWeight > 0 {
		weights = float64(leaf.activeWeight) / weightScale
	}
	share := s.scaleUp(leaf.activeUsed.Plus(s.step), 1/weights)
	if least := s.scaleUp(current, q.minUserPercent/100); s.compare(&least, &share, total) > 0 {
		share = least
	}
	if share = s.stepUp(share); s.compare(&share, &leaf.userCap, total) < 0 {
		return share, true
	}
	return leaf.userCap, false
}

func (s *Scheduler) userBase(leaf *queueShare) *model.Resources {
	if s.compare(leaf.basis(), &s.step, &leaf.pool.total) < 0 {
		return &s.step
	}
	return leaf.basis()
}

// maxUserFactor keeps products from overflowing. No cluster is that many times a queue's guarantee.
const maxUserFactor = 1e7

func (s *Scheduler) weighted(allowance model.Resources, u *userShare) model.Resources {
	if u.weight == 1 {
		return allowance
	}
	return s.stepDown(s.scaleDown(allowance, u.weight))
}

func (s *Scheduler) userLimit(u *userShare) model.Resources {
	if s.conf.Kind != Capacity {
		return u.leaf.maximum
	}
	allowance, _ := s.userAllowance(u.leaf)
	return s.weighted(allowance, u)
}

// userAdmits reports whether a user with this use may have one more container, of any size, as in stock YARN.
func (s *Scheduler) userAdmits(u *userShare, used *model.Resources) bool {
	if s.conf.Kind != Capacity {
		return true
	}
	if u.weight == 1 && s.fits(used, &u.leaf.userFloor) {
		return true
	}
	limit := s.userLimit(u)
	return s.compare(used, &limit, &u.leaf.pool.total) <= 0
}

// gangAdmitted applies the user limit to a gang's last container, as though the others had been granted one by one.
func (s *Scheduler) gangAdmitted(u *userShare, others model.Resources) bool {
	s.pretend(u, &others, 1)
	defer s.pretend(u, &others, -1)
	return s.userAdmits(u, &u.Used)
}

// userLimitAfter returns the limit that a user would have with more in use, and whether sharing with others would set it.
func (s *Scheduler) userLimitAfter(u *userShare, more model.Resources) (limit model.Resources, shared bool) {
	s.pretend(u, &more, 1)
	defer s.pretend(u, &more, -1)
	allowance, shared := s.userAllowance(u.leaf)
	return s.weighted(allowance, u), shared
}

func (s *Scheduler) pretend(u *userShare, more *model.Resources, sign int64) {
	addTimes(&u.Used, more, sign)
	addTimes(&u.leaf.Used, more, sign)
	addTimes(&u.leaf.activeUsed, more, sign)
	s.weighUser(u)
}

// closeUser takes all of a user's demand out of the leaf's line.
func (s *Scheduler) closeUser(u *userShare) {
	if l := &u.own; l.closed.empty() {
		l.closed = classSet{}.not()
		if u.capped = s.overCap(u); !u.capped {
			u.leaf.limited = append(u.leaf.limited, u)
		}
		u.standInLeaf()
		s.rerankQueues(u.leaf)
	}
}

func (s *Scheduler) overCap(u *userShare) bool {
	limit := s.weighted(u.leaf.userCap, u)
	return s.compare(&u.Used, &limit, &u.leaf.pool.total) > 0
}

func (s *Scheduler) reopenIfUnderCap(u *userShare) {
	if !s.overCap(u) {
		u.capped, u.own.closed = false, classSet{}
		u.standInLeaf()
	}
}

func (s *Scheduler) reopenUsers(leaf *queueShare) {
	if len(leaf.limited) == 0 {
		return
	}
	allowance, _ := s.userAllowance(leaf)
	leaf.limited = slices.DeleteFunc(leaf.limited, func(u *userShare) bool {
		limit := s.weighted(allowance, u)
		if u.asking > 0 && s.compare(&u.Used, &limit, &leaf.pool.total) > 0 {
			return false
		}
		u.own.closed = classSet{}
		u.standInLeaf()
		return true
	})
}

func (s *Scheduler) weighUser(u *userShare) {
	if s.types > 1 && s.conf.Kind == Capacity {
		dominant := int64(s.share(&u.Used, &u.leaf.pool.total) * dominantScale)
		u.leaf.dominantSum += dominant - u.dominant
		u.dominant = dominant
	}
}

func (u *userShare) scaledWeight() int64 { return int64(u.weight * weightScale) }

// resetUsers works out afresh all that the user limits of a leaf rest on, and lets every user back into line.
func (s *Scheduler) resetUsers(leaf *queueShare) {
	q, base, most := leaf.queue, *s.userBase(leaf), leaf.maximum
	if q.userFactor >= 0 && leaf.basis()[model.Memory] > 0 {
		most = s.scaleDown(base, min(q.userFactor, maxUserFactor))
	}
	leaf.userCap = s.stepUp(most)
	leaf.userFloor = s.scaleDown(base.Min(leaf.guaranteed), q.minUserPercent/100).Min(most)
	leaf.activeWeight, leaf.limited = 0, nil
	for _, u := range leaf.users {
		u.capped, u.own.closed = false, classSet{}
		u.standInLeaf()
		u.weight = s.userWeight(leaf.queue, u.member.name)
		s.weighUser(u)
		if u.asking > 0 {
			leaf.activeWeight += u.scaledWeight()
		}
	}
}

// countUser changes the numbers of a user's live asks and waiting masters, and the leaf's sums that depend on them.
func (s *Scheduler) countUser(u *userShare, asking, waiting int) {
	leaf, keenBefore := u.leaf, u.leaf.keenUsers
	tally := func(sign int) {
		if u.asking > 0 {
			addTimes(&leaf.activeUsed, &u.Used, int64(sign))
			leaf.activeWeight += int64(sign) * u.scaledWeight()
		}
		if u.asking > 0 || u.waiting > 0 {
			leaf.keenUsers += sign
		}
	}
	tally(-1)
	u.asking, u.waiting = u.asking+asking, u.waiting+waiting
	tally(1)
	if leaf.keenUsers < keenBefore {
		s.reviewMasters(leaf)
	}
}
