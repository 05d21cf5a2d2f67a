package scheduler

import (
	"cmp"
	"slices"
)

// cost orders the ways to make room: the fewest masters, then the fewest new warnings, then the fewest kills.
func cost(victims []*container) (c [3]int) {
	for _, v := range victims {
		if v.shape.master {
			c[0]++
		}
		if !v.warned {
			c[1]++
		}
	}
	c[2] = len(victims)
	return c
}

// cheapestNode returns the node on which a bid's next container costs least, and the victims there.
func (r *round) cheapestNode(b *bid, w *warrant, first bool) (best *node, victims []*container) {
	k := b.ask
	for first && len(w.candidates) > 0 && !r.mayTake(w.candidates[0], b, w, true) {
		w.candidates = w.candidates[1:]
	}
	var least [3]int
	seen := map[*node]bool{}
	for _, c := range w.candidates {
		if r.looks++; r.looks > maxLooks || len(seen) == maxCandidateNodes {
			break
		}
		if seen[c.node] || !r.mayTake(c, b, w, first) || !r.s.suits(k, c.node) {
			continue
		}
		seen[c.node] = true
		r.looks += int(c.node.containers.count)
		found, ok := r.victimsOn(c.node, b, w, first)
		if price := cost(found); ok && (best == nil || slices.Compare(price[:], least[:]) < 0) {
			best, victims, least = c.node, found, price
		}
		if best != nil && least[0] == 0 && least[2] <= 1 && (least[1] == 0 || !c.warned) {
			break
		}
	}
	return best, victims
}

// firstToGo orders victims: masters last; those warned, and those that borrow, first; then the least important
// application, its least urgent containers, and the newest.
func firstToGo(a, b *container) int {
	return cmp.Or(
		falseFirst(a.shape.master, b.shape.master), falseFirst(b.warned, a.warned), falseFirst(b.borrowed, a.borrowed),
		byPriority(b.share.app, a.share.app), cmp.Compare(b.shape.priority, a.shape.priority), byContainerID(b, a))
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// victimsOn returns the containers to kill so that a bid fits on a node. None of them could be spared.
func (r *round) victimsOn(n *node, b *bid, w *warrant, first bool) (victims []*container, ok bool) {
	size := &b.class.size
	for _, c := range slices.SortedFunc(r.s.containers.on(n), firstToGo) {
		if r.s.fits(size, new(r.free(n))) {
			break
		}
		if r.mayTake(c, b, w, first && len(victims) == 0) {
			victims = append(victims, c)
			r.take(victims[len(victims)-1:], true)
		}
	}
	free := r.free(n)
	r.take(victims, false)
	if !r.s.fits(size, &free) {
		return nil, false
	}
	for i := len(victims) - 1; i >= 0; i-- {
		if without := free.Minus(victims[i].shape.size); r.s.fits(size, &without) {
			free, victims = without, slices.Delete(victims, i, i+1)
		}
	}
	return victims, true
}

// candidatesOf returns the containers that are first to go. It takes enough to choose from out of each group of
// applications, so that no group is passed over. Warned containers always come first.
func (r *round) candidatesOf(groups [][]*app, enough int, yields func(*container) bool) (containers []*container) {
	for _, c := range r.warned {
		if yields(c) {
			containers = append(containers, c)
		}
	}
	for _, apps := range groups {
		end := len(containers) + max(leastCandidates, enough/len(groups))
		slices.SortFunc(apps, func(a, b *app) int { return byPriority(b, a) })
		for _, a := range apps {
			for c := range r.s.containers.of(a) {
				if len(containers) == end {
					break
				}
				if !c.warned && c.share.pool == r.pool && yields(c) {
					containers = append(containers, c)
				}
			}
		}
	}
	slices.SortFunc(containers, firstToGo)
	return containers
}
