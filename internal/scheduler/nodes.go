package scheduler

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/clew-project/clew/internal/model"
)

// maxAmount bounds each type of a node or a container, so that sums over a cluster cannot overflow.
const maxAmount = 1 << 44

// node fills four cache lines. What a grant touches comes first, to be in one.
type node struct {
	pool       *pool
	hold       *hold
	slot       int
	stamp      int64 // when it last gained room
	containers roster
	masters    int32 // among its containers
	draining   bool
	grown      bool // is in Scheduler.grown
	removed    bool
	portInName bool            // see Config.PortInNodeName
	free       model.Resources // negative where it is overcommitted

	id         model.NodeID
	address    string
	rack       *location
	capacity   model.Resources
	attributes map[string]string
	tags       tagCounts

	load, fullAtReport float64 // as last measured, and how much of it was granted then
}

// location is a host or a rack.
type location struct {
	name  string
	nodes []*node   // empty once it is forgotten
	tags  tagCounts // of a rack
	first [1]*node  // where nodes begins, as most hosts have one
}

func (n *node) open() bool { return n.hold == nil && !n.draining }

// name is what requests and blacklists call it.
func (n *node) name() string {
	if n.portInName {
		return n.address
	}
	return n.id.Host
}

func (n *node) names() [3]string { return [3]string{n.name(), n.address, n.rack.name} }

func (n *node) listedIn(names map[string]struct{}) bool {
	if len(names) == 0 {
		return false
	}
	for _, name := range n.names() {
		if _, ok := names[name]; ok {
			return true
		}
	}
	return false
}

func isRack(name string) bool { return strings.HasPrefix(name, "/") }

// NodeName returns what requests and blacklists call a node.
func (s *Scheduler) NodeName(id model.NodeID) string {
	if s.conf.PortInNodeName {
		return id.String()
	}
	return id.Host
}

// nodesAt returns the nodes that a host, host:port or rack names.
func (s *Scheduler) nodesAt(name string) []*node {
	if at := s.locations[name]; at != nil {
		return at.nodes
	}
	if strings.Contains(name, ":") {
		if id, err := model.ParseNodeID(name); err == nil && s.nodes[id] != nil {
			return []*node{s.nodes[id]}
		}
	}
	return nil
}

// nodesOf is nodesAt for a place, which remembers the location: among many nodes a lookup by name is all cache misses.
func (s *Scheduler) nodesOf(p *place) []*node {
	if p.at == nil || len(p.at.nodes) == 0 {
		if p.at = s.locations[p.name]; p.at == nil {
			return s.nodesAt(p.name)
		}
	}
	return p.at.nodes
}

func (s *Scheduler) allNodes() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for _, p := range s.pools {
			for _, n := range p.room.nodes {
				if n != nil && !yield(n) {
					return
				}
			}
		}
	}
}

func (s *Scheduler) checkAmount(r model.Resources) error {
	for t, n := range r {
		if t >= len(s.conf.Types) && n != 0 {
			return fmt.Errorf("resource type %d is not defined", t)
		}
		if n < 0 || n > maxAmount {
			return fmt.Errorf("%s is %d; want 0 to %d", s.conf.Types[t].Name, n, maxAmount)
		}
	}
	return nil
}

// AddNode makes a node available.
func (s *Scheduler) AddNode(spec Node) error {
	p := s.pool(spec.Partition)
	rack := cmp.Or(spec.Rack, "/default-rack")
	switch err := s.checkAmount(spec.Capacity); {
	case err != nil:
		return fmt.Errorf("node %s: %w", spec.ID, err)
	case s.nodes[spec.ID] != nil:
		return fmt.Errorf("node %s is %w", spec.ID, ErrExists)
	case p == nil:
		return fmt.Errorf("node %s: %w %q", spec.ID, ErrUnknownPartition, spec.Partition)
	case isRack(spec.ID.Host):
		return fmt.Errorf("node %s: a host name cannot begin with a slash", spec.ID)
	case !isRack(rack):
		rack = "/" + rack
	}
	n := &node{id: spec.ID, portInName: s.conf.PortInNodeName, address: spec.ID.String(), capacity: spec.Capacity, free: spec.Capacity}
	n.attributes = maps.Clone(spec.Attributes)
	s.nodes[n.id] = n
	s.locate(n.name(), n)
	n.rack = s.locate(rack, n)
	s.join(n, p)
	return nil
}

func (s *Scheduler) locate(name string, n *node) *location {
	at := s.locations[name]
	if at == nil {
		at = &location{name: name}
		at.nodes = at.first[:0]
		s.locations[name] = at
	}
	if at.nodes = append(at.nodes, n); cap(at.nodes) > 1 {
		at.first[0] = nil
	}
	return at
}

func (s *Scheduler) join(n *node, p *pool) {
	n.pool = p
	p.room.add(n)
	s.count(n, 1)
	s.gainedRoom(n)
}

func (s *Scheduler) leave(n *node) {
	if n.hold != nil {
		s.dropHold(n.hold.bid)
	}
	s.count(n, -1)
	n.pool.room.remove(n)
}

// count adds a node's capacity to its partition, or takes it away.
func (s *Scheduler) count(n *node, sign int) {
	p := n.pool
	addTimes(&p.total, &n.capacity, int64(sign))
	p.nodeCount += sign
	p.stale, s.changed = true, true
	s.largest = s.largest.Max(n.capacity)
	if p.capacities[n.capacity] += sign; p.capacities[n.capacity] > 0 {
		return
	}
	delete(p.capacities, n.capacity)
	s.largest = model.Resources{}
	for _, p := range s.pools {
		for capacity := range p.capacities {
			s.largest = s.largest.Max(capacity)
		}
	}
}

// gainedRoom notes that a node may now take something that it could not before.
func (s *Scheduler) gainedRoom(n *node) {
	n.pool.stamp++
	n.stamp = n.pool.stamp
	n.pool.room.update(n)
	s.changed = true
	if !n.grown {
		n.grown = true
		s.grown = append(s.grown, n)
	}
}

// changeNode finds a node, and ends any hold on it, which the change may make pointless.
func (s *Scheduler) changeNode(id model.NodeID, change func(*node)) error {
	n := s.nodes[id]
	if n == nil {
		return fmt.Errorf("%w %s", ErrUnknownNode, id)
	}
	if n.hold != nil {
		s.dropHold(n.hold.bid)
	}
	change(n)
	s.gainedRoom(n)
	return nil
}

// ResizeNode changes what a node offers. Its containers run on, even if they no longer fit.
func (s *Scheduler) ResizeNode(id model.NodeID, capacity model.Resources) error {
	if err := s.checkAmount(capacity); err != nil {
		return fmt.Errorf("node %s: %w", id, err)
	}
	return s.changeNode(id, func(n *node) {
		s.count(n, -1)
		n.free, n.capacity = n.free.Plus(capacity).Minus(n.capacity), capacity
		s.count(n, 1)
	})
}

// SetNodeAttributes replaces all of a node's attributes.
func (s *Scheduler) SetNodeAttributes(id model.NodeID, attributes map[string]string) error {
	return s.changeNode(id, func(n *node) { n.attributes = maps.Clone(attributes) })
}

// DrainNode stops grants on a node, or allows them again. Its containers and its capacity still count.
func (s *Scheduler) DrainNode(id model.NodeID, draining bool) error {
	return s.changeNode(id, func(n *node) { n.draining = draining })
}

// RelabelNode moves a node, with its running containers, to a partition.
func (s *Scheduler) RelabelNode(id model.NodeID, partition string) error {
	p := s.pool(partition)
	if p == nil {
		return fmt.Errorf("node %s: %w %q", id, ErrUnknownPartition, partition)
	}
	return s.changeNode(id, func(n *node) {
		if n.pool != p {
			s.relabel(n, p)
		}
	})
}

func (s *Scheduler) relabel(n *node, p *pool) {
	s.leave(n)
	for c := range s.containers.on(n) {
		s.cancelResize(c)
		s.charge(c.share, &c.shape.size, -1, -1)
		c.share, c.borrowed = s.shareOf(c.share.app, p), false
		s.charge(c.share, &c.shape.size, 1, 1)
	}
	s.join(n, p)
}

// RemoveNode forgets a node, and returns the containers that were on it.
func (s *Scheduler) RemoveNode(id model.NodeID) []Container {
	n := s.nodes[id]
	if n == nil {
		return nil
	}
	lost := s.releaseAll(slices.Collect(s.containers.on(n)))
	s.leave(n)
	n.removed = true
	delete(s.nodes, id)
	for _, at := range []*location{s.locations[n.name()], n.rack} {
		i := slices.Index(at.nodes, n)
		if at.nodes = slices.Delete(at.nodes, i, i+1); len(at.nodes) == 0 {
			delete(s.locations, at.name)
		}
	}
	return lost
}
