package scheduler

import (
	"math"

	"github.com/clew-project/clew/internal/model"
)

func (s *Scheduler) staleLimits() {
	s.changed = true
	for _, p := range s.pools {
		p.stale = true
	}
}

// refresh works out the queues' limits in each partition whose size or configuration has changed.
func (s *Scheduler) refresh() {
	for _, p := range s.pools {
		if !p.stale {
			continue
		}
		p.stale = false
		s.fairVersion++
		root := p.root
		root.fraction, root.guaranteed = 1, p.total
		for t, n := range p.total {
			root.exact[t] = float64(n)
		}
		if s.relimit(root); len(s.gangs) > 0 {
			s.sweep() // a gang of another partition may be able to borrow this one
		}
	}
}

func (s *Scheduler) relimit(q *queueShare) {
	s.setMaximum(q)
	q.own.closed = classSet{}
	if q.queue.leaf {
		s.resetUsers(q)
		s.reviewMasters(q)
	} else if s.conf.Kind != Fair {
		s.divide(q)
	}
	for _, child := range q.queue.children {
		s.relimit(child.shares[q.pool.index])
	}
	s.standInParent(q)
}

func (s *Scheduler) setMaximum(q *queueShare) {
	allotment, above := q.queue.conf.Allotments[q.pool.Name], q.pool.total
	if q.parent != nil {
		above = q.parent.maximum
	}
	q.accessible, q.maximum = q.queue.mayUse(q.pool.Name), above
	for t, most := range allotment.Maximum[:len(s.conf.Types)] {
		limit := float64(above[t])
		switch most.Unit {
		case Percent:
			limit *= most.Value / 100
		case PercentOfCluster:
			limit = float64(q.pool.total[t]) * most.Value / 100
		case Absolute:
			limit = most.Value
		}
		if s.conf.Kind == Fair {
			limit = max(limit, float64(allotment.MinShare[t]))
		}
		if limit < float64(above[t]) {
			q.maximum[t] = int64(limit + slack)
		}
	}
	q.bounded, q.fifo = q.maximum != above, q.queue.order == OrderFIFO || q.queue.order == OrderPastUsage
	if s.conf.Kind == Fair {
		q.guaranteed = allotment.MinShare
	}
	q.guaranteed = q.guaranteed.Min(q.maximum)
}

// divide shares a parent's guarantee among its children.
func (s *Scheduler) divide(parent *queueShare) {
	children, p := parent.queue.children, parent.pool
	capacities := make([]Amounts, len(children))
	for i, child := range children {
		capacities[i] = s.capacityOf(child, p)
	}
	if len(children) > 0 && s.rationed(children[0]) {
		ration(parent, capacities)
	}
	for t := range s.conf.Types {
		var sums [PercentOfCluster + 1]float64
		for i := range capacities {
			sums[capacities[i][t].Unit] += capacities[i][t].Value
		}
		for i, child := range children {
			q := child.shares[p.index]
			part := partOf(capacities[i][t], &sums, parent.exact[t])
			q.exact[t] = parent.exact[t] * part
			q.guaranteed[t] = int64(q.exact[t] + slack)
			if t == model.Memory {
				q.fraction = parent.fraction * part
			}
		}
	}
}

func (s *Scheduler) capacityOf(q *queue, p *pool) Amounts {
	capacity := q.conf.Allotments[p.Name].Capacity
	switch {
	case !q.mayUse(p.Name):
		return Amounts{}
	case s.conf.Kind == FIFO:
		return Uniform(Weight, 1)
	case q.auto && !s.rationed(q) && capacity == Amounts{}:
		return Uniform(Weight, 1)
	}
	return capacity
}

// partOf returns the fraction of a whole that an amount gets, given its own and its siblings' sums by unit.
// With no nodes, absolute amounts divide the whole, so that the limits on applications are not 0 meanwhile.
func partOf(a Amount, sums *[PercentOfCluster + 1]float64, whole float64) float64 {
	if a.Value == 0 {
		return 0
	}
	if a.Unit == Absolute {
		return a.Value / max(whole, sums[Absolute])
	}
	rest := 1.0
	if whole > 0 {
		rest = max(0, 1-sums[Absolute]/whole)
	}
	switch a.Unit {
	case Percent:
		return rest * a.Value / max(100, sums[Percent])
	case Weight:
		return rest * max(0, 1-sums[Percent]/100) * a.Value / sums[Weight]
	}
	return 0
}

// rations says how many leaves of a template a parent's guarantee is enough for.
func rations(template *QueueConfig, parent *queueShare) int {
	switch a := template.Allotments[parent.pool.Name].Capacity[model.Memory]; {
	case a.Value > 0 && a.Unit == Percent:
		return int(min(100/a.Value+slack, noLimit))
	case a.Value > 0 && a.Unit == Absolute:
		return int(min(parent.exact[model.Memory]/a.Value+slack, noLimit))
	}
	return noLimit
}

// ration takes the capacity from the leaves that have no applications, and from those that came too late for any.
func ration(parent *queueShare, capacities []Amounts) {
	children := parent.queue.children
	left := rations(children[0].conf, parent)
	funded := make([]bool, len(children))
	for _, hadIt := range []bool{true, false} {
		for i, child := range children {
			if child.appCount > 0 && left > 0 && child.shares[parent.pool.index].funded == hadIt {
				funded[i] = true
				left--
			}
		}
	}
	for i, child := range children {
		if child.shares[parent.pool.index].funded = funded[i]; !funded[i] {
			capacities[i] = Amounts{}
		}
	}
}

// queueAdmits reports whether a queue's own limits let it grow by size.
// A maximum as large as the parent's refuses nothing: it is the parent, or the cluster, that is full.
func (s *Scheduler) queueAdmits(q *queueShare, size *model.Resources) bool {
	if !q.bounded {
		return q.accessible
	}
	above := &q.pool.total
	if q.parent != nil {
		above = &q.parent.maximum
	}
	for t := range s.types {
		if q.Used[t]+size[t] > q.maximum[t] && size[t] > 0 && q.maximum[t] < above[t] {
			return false
		}
	}
	return q.accessible
}

// refusingQueue returns the leaf or the ancestor that may not grow by size, if there is one.
func (s *Scheduler) refusingQueue(leaf *queueShare, size *model.Resources) *queueShare {
	for q := leaf; q != nil; q = q.parent {
		if !s.queueAdmits(q, size) {
			return q
		}
	}
	return nil
}

// reach is the most that a queue could use now, given what the other queues use.
func (s *Scheduler) reach(q *queueShare) model.Resources {
	if q.parent == nil {
		return q.maximum
	}
	return s.stepDown(atLeastZero(s.reach(q.parent).Minus(q.parent.Used).Plus(q.Used))).Min(q.maximum)
}

// maxApps returns how many applications a leaf may hold, and how many of them for one user.
func (s *Scheduler) maxApps(q *queue) (all, perUser int) {
	all = or(-1, q.conf.MaxApps, s.conf.Defaults.MaxApps)
	if s.conf.Kind != Capacity || all < 0 && s.conf.MaxApps == 0 {
		all = or(noLimit, q.conf.MaxApps, s.conf.Defaults.MaxApps)
		return all, all
	}
	if all < 0 {
		all = int(float64(s.conf.MaxApps)*s.bestFraction(q) + slack)
	}
	if q.userFactor < 0 {
		return all, all
	}
	return all, int(math.Min(float64(all), float64(all)*q.minUserPercent/100*q.userFactor+slack))
}

// bestFraction is a queue's largest guaranteed fraction of any partition. An auto-created queue's own varies as others
// come and go, so its parent's stands in.
func (s *Scheduler) bestFraction(q *queue) (best float64) {
	if q.isUnreserved() {
		return s.bestFraction(q.parent)
	}
	if q.auto {
		if best = s.bestFraction(q.parent); s.rationed(q) {
			best /= float64(max(1, min(rations(q.conf, q.parent.shares[0]), defaultAutoQueues)))
		}
		return best
	}
	for _, share := range q.shares {
		best = max(best, share.fraction)
	}
	return best
}
