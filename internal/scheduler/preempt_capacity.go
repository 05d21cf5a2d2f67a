package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/clew-project/clew/internal/model"
)

// appetite is what a queue would use if it could, and the part of its use that cannot be taken from it.
type appetite struct {
	wants, keeps, ideal model.Resources
}

// betweenQueues takes from the leaves that are over their ideal share, for those below theirs.
func (r *round) betweenQueues() {
	s, conf := r.s, &r.s.conf.Preemption
	appetites := map[*queueShare]*appetite{}
	r.measure(r.pool.root, appetites).ideal = r.pool.total
	r.idealize(r.pool.root, appetites)

	var needy []*queueShare
	var debtors [][]*app
	debts, sum := map[*queueShare]model.Resources{}, model.Resources{}
	for _, leaf := range r.leaves() {
		switch ideal := appetites[leaf].ideal; {
		case leaf.queue.noPreemption && !r.above(ideal, leaf.Used):
		case r.above(leaf.Used, ideal) && r.above(leaf.Used, s.scaleDown(leaf.guaranteed, 1+conf.IgnoredOverCapacity)):
			debts[leaf] = atLeastZero(leaf.Used.Minus(ideal))
			sum = sum.Plus(debts[leaf])
			debtors = append(debtors, slices.Collect(maps.Values(leaf.queue.apps)))
		case leaf.PendingContainers > 0:
			needy = append(needy, leaf)
		}
	}
	pace := conf.NaturalTermination * min(1, conf.PerRound/max(slack, s.share(&sum, &r.pool.total)))
	w := &warrant{
		entitled: func(sh *appShare, size *model.Resources) bool {
			leaf := sh.user.leaf
			return !r.above(r.used(&leaf.share).Plus(*size), appetites[leaf].ideal) && s.userAdmits(sh.user, new(r.used(&sh.user.share)))
		},
		yields: func(c *container, _ *appShare) bool {
			leaf := c.share.user.leaf
			if _, owes := debts[leaf]; c.borrowed || !owes {
				return c.borrowed
			}
			return r.above(r.used(&leaf.share), appetites[leaf].ideal) && (!c.shape.master || r.masterYields(c))
		},
		mayStart: func(c *container) bool {
			leaf := c.share.user.leaf
			return c.borrowed || c.warned || r.above(s.scaleUp(debts[leaf], pace), leaf.Used.Minus(r.used(&leaf.share)))
		},
	}
	if len(needy) == 0 {
		return
	}
	if r.pool.lends() {
		debtors = [][]*app{s.sortedApps()} // any may be borrowing
	}
	w.candidates = r.candidatesOf(debtors, 4*maxPlans, func(c *container) bool { return w.yields(c, nil) })
	slices.SortStableFunc(needy, func(a, b *queueShare) int {
		return cmp.Compare(s.share(&a.Used, &a.guaranteed), s.share(&b.Used, &b.guaranteed))
	})
	for _, leaf := range needy {
		for _, sh := range r.inOrder(leaf) {
			if len(w.candidates) > 0 && sh.PendingContainers > 0 {
				r.serve(sh, w)
			}
		}
	}
}

// masterYields lets a master go only after its application's other containers, and while the queue's masters
// are over their share of its guarantee.
func (r *round) masterYields(c *container) bool {
	if r.above(r.used(&c.share.share), c.shape.size) {
		return false
	}
	leaf := c.share.user.leaf
	masters := leaf.amUsed
	for _, p := range r.plans {
		for _, v := range p.victims {
			if v.shape.master && v.share.user.leaf == leaf {
				masters = masters.Minus(v.shape.size)
			}
		}
	}
	return r.above(masters, r.s.scaleDown(leaf.guaranteed, max(0, r.s.amShareOf(leaf))))
}

func (r *round) measure(q *queueShare, all map[*queueShare]*appetite) *appetite {
	a := &appetite{}
	all[q] = a
	for _, child := range q.queue.children {
		below := r.measure(child.shares[r.pool.index], all)
		a.wants, a.keeps = a.wants.Plus(below.wants), a.keeps.Plus(below.keeps)
	}
	if q.queue.leaf {
		own := r.ownUse(q)
		if a.wants = own.Plus(r.pendingWithinUserLimits(q)); q.queue.noPreemption {
			a.keeps = own
		}
	}
	a.wants = a.wants.Min(q.maximum).Max(a.keeps)
	return a
}

// ownUse is a leaf's use without what it borrows.
func (r *round) ownUse(leaf *queueShare) model.Resources {
	used := leaf.Used
	if r.pool.lends() && leaf.Containers > 0 {
		for _, a := range leaf.queue.apps {
			for c := range r.s.containers.of(a) {
				if c.borrowed && c.share.pool == r.pool {
					addTimes(&used, &c.shape.size, -1)
				}
			}
		}
	}
	return used
}

func (r *round) pendingWithinUserLimits(leaf *queueShare) (sum model.Resources) {
	if leaf.PendingContainers == 0 || !leaf.accessible {
		return sum
	}
	pending := map[*userShare]*model.Resources{}
	for _, a := range leaf.queue.apps {
		if a.stage == active && r.pool.index < len(a.shares) && a.shares[r.pool.index] != nil {
			sh := a.shares[r.pool.index]
			adjust(pending, sh.user, &sh.Pending, 1)
		}
	}
	for u, wants := range pending {
		sum = sum.Plus(wants.Min(atLeastZero(r.s.userLimit(u).Minus(u.Used))))
	}
	return sum
}

// idealize divides a queue's ideal share among its children: in proportion to their guarantees, as far as they want it.
// Higher priorities get what is over the guarantees first, and queues with no guarantee share what is left.
func (r *round) idealize(q *queueShare, all map[*queueShare]*appetite) {
	children := make([]*queueShare, len(q.queue.children))
	for i, child := range q.queue.children {
		children[i] = child.shares[r.pool.index]
	}
	tier := func(c *queueShare) int64 {
		switch {
		case c.fraction == 0:
			return -1 << 32
		case q.queue.order == OrderPriorityUtilization:
			return int64(c.queue.conf.Priority)
		}
		return 0
	}
	tiers := map[int64]bool{}
	for _, c := range children {
		tiers[tier(c)] = true
		all[c].ideal = all[c].wants.Min(c.guaranteed).Max(all[c].keeps)
	}
	claims := make([]claim, len(children))
	for _, served := range slices.Backward(slices.Sorted(maps.Keys(tiers))) {
		for t := range r.s.types {
			for i, c := range children {
				claims[i] = claim{least: all[c].ideal[t], most: all[c].ideal[t]}
				if tier(c) == served {
					claims[i].weight, claims[i].most = cmp.Or(c.fraction, 1), all[c].wants[t]
				}
			}
			for i, part := range fill(claims, all[q].ideal[t]) {
				all[children[i]].ideal[t] = part
			}
		}
	}
	for _, c := range children {
		r.idealize(c, all)
	}
}
