package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clew-project/clew/internal/model"
)

const (
	// unreservedSuffix names the leaf of a reservable queue that takes the applications with no reservation.
	unreservedSuffix = "-default"
	// reclaimPause is the least time between two searches for a reservation's room.
	reclaimPause = 200 * time.Millisecond
)

// Reservable makes a configured leaf one whose guarantee can be reserved. The scheduler then runs it as a parent,
// with a leaf for each reservation in force and one for all other applications. The rest is for whoever keeps the plan.
type Reservable struct {
	// One user may reserve UserShare of the queue at any moment, and AverageShare of it over any Window.
	UserShare, AverageShare float64
	Window                  time.Duration
	// Lookahead is how far ahead a plan is mended when its queue shrinks.
	Lookahead    time.Duration
	KillOnExpiry bool // in place of moving the applications to the unreserved leaf
	// Nil is everyone.
	SubmitACL, ListACL, AdminACL *ACL
}

// Entitlement is what a reservation in force has now.
type Entitlement struct {
	Name   string
	Amount model.Resources
}

// Plan is a reservable queue.
type Plan struct {
	Reservable
	Path string
	// Capacity is the queue's guarantee, or under Fair its steady share. A type that limits no placement has no bound.
	Capacity model.Resources
}

// Unreserved is the path of the leaf for applications with no reservation.
func (p Plan) Unreserved() string {
	_, name, _ := cutLast(p.Path)
	return p.Path + "." + name + unreservedSuffix
}

type reservations struct {
	configured Config                   // before its reservable queues were expanded
	inForce    map[string][]Entitlement // by plan
	plans      []*queue
	next       time.Time // before which no search is made
}

// expand returns a queue in which each reservable leaf has become a parent. It changes nothing that it is given.
func (c *Config) expand(q QueueConfig, path string, inForce map[string][]Entitlement) QueueConfig {
	if q.Reservable == nil {
		q.Children = slices.Clone(q.Children)
		for i, child := range q.Children {
			q.Children[i] = c.expand(child, path+"."+child.Name, inForce)
		}
		return q
	}
	rest := QueueConfig{Name: q.Name + unreservedSuffix, Settings: q.Settings, PriorityACLs: q.PriorityACLs, Allotments: map[string]Allotment{}}
	for _, partition := range append(slices.Collect(maps.Keys(q.Allotments)), "") {
		own := q.Allotments[partition]
		rest.Allotments[partition] = Allotment{Capacity: Uniform(Weight, 1), AMShare: own.AMShare}
	}
	q.Children, q.MixedCapacities = []QueueConfig{rest}, true
	for _, e := range inForce[path] {
		leaf := QueueConfig{Name: e.Name, Settings: q.Settings, PriorityACLs: q.PriorityACLs, reserved: true,
			Allotments: map[string]Allotment{"": {Capacity: Exactly(e.Amount), MinShare: e.Amount}}}
		// No limit but the reservation's own may keep its applications from what was promised.
		leaf.UserLimitFactor, leaf.MinUserPercent, leaf.AMShare, leaf.Weight = new(-1.0), new(100.0), new(-1.0), new(0.0)
		leaf.UserWeights, leaf.MaxApps = nil, cmp.Or(q.MaxApps, new(cmp.Or(c.MaxApps, noLimit)))
		q.Children = append(q.Children, leaf)
	}
	if c.Kind != Fair || q.Order == OrderFIFO {
		q.Order = OrderDefault
	}
	return q
}

func (s *Scheduler) expanded(conf Config) Config {
	conf.Root = conf.expand(conf.Root, rootName, s.reservations.inForce)
	return conf
}

func (s *Scheduler) findPlans() {
	s.reservations.plans = nil
	for q := range s.root.subtree() {
		if q.conf.Reservable != nil {
			s.reservations.plans = append(s.reservations.plans, q)
		}
	}
}

// Plans returns the reservable queues.
func (s *Scheduler) Plans() (plans []Plan) {
	s.refresh()
	for _, q := range s.reservations.plans {
		share := q.shares[0]
		plan := Plan{Reservable: *q.conf.Reservable, Path: q.path, Capacity: s.promised(share)}
		for t := range s.conf.Types {
			if !s.conf.counts(t) {
				plan.Capacity[t] = maxAmount
			} else if total := share.pool.total; s.conf.Kind == Fair && plan.Capacity[t] == 0 && total[model.Memory] > 0 {
				// Only DRF divides the other types. Without it the plan has the same part of them as of memory.
				plan.Capacity[t] = min(int64(float64(total[t])*float64(plan.Capacity[model.Memory])/float64(total[model.Memory])+slack), share.maximum[t])
			}
		}
		plans = append(plans, plan)
	}
	return plans
}

// PlanNamed finds a reservable queue by any name that a submission could give.
func (s *Scheduler) PlanNamed(name string) (Plan, bool) {
	q, _ := s.lookup(strings.TrimSpace(name))
	if i := slices.Index(s.reservations.plans, q); i >= 0 {
		return s.Plans()[i], true
	}
	return Plan{}, false
}

// Rounded returns the size that a container gets when it asks for one.
func (s *Scheduler) Rounded(size model.Resources) model.Resources {
	return s.round(size, size.Max(s.conf.Maximum))
}

// SetReservations says which reservations of a plan are in force. It returns the applications that are still in
// other ones. Their leaves stay, with no guarantee, until a later call finds them empty.
func (s *Scheduler) SetReservations(plan string, inForce []Entitlement) (overdue []model.AppID) {
	inForce = slices.Clone(inForce)
	current := map[string]bool{}
	for _, e := range inForce {
		current[e.Name] = true
	}
	for _, e := range s.reservations.inForce[plan] {
		if q := s.queues[plan+"."+e.Name]; q != nil && q.appCount > 0 && !current[e.Name] {
			inForce = append(inForce, Entitlement{Name: e.Name})
			overdue = append(overdue, slices.SortedFunc(maps.Keys(q.apps), model.AppID.Compare)...)
		}
	}
	s.putInForce(plan, inForce)
	return overdue
}

func (s *Scheduler) putInForce(plan string, inForce []Entitlement) {
	if slices.Equal(inForce, s.reservations.inForce[plan]) {
		return
	}
	if s.reservations.inForce == nil {
		s.reservations.inForce = map[string][]Entitlement{}
	}
	s.reservations.inForce[plan] = inForce
	s.replace(s.reservations.configured)
}

// recoverReservation brings back the leaf of a recovered application, for SetReservations to confirm or end.
func (s *Scheduler) recoverReservation(path string) {
	plan, name, _ := cutLast(path)
	if q := s.queues[plan]; q != nil && q.conf.Reservable != nil && s.queues[path] == nil {
		s.putInForce(plan, append(slices.Clone(s.reservations.inForce[plan]), Entitlement{Name: name}))
	}
}

// placeReserved ignores the rules of placement: the reservation says where the application goes.
func (s *Scheduler) placeReserved(sub *Submission) (*queue, *Rejection) {
	for _, plan := range s.reservations.plans {
		if q := s.queues[plan.path+"."+sub.Reservation]; q != nil && q.conf.reserved {
			return q, nil
		}
	}
	return nil, &Rejection{Code: NoReservation, Queue: sub.Queue,
		Message: "submitted to a reservation which is not currently active: " + sub.Reservation + sub.ReservationNote}
}

func refuseUnreserved(q *queue) *Rejection {
	return &Rejection{Code: NoReservation, Queue: q.path, Message: "Queue " + q.path + " takes only applications that name its reservation"}
}

// isUnreserved reports whether a queue is the leaf for a plan's applications with no reservation.
func (q *queue) isUnreserved() bool {
	return q.parent != nil && q.parent.conf.Reservable != nil && !q.conf.reserved
}

// basis is the guarantee that a leaf's limits on users are parts of. An unreserved leaf's own is only what the
// reservations leave, so its plan's stands in, and idle reserved room can be used.
func (q *queueShare) basis() *model.Resources {
	if q.queue.isUnreserved() {
		return &q.parent.guaranteed
	}
	return &q.guaranteed
}

// promised is the part of a queue's use that a reservation cannot take.
func (s *Scheduler) promised(q *queueShare) model.Resources {
	if s.conf.Kind == Fair && !q.queue.conf.reserved {
		return s.steadyShare(q)
	}
	return q.guaranteed
}

// reclaim takes what reservations lack from the leaves that are over their guarantee. It does so with preemption off too,
// and gives no warning, as a reservation is a promise for a time. It returns when to look again.
func (s *Scheduler) reclaim() (again time.Time) {
	var short []*queueShare
	for _, plan := range s.reservations.plans {
		for _, child := range plan.children {
			if q := child.shares[0]; child.conf.reserved && q.PendingContainers > 0 && q.Used[model.Memory] < q.guaranteed[model.Memory] {
				short = append(short, q)
			}
		}
	}
	if len(short) == 0 {
		return time.Time{}
	}
	if s.reservations.next.After(s.now) {
		return s.reservations.next
	}
	s.reservations.next = s.now.Add(reclaimPause)
	plans := s.planReclaim(short)
	for _, p := range plans {
		s.condemn(p)
		s.carryOut(p)
		s.pardon(p)
	}
	if len(plans) > 0 {
		s.grantAll()
	}
	return s.reservations.next
}

func (s *Scheduler) planReclaim(short []*queueShare) []plan {
	r := s.newRound(s.pools[0])
	limits := map[*queueShare]model.Resources{}
	var debtors [][]*app
	for _, leaf := range r.leaves() {
		if limit := s.promised(leaf); !leaf.queue.noPreemption && r.above(leaf.Used, limit) {
			limits[leaf] = limit
			debtors = append(debtors, slices.Collect(maps.Values(leaf.queue.apps)))
		}
	}
	w := &warrant{
		entitled: func(sh *appShare, size *model.Resources) bool {
			return !r.above(r.used(&sh.user.leaf.share).Plus(*size), sh.user.leaf.guaranteed)
		},
		yields: func(c *container, _ *appShare) bool {
			limit, over := limits[c.share.user.leaf]
			// A master goes only after the other containers of its application.
			return over && r.above(r.used(&c.share.user.leaf.share), limit) && (!c.shape.master || !r.above(r.used(&c.share.share), c.shape.size))
		},
	}
	w.candidates = r.candidatesOf(debtors, 4*maxPlans, func(c *container) bool { return w.yields(c, nil) })
	for _, leaf := range short {
		for _, sh := range r.inOrder(leaf) {
			r.serve(sh, w)
		}
	}
	return r.plans
}

// condemn makes a plan's victims due at once.
func (s *Scheduler) condemn(p plan) {
	for _, c := range p.victims {
		c.warned, s.preemption.warned[c] = true, s.victim(c, p.bid, s.now)
	}
}

// pardon is for the victims of a plan that could not be carried out.
func (s *Scheduler) pardon(p plan) {
	for _, c := range p.victims {
		if _, left := s.preemption.warned[c]; left {
			c.warned = false
			delete(s.preemption.warned, c)
			s.out.Spared = append(s.out.Spared, c.id())
		}
	}
}
