package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/clew-project/clew/internal/model"
)

// Headroom returns how much more an application could be granted now in its own partition. No type is negative.
func (s *Scheduler) Headroom(id model.AppID) model.Resources {
	a := s.apps[id]
	if a == nil {
		return model.Resources{}
	}
	s.refresh()
	u := s.userShareOf(a, cmp.Or(s.pool(a.partition), s.pools[0]))
	leaf := u.leaf
	free := leaf.pool.free().Minus(s.freeOn(a.blacklist, leaf.pool))
	room := free
	for q := leaf; q != nil; q = q.parent {
		room = room.Min(q.maximum.Minus(q.Used))
	}
	switch s.conf.Kind {
	case Capacity:
		limit := s.userLimit(u).Minus(u.Used)
		copy(limit[s.types:], room[s.types:])
		room = s.stepDown(atLeastZero(room.Min(limit)))
	case Fair:
		share := s.fairShare(leaf).Minus(leaf.Used)
		if a.queue.order != OrderDRF {
			copy(share[model.VCores:], room[model.VCores:])
		}
		room = room.Min(share)
	}
	return atLeastZero(room)
}

func (s *Scheduler) freeOn(names map[string]struct{}, p *pool) (free model.Resources) {
	if len(names) == 0 {
		return free
	}
	seen := map[*node]bool{}
	for name := range names {
		for _, n := range s.nodesAt(name) {
			if n.pool == p && !seen[n] {
				seen[n], free = true, free.Plus(atLeastZero(n.free))
			}
		}
	}
	return free
}

// App describes an application, summed over all partitions.
func (s *Scheduler) App(id model.AppID) (AppInfo, bool) {
	a := s.apps[id]
	if a == nil {
		return AppInfo{}, false
	}
	s.refresh()
	info := AppInfo{Queue: a.queue.path, Priority: a.priority, Active: a.stage == active, Granted: a.byLocality,
		Blacklist: slices.Sorted(maps.Keys(a.blacklist))}
	for _, sh := range a.shares {
		if sh == nil {
			continue
		}
		info.add(&sh.Usage)
		info.QueuePercent = max(info.QueuePercent, 100*s.share(&sh.Used, new(s.entitlement(sh.user.leaf))))
		info.ClusterPercent = max(info.ClusterPercent, 100*s.share(&sh.Used, &sh.pool.total))
	}
	for _, k := range a.asks {
		if k.bids != nil && k.bids[0].hold != nil {
			info.HeldNodes += len(k.bids[0].hold.nodes)
			info.Held = info.Held.Plus(k.bids[0].hold.size())
		}
	}
	return info, true
}

// entitlement is what a queue can count on: its guarantee, or under Fair its fair share.
func (s *Scheduler) entitlement(q *queueShare) model.Resources {
	if s.conf.Kind == Fair {
		return s.fairShare(q)
	}
	return q.guaranteed
}

func (h *hold) size() model.Resources { return h.bid.ask.together() }

// atOnce is how many of an ask's containers are granted together.
func (k *ask) atOnce() int64 {
	if k.gang {
		return cmp.Or(k.quorum, k.count)
	}
	return 1
}

// Container returns a container that has not been released.
func (s *Scheduler) Container(id model.ContainerID) (Container, bool) {
	if c := s.container(id); c != nil {
		return c.public(), true
	}
	return Container{}, false
}

// Containers returns an application's containers, oldest first.
func (s *Scheduler) Containers(id model.AppID) []Container {
	if a := s.apps[id]; a != nil {
		return published(slices.Collect(s.containers.of(a)))
	}
	return nil
}

// NodeContainers returns the containers on a node, by id.
func (s *Scheduler) NodeContainers(id model.NodeID) []Container {
	if n := s.nodes[id]; n != nil {
		return published(slices.Collect(s.containers.on(n)))
	}
	return nil
}

// Excess returns the containers that must end for a node to be within its size: the newest first, and masters last.
func (s *Scheduler) Excess(id model.NodeID) (excess []Container) {
	n := s.nodes[id]
	if n == nil {
		return nil
	}
	free := n.free
	for _, masters := range []bool{false, true} {
		for c := range s.containers.on(n) {
			helps := false
			for t := range s.types {
				helps = helps || free[t] < 0 && c.shape.size[t] > 0
			}
			if helps && c.shape.master == masters {
				excess, free = append(excess, c.public()), free.Plus(c.shape.size)
			}
		}
	}
	return excess
}

// Node describes a node. Its Attributes are shared: do not change them.
func (s *Scheduler) Node(id model.NodeID) (NodeInfo, bool) {
	n := s.nodes[id]
	if n == nil {
		return NodeInfo{}, false
	}
	info := NodeInfo{
		Node: Node{ID: id, Rack: n.rack.name, Capacity: n.capacity, Partition: n.pool.Name, Attributes: n.attributes},
		Used: n.capacity.Minus(n.free), Free: atLeastZero(n.free), Containers: int(n.containers.count), Draining: n.draining,
	}
	if n.hold != nil {
		info.HeldFor = n.hold.bid.ask.app.id
	}
	return info, true
}

// Partitions describes the default partition, and then the others in the order in which they were added.
func (s *Scheduler) Partitions() (list []PartitionInfo) {
	for _, p := range s.pools {
		if !p.removed {
			list = append(list, PartitionInfo{Partition: p.Partition, Usage: p.root.Usage, Capacity: p.total, Nodes: p.nodeCount})
		}
	}
	return list
}

// Cluster returns the cluster's totals.
func (s *Scheduler) Cluster() ClusterInfo {
	info := ClusterInfo{Nodes: len(s.nodes), Apps: len(s.apps)}
	for _, p := range s.pools {
		info.add(&p.root.Usage)
		info.Capacity, info.Free = info.Capacity.Plus(p.total), info.Free.Plus(p.free())
		for h := range p.holds {
			info.Held, info.HeldNodes = info.Held.Plus(h.size()), info.HeldNodes+len(h.nodes)
		}
	}
	return info
}

// Queue describes the queue with a path, or with a short name that is unique. The tree starts at "root".
func (s *Scheduler) Queue(name string) (QueueInfo, bool) {
	q, _ := s.lookup(name)
	if q == nil {
		return QueueInfo{}, false
	}
	s.refresh()
	preempts := s.conf.Preemption.Enabled && !q.noPreemption
	info := QueueInfo{
		Name: q.name, Path: q.path, Leaf: q.leaf, AutoCreated: q.auto, State: q.state(), Order: q.order, Weight: -1,
		ActiveApps: q.active, PendingApps: q.appCount - q.active, MaxRunningApps: q.maxRunning,
		MinUserPercent: q.minUserPercent, UserLimitFactor: q.userFactor, MaxAllocation: s.maximumIn(q),
		Partitions: q.partitions, DefaultPartition: q.defaultPartition, DefaultPriority: q.defaultPriority,
		MaxLifetime: q.maxLifetime, DefaultLifetime: q.lifetime(0), NoPreemption: !preempts,
		NoPreemptionWithin: !preempts || q.noPreemptionWithin || s.conf.Kind == Capacity && !s.conf.Preemption.WithinQueue,
	}
	if capacity := s.capacityOf(q, s.pools[0])[model.Memory]; s.conf.Kind == Fair {
		info.Weight = q.weight
	} else if capacity.Unit == Weight && s.conf.Kind == Capacity {
		info.Weight = capacity.Value
	}
	if q.leaf {
		info.MaxApps, info.MaxAppsPerUser = s.maxApps(q)
		info.Apps = slices.SortedFunc(maps.Keys(q.apps), model.AppID.Compare)
	}
	for _, child := range q.children {
		info.Children = append(info.Children, child.path)
	}
	for _, share := range q.shares {
		if !share.pool.removed && (share.accessible || share.Containers > 0) {
			info.Shares = append(info.Shares, s.describeShare(share))
		}
	}
	info.QueueShare = info.Shares[0]
	return info, true
}

func (q *queue) state() QueueState {
	switch {
	case !q.stopped:
		return Running
	case q.appCount > 0:
		return Draining
	}
	return Stopped
}

func (s *Scheduler) describeShare(q *queueShare) QueueShare {
	total := &q.pool.total
	info := QueueShare{
		Usage: q.Usage, Partition: q.pool.Name, Guaranteed: q.guaranteed, Maximum: q.maximum, AMUsed: q.amUsed,
		Capacity: 1, MaxCapacity: 1, AbsoluteCapacity: q.fraction, AbsoluteMaxCapacity: s.maxFraction(q),
		UsedCapacity: s.share(&q.Used, new(s.entitlement(q))), AbsoluteUsedCapacity: s.share(&q.Used, total),
	}
	if q.parent != nil {
		info.Capacity = q.fraction / cmp.Or(q.parent.fraction, 1)
		info.MaxCapacity = info.AbsoluteMaxCapacity / cmp.Or(s.maxFraction(q.parent), 1)
	}
	if s.conf.Kind == Fair {
		info.FairShare, info.SteadyFairShare = s.fairShare(q), s.steadyShare(q)
		info.Capacity = ratio(info.FairShare[model.Memory], total[model.Memory])
		info.AbsoluteCapacity = info.Capacity
	}
	if q.queue.leaf {
		info.AMLimit = s.amLimit(q)
	}
	for _, u := range q.users {
		info.Users = append(info.Users, UserInfo{Usage: u.Usage, Name: u.member.name, Apps: u.member.apps,
			Weight: u.weight, Limit: s.userLimit(u), AMUsed: u.amUsed})
	}
	slices.SortFunc(info.Users, func(a, b UserInfo) int { return strings.Compare(a.Name, b.Name) })
	return info
}

// maxFraction is a queue's maximum as a fraction of the partition. A percentage holds even with no nodes.
func (s *Scheduler) maxFraction(q *queueShare) float64 {
	if q.parent == nil {
		return 1
	}
	switch most := q.queue.conf.Allotments[q.pool.Name].Maximum[model.Memory]; most.Unit {
	case Unset:
		return s.maxFraction(q.parent)
	case Percent:
		return s.maxFraction(q.parent) * most.Value / 100
	}
	return ratio(q.maximum[model.Memory], q.pool.total[model.Memory])
}
