package scheduler

import "github.com/clew-project/clew/internal/model"

// Placement says which node a container gets, of those that suit it equally well.
type Placement uint8

// The placement policies.
const (
	Spread    Placement = iota // the nodes in turn
	Pack                       // the fullest
	LeastLoad                  // the one with the lowest measured load
)

const (
	// In a partition of up to fewNodes every node with room is compared. In a larger one only the next few are,
	// so that a grant costs the same at any size.
	fewNodes    = 64
	fewCompared = 3
)

// WantsLoad reports whether SetNodeLoad has any effect.
func (s *Scheduler) WantsLoad() bool { return s.placing }

// SetNodeLoad says how busy a node was found to be, from 0 to 1.
func (s *Scheduler) SetNodeLoad(id model.NodeID, load float64) {
	if n := s.nodes[id]; n != nil {
		n.load, n.fullAtReport = load, s.fullness(n)
	}
}

func (s *Scheduler) fullness(n *node) (most float64) {
	for t := range s.types {
		most = max(most, ratio(n.capacity[t]-n.free[t], n.capacity[t]))
	}
	return most
}

// unfitness is lower for the better node. What was granted since a node's report counts as load, or one idle node
// would get every container until its next.
func (s *Scheduler) unfitness(policy Placement, n *node) float64 {
	if policy == Pack {
		return -s.fullness(n)
	}
	return n.load + max(0, s.fullness(n)-n.fullAtReport)
}

// searchFrom returns the slot at which the search for a bid's node begins.
func (s *Scheduler) searchFrom(b *bid) int {
	switch {
	case s.placing && b.ask.app.queue.placement == Pack:
		return 0 // so that the same nodes fill up, and the others stay empty
	case b.share.cursor < 0:
		return b.share.pool.cursor
	}
	return int(b.share.cursor)
}

// prefer applies a queue's policy, given the first node that would do.
func (s *Scheduler) prefer(b *bid, best *node) *node {
	k, p := b.ask, b.share.pool
	policy := k.app.queue.placement
	if policy == Spread {
		return best
	}
	left := fewNodes
	if p.nodeCount > fewNodes {
		left = fewCompared - 1
	}
	first, least := best, s.unfitness(policy, best)
	p.room.find(first.slot+1, &b.class.size, b.class.dry, func(n *node) bool {
		if score := s.unfitness(policy, n); score < least && k.accepts(n) {
			best, least = n, score
		}
		left--
		return left == 0 || n == first
	})
	return best
}
