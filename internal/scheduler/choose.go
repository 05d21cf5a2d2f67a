package scheduler

import (
	"cmp"
	"time"
)

// smallRack is the most nodes of a rack that are tried one by one. The index searches a larger one.
const smallRack = 256

// spot is a node for a container.
type spot struct {
	node  *node
	level Locality
}

func (k *ask) blacklisted(n *node) bool {
	if k.key.kind == masterAsk {
		return n.listedIn(k.app.amBlacklist)
	}
	return k.resizes == nil && n.listedIn(k.app.blacklist)
}

func (k *ask) accepts(n *node) bool { return !k.blacklisted(n) && k.constraint.holdsOn(n, k.app) }

// localityOf returns the best level at which an ask wants a node.
func (k *ask) localityOf(n *node) Locality {
	if len(k.places) == 0 {
		return OffSwitch
	}
	rack := k.places[n.rack.name]
	switch {
	case rack != nil && rack.count == 0:
	case k.places[n.name()] != nil || k.places[n.address] != nil:
		return NodeLocal
	case rack != nil && !rack.strict:
		return RackLocal
	}
	return OffSwitch
}

// allows reports whether an ask could use a node once its delays are over.
func (k *ask) allows(n *node) bool {
	if k.resizes != nil {
		return n == k.resizes.node
	}
	return !k.strict || k.localityOf(n) != OffSwitch
}

// suits reports whether an ask could use a node, room apart.
func (s *Scheduler) suits(k *ask, n *node) bool { return !n.draining && k.allows(n) && k.accepts(n) }

// hasPreference reports whether the next container is one of those that named hosts or racks.
func (k *ask) hasPreference() bool {
	if len(k.places) > len(k.hosts.places) {
		return k.count <= k.racks.sum
	}
	return k.count <= k.hosts.sum
}

// allowedFrom returns when an ask may settle for a level of locality.
func (s *Scheduler) allowedFrom(k *ask, level Locality) time.Time {
	if level == NodeLocal || !k.hasPreference() || level == RackLocal && k.hosts.sum == 0 {
		return time.Time{}
	}
	delays := &s.conf.Locality
	wait := s.lasts(delays.Rack)
	if level == OffSwitch {
		wait = max(wait, s.lasts(delays.Anywhere))
	}
	return cmp.Or(k.missedSince, s.now).Add(wait)
}

func (s *Scheduler) lasts(d Delay) time.Duration {
	nodes := max(1, len(s.nodes))
	return d.Time + s.conf.Locality.Heartbeat*time.Duration(min(nodes, max(0, d.Offers)))/time.Duration(nodes)
}

// choose returns the node for a bid's next container. If there is none, the code says what kind of thing it waits for:
// NoNodeFits, StrictLocality, LocalityWait (with the spot that it passes up), ConstraintUnmet or Blacklisted.
func (s *Scheduler) choose(b *bid) (spot, Code) {
	k, p := b.ask, b.share.pool
	next := p.room.find(s.searchFrom(b), &b.class.size, b.class.dry, nil)
	if next == nil {
		b.class.dry = p.stamp
		return spot{}, NoNodeFits
	}
	if c := k.resizes; c != nil {
		if s.hasRoom(b, c.node) {
			return spot{c.node, c.locality}, ""
		}
		return spot{}, StrictLocality
	}
	if version := s.tagVersionFor(k); version != b.tagVersion {
		b.dry, b.tagVersion = [3]int64{}, version
	}
	for level := NodeLocal; level <= OffSwitch; level++ {
		n := s.findAt(b, level, next)
		if n == nil {
			continue
		}
		if s.placing && level == OffSwitch {
			n = s.prefer(b, n)
		}
		if len(k.places) > 0 && s.allowedFrom(k, level).After(s.now) {
			return spot{n, level}, LocalityWait
		}
		return spot{n, level}, ""
	}
	switch {
	case k.strict:
		return spot{}, StrictLocality
	case k.constraint != nil && !k.blacklisted(next):
		return spot{}, ConstraintUnmet
	}
	return spot{}, Blacklisted
}

func (s *Scheduler) hasRoom(b *bid, n *node) bool {
	return n.pool == b.share.pool && n.open() && s.fits(&b.class.size, &n.free)
}

// findAt looks for a node at one level of locality, given the next node of all that has room.
func (s *Scheduler) findAt(b *bid, level Locality, next *node) (n *node) {
	k, p := b.ask, b.share.pool
	places := &k.hosts
	if level == RackLocal {
		places = &k.racks
	}
	if level == OffSwitch && k.strict || level != OffSwitch && places.sum == 0 {
		return nil
	}
	wanted := func(n *node) bool { return (level == OffSwitch || k.localityOf(n) == level) && k.accepts(n) }
	switch grown := p.stamp - b.dry[level]; {
	case level == OffSwitch && wanted(next):
		return next
	case level == OffSwitch || b.dry[level] > 0 && grown < int64(len(places.places)):
		n = p.room.find(next.slot, &b.class.size, max(b.dry[level], b.class.dry), wanted)
	default:
		n = s.findIn(b, places, next.slot, wanted)
	}
	if n == nil {
		b.dry[level] = p.stamp
	}
	return n
}

// findIn tries the hosts or racks of an ask in turn. Within one, it goes round the nodes from a slot.
func (s *Scheduler) findIn(b *bid, list *placeList, from int, wanted func(*node) bool) *node {
	room := &b.share.pool.room
	for i := range list.places {
		at := list.places[(list.cursor+i)%len(list.places)]
		if at.strict && isRack(at.name) {
			continue
		}
		var best *node
		if nodes := s.nodesOf(at); len(nodes) > smallRack {
			best = room.find(from, &b.class.size, b.class.dry, wanted)
		} else {
			distance := func(n *node) int { return (n.slot - from) & (len(room.nodes) - 1) }
			for _, n := range nodes {
				if (best == nil || distance(n) < distance(best)) && s.hasRoom(b, n) && wanted(n) {
					best = n
				}
			}
		}
		if best != nil {
			list.cursor = at.index
			return best
		}
	}
	return nil
}
