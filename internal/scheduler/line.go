package scheduler

import (
	"iter"
	"math/bits"
)

// classSet is a set of a partition's size classes. It is a struct, which the compiler keeps in registers.
type classSet struct{ low, high uint64 }

func only(bit int) classSet {
	if bit < 64 {
		return classSet{low: 1 << bit}
	}
	return classSet{high: 1 << (bit - 64)}
}

func (c *classSet) add(bit int)            { *c = c.or(only(bit)) }
func (c *classSet) remove(bit int)         { *c = c.and(only(bit).not()) }
func (c classSet) has(bit int) bool        { return !c.and(only(bit)).empty() }
func (c classSet) empty() bool             { return c.low|c.high == 0 }
func (c classSet) not() classSet           { return classSet{^c.low, ^c.high} }
func (c classSet) or(o classSet) classSet  { return classSet{c.low | o.low, c.high | o.high} }
func (c classSet) and(o classSet) classSet { return classSet{c.low & o.low, c.high & o.high} }

func (c classSet) bits() iter.Seq[int] {
	return func(yield func(int) bool) {
		for w, word := range [...]uint64{c.low, c.high} {
			for ; word != 0; word &= word - 1 {
				if !yield(w<<6 | bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// demand says which sizes are asked for below an entry, and which of those by a bid that could hold a node.
type demand struct{ all, unheld classSet }

func (d demand) or(o demand) demand { return demand{d.all.or(o.all), d.unheld.or(o.unheld)} }

func (d demand) without(c classSet) demand { return demand{d.all.and(c.not()), d.unheld.and(c.not())} }

func (d *demand) meets(o *demand) bool {
	return !d.all.and(o.all).or(d.unheld.and(o.unheld)).empty()
}

// rank is a place in a line; the smaller goes first. No two entries of a line have the same.
type rank struct {
	tier         int64
	major, minor float64
	age, serial  int64
}

func (r *rank) before(o *rank) bool {
	switch {
	case r.tier != o.tier:
		return r.tier < o.tier
	case r.major != o.major:
		return r.major < o.major
	case r.minor != o.minor:
		return r.minor < o.minor
	case r.age != o.age:
		return r.age < o.age
	}
	return r.serial < o.serial
}

// entry stands in a line for a bid, or for a whole line below. It is a node of a treap whose subtrees know their
// demand, so that a search passes over everything of a size that cannot be placed.
type entry struct {
	queued      bool
	heap        uint32
	line        *line
	bid         *bid
	left, right *entry
	sub, own    demand
	rank        rank
}

// line orders those below a queue, user or application that have demand.
type line struct {
	members *entry
	closed  classSet // the sizes that its owner's limit refuses
	ofUsers bool
	entry   entry // in the line above
}

func (l *line) offer() demand {
	if l.members == nil {
		return demand{}
	}
	return l.members.sub.without(l.closed)
}

// put gives e its rank and demand. An entry with no demand leaves the line.
func (l *line) put(e *entry, r rank, d demand) {
	if e.queued {
		if e.rank == r && !d.all.empty() {
			if e.own != d {
				e.own = d
				l.members.resum(e)
			}
			return
		}
		l.members = l.members.remove(e)
	}
	if e.queued = !d.all.empty(); e.queued {
		e.rank, e.own, e.sub, e.left, e.right = r, d, d, nil, nil
		l.members = l.members.insert(e)
	}
}

// first returns the bid that goes first among those of a wanted size.
func (l *line) first(want demand) *bid { return l.firstMember(want.without(l.closed)) }

// firstMember is first, whatever this line's own limit refuses.
func (l *line) firstMember(want demand) *bid {
	for {
		var e *entry
		if l.ofUsers {
			e = l.members.bestApp(&want, nil)
		} else {
			e = l.members.first(&want)
		}
		if e == nil {
			return nil
		}
		if e.bid != nil {
			return e.bid
		}
		l = e.line
		want = want.without(l.closed)
	}
}

func (e *entry) first(want *demand) *entry {
	for e != nil && e.sub.meets(want) {
		switch {
		case e.left != nil && e.left.sub.meets(want):
			e = e.left
		case e.own.meets(want):
			return e
		default:
			e = e.right
		}
	}
	return nil
}

// bestApp searches a line of users. Each ranks as its first application, so none after best can improve on it.
func (e *entry) bestApp(want *demand, best *entry) *entry {
	for ; e != nil && e.sub.meets(want); e = e.right {
		best = e.left.bestApp(want, best)
		if best != nil && best.rank.before(&e.rank) {
			break
		}
		if e.own.meets(want) {
			if app := e.line.members.first(want); best == nil || app.rank.before(&best.rank) {
				best = app
			}
		}
	}
	return best
}

func (e *entry) leftmost() *entry {
	for e.left != nil {
		e = e.left
	}
	return e
}

func (e *entry) sum() *entry {
	e.sub = e.own
	if e.left != nil {
		e.sub = e.sub.or(e.left.sub)
	}
	if e.right != nil {
		e.sub = e.sub.or(e.right.sub)
	}
	return e
}

// resum mends the sums on the way to an entry whose own demand has changed.
func (e *entry) resum(n *entry) {
	switch {
	case e == n:
	case n.rank.before(&e.rank):
		e.left.resum(n)
	default:
		e.right.resum(n)
	}
	e.sum()
}

func (e *entry) insert(n *entry) *entry {
	switch {
	case e == nil:
		return n
	case n.heap > e.heap:
		n.left, n.right = e.split(&n.rank)
		return n.sum()
	case n.rank.before(&e.rank):
		e.left = e.left.insert(n)
	default:
		e.right = e.right.insert(n)
	}
	e.sub = e.sub.or(n.own)
	return e
}

func (e *entry) split(at *rank) (before, after *entry) {
	switch {
	case e == nil:
		return nil, nil
	case e.rank.before(at):
		e.right, after = e.right.split(at)
		return e.sum(), after
	}
	before, e.left = e.left.split(at)
	return before, e.sum()
}

func (e *entry) remove(n *entry) *entry {
	switch {
	case e == n:
		return e.left.join(e.right)
	case n.rank.before(&e.rank):
		e.left = e.left.remove(n)
	default:
		e.right = e.right.remove(n)
	}
	return e.sum()
}

func (e *entry) join(after *entry) *entry {
	switch {
	case e == nil:
		return after
	case after == nil:
		return e
	case e.heap > after.heap:
		e.right = e.right.join(after)
		return e.sum()
	}
	after.left = e.join(after.left)
	return after.sum()
}

// scramble turns a serial number into a treap priority, the same in every run.
func scramble(serial int64) uint32 {
	x := uint64(serial) * 0x9e3779b97f4a7c15
	x = (x ^ x>>31) * 0xbf58476d1ce4e5b9
	return uint32(x >> 32)
}
