package scheduler

import "github.com/clew-project/clew/internal/model"

// The index has eight branches at each level, so that one measure of them all fills a cache line.
const (
	branchBits = 3
	branches   = 1 << branchBits
)

// roomIndex finds nodes by their free room. It is a tree in arrays, with a node in each leaf. Each cell holds
// the most room of each type below it, and the latest time, as a stamp, at which a node below it gained room.
// A search that failed remembers the stamp, and next time looks only at the nodes that have gained room since.
type roomIndex struct {
	types  int
	nodes  []*node // by slot; the length is a power of two
	vacant []int
	levels [][]siblings // from the leaves up; for each group of cells, the stamps and then the room of each type
}

// siblings is one measure of the cells that have the same parent.
type siblings [branches]int64

func (s *siblings) most() int64 { return max(s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]) }

// group returns all measures of a cell and its siblings.
func (x *roomIndex) group(level, cell int) []siblings {
	return x.levels[level][cell>>branchBits*(x.types+1):][:x.types+1]
}

func (x *roomIndex) add(n *node) {
	if len(x.vacant) == 0 {
		x.grow()
	}
	last := len(x.vacant) - 1
	n.slot, x.vacant = x.vacant[last], x.vacant[:last]
	x.nodes[n.slot] = n
}

func (x *roomIndex) grow() {
	old := x.nodes
	x.nodes, x.levels = make([]*node, max(1, 2*len(old))), nil
	for groups := len(x.nodes); groups > 1 || x.levels == nil; {
		groups = max(1, groups/branches)
		x.levels = append(x.levels, make([]siblings, groups*(x.types+1)))
	}
	copy(x.nodes, old)
	for _, n := range old {
		x.update(n)
	}
	for slot := len(x.nodes) - 1; slot >= len(old); slot-- {
		x.vacant = append(x.vacant, slot)
	}
}

func (x *roomIndex) remove(n *node) {
	x.nodes[n.slot] = nil
	x.vacant = append(x.vacant, n.slot)
	x.hide(n.slot)
}

func (x *roomIndex) update(n *node) {
	if !n.open() {
		x.hide(n.slot)
		return
	}
	x.set(n.slot, 0, n.stamp)
	for t := range x.types {
		x.set(n.slot, t+1, max(0, n.free[t]))
	}
}

func (x *roomIndex) hide(slot int) {
	for measure := range x.types + 1 {
		x.set(slot, measure, 0)
	}
}

// set changes one measure of a leaf, and of the cells above it as far as it shows.
func (x *roomIndex) set(cell, measure int, value int64) {
	for _, level := range x.levels {
		row := &level[cell>>branchBits*(x.types+1)+measure]
		if row[cell&(branches-1)] == value {
			return
		}
		row[cell&(branches-1)] = value
		cell, value = cell>>branchBits, row.most()
	}
}

// firstAdmitting returns the first of a cell and its later siblings that has room and a later stamp than after, or -1.
func (x *roomIndex) firstAdmitting(level, cell int, size *model.Resources, after int64) int {
	group := x.group(level, cell)
	stamps, rooms := &group[0], group[1:]
search:
	for i := cell & (branches - 1); i < branches; i++ {
		if stamps[i] <= after {
			continue
		}
		for t := range rooms {
			if rooms[t][i] < size[t] {
				continue search
			}
		}
		return cell&^(branches-1) + i
	}
	return -1
}

// next returns the first slot in a range that has room and a later stamp than after, or -1.
func (x *roomIndex) next(from, end int, size *model.Resources, after int64) int {
	for level, cell := 0, from; cell<<(level*branchBits) < end; {
		switch found := x.firstAdmitting(level, cell, size, after); {
		case found < 0:
			level, cell = level+1, cell>>branchBits+1
			for cell&(branches-1) == 0 {
				level, cell = level+1, cell>>branchBits
			}
		case level > 0:
			level, cell = level-1, found<<branchBits
		case found < end:
			return found
		default:
			return -1
		}
	}
	return -1
}

// find goes once round the nodes from a slot, and returns the first with room that accept, if given, takes.
func (x *roomIndex) find(from int, size *model.Resources, after int64, accept func(*node) bool) *node {
	if len(x.nodes) == 0 || x.firstAdmitting(len(x.levels)-1, 0, size, after) < 0 {
		return nil
	}
	for _, span := range [2][2]int{{from, len(x.nodes)}, {0, min(from, len(x.nodes))}} {
		for i := x.next(span[0], span[1], size, after); i >= 0; i = x.next(i+1, span[1], size, after) {
			if accept == nil || accept(x.nodes[i]) {
				return x.nodes[i]
			}
		}
	}
	return nil
}
