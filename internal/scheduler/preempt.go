package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/model"
)

type preemptionState struct {
	at     time.Time // of the next round; zero while nothing waits
	warned map[*container]Victim
}

// preemptIfDue reports whether it killed anything.
func (s *Scheduler) preemptIfDue() bool {
	conf, state := &s.conf.Preemption, &s.preemption
	on := conf.Enabled && s.conf.Kind != FIFO
	waiting := on && slices.ContainsFunc(s.pools, func(p *pool) bool { return p.root.PendingContainers > 0 })
	if state.at.IsZero() && (waiting || len(state.warned) > 0) {
		state.at = s.now // so that starvation is timed from its start
	}
	if !due(state.at, s.now) {
		return false
	}
	var plans []plan
	for _, p := range s.pools {
		if on && p.nodeCount > 0 {
			plans = append(plans, s.planPreemption(p)...)
		}
	}
	if state.at = (time.Time{}); waiting {
		state.at = s.now.Add(conf.Interval)
	}
	s.warn(plans)
	for _, plan := range plans {
		s.carryOut(plan)
	}
	return len(s.out.Killed) > 0
}

func (s *Scheduler) newRound(p *pool) *round {
	r := &round{s: s, pool: p, change: map[*share]*model.Resources{}, room: map[*node]*model.Resources{},
		taken: map[*container]bool{}, given: map[*ask]int64{}}
	for c := range s.preemption.warned {
		if c.share.pool == p {
			r.warned = append(r.warned, c)
		}
	}
	return r
}

func (s *Scheduler) planPreemption(p *pool) []plan {
	r := s.newRound(p)
	if s.conf.Kind == Fair {
		r.forStarved()
	} else if p.root.PendingContainers > 0 {
		r.betweenQueues()
		r.withinQueues()
	}
	return r.plans
}

func (s *Scheduler) victim(c *container, to *bid, killAt time.Time) Victim {
	leaf, a := c.share.user.leaf, to.ask.app
	return Victim{Container: c.public(), KillAt: killAt, Queue: leaf.queue.path, Used: leaf.Used, Guaranteed: s.entitlement(leaf), ForApp: a.id, ForQueue: a.queue.path}
}

// warn makes the warnings match the plans.
func (s *Scheduler) warn(plans []plan) {
	before := s.preemption.warned
	s.preemption.warned = map[*container]Victim{}
	for _, plan := range plans {
		for _, c := range plan.victims {
			v := s.victim(c, plan.bid, s.now.Add(s.conf.Preemption.WaitBeforeKill))
			switch {
			case s.conf.Preemption.ObserveOnly:
				s.out.Observed = append(s.out.Observed, v)
				continue
			case c.warned:
				v.KillAt = before[c].KillAt
				delete(before, c)
			default:
				s.out.Warned = append(s.out.Warned, v)
			}
			c.warned, s.preemption.warned[c] = true, v
			if v.KillAt.After(s.now) {
				s.preemption.at = earlier(s.preemption.at, v.KillAt)
			}
		}
	}
	for _, c := range slices.SortedFunc(maps.Keys(before), byContainerID) {
		c.warned = false
		s.out.Spared = append(s.out.Spared, c.id())
	}
}

// carryOut kills a plan's victims once the time of all of them is up, and hands their room to the bid.
func (s *Scheduler) carryOut(p plan) {
	b, k := p.bid, p.bid.ask
	// A backfilled victim may have been recalled for an earlier plan.
	unready := func(c *container) bool {
		return !c.warned || s.preemption.warned[c].KillAt.After(s.now) || s.container(c.id()) != c
	}
	// An earlier plan's grant may have used up a named host, or broken a constraint.
	unsuited := func(n *node) bool { return !s.suits(k, n) }
	if slices.ContainsFunc(p.victims, unready) || !slices.Contains(k.bids, b) || slices.ContainsFunc(p.nodes, unsuited) {
		return
	}
	for _, c := range p.victims {
		s.out.Killed = append(s.out.Killed, s.preemption.warned[c])
		s.release(c)
	}
	if len(p.victims) == 0 || !slices.Contains(k.bids, b) || s.limitOnAll(b) != (refusal{}) {
		return
	}
	for _, n := range p.nodes {
		if n.hold != nil {
			s.dropHold(n.hold.bid)
		}
	}
	if n := p.nodes[0]; k.gang {
		s.wake(b)
		s.tryGang(b)
	} else if s.hasRoom(b, n) && s.suits(k, n) {
		s.grant(b, spot{n, k.localityOf(n)})
	}
}
