package scheduler

import "cmp"

// place is a host or a rack in an ask.
type place struct {
	name   string
	count  int64
	strict bool
	at     *location // see nodesOf
	index  int       // in its list, while count is above 0
}

// placeList holds the places that still want containers.
type placeList struct {
	places []*place
	sum    int64
	cursor int // where the next search starts, so that the places take turns
}

func (l *placeList) set(p *place, count int64) {
	switch last := len(l.places) - 1; {
	case p.count == 0 && count > 0:
		p.index, l.places = last+1, append(l.places, p)
	case p.count > 0 && count == 0:
		l.places[p.index], l.places[last].index = l.places[last], p.index
		l.places = l.places[:last]
	}
	l.sum += count - p.count
	p.count = count
}

// setPlace replaces the entry of a host or rack.
func (k *ask) setPlace(name string, count int64, strict bool) {
	p := k.places[name]
	if p == nil {
		if k.places == nil {
			k.places = map[string]*place{}
		}
		p = &place{name: name}
		k.places[name] = p
		k.app.entries++
	}
	p.strict = strict
	if k.listOf(name).set(p, count); count == 0 {
		delete(k.places, name)
		k.app.entries--
	}
}

func (k *ask) listOf(name string) *placeList {
	if isRack(name) {
		return &k.racks
	}
	return &k.hosts
}

// countPlaces changes the counts of the host and rack that a grant at some locality satisfies.
// A rack that reaches 0 keeps its entry, which tells that its hosts are no longer wanted.
func (k *ask) countPlaces(n *node, level Locality, by int64) {
	if level == NodeLocal {
		host := cmp.Or(k.places[n.address], k.places[n.name()], &place{name: n.name()})
		k.setPlace(host.name, max(0, host.count+by), false)
	}
	if rack := k.places[n.rack.name]; rack != nil && level <= RackLocal {
		k.racks.set(rack, max(0, rack.count+by))
	}
}
