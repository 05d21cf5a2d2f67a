package scheduler

import (
	"math/rand/v2"
	"testing"

	"github.com/clew-project/clew/internal/model"
)

// The property tests have too few nodes for an index of more than two levels.
func TestTheIndexFindsWhatALookAtEveryNodeFinds(t *testing.T) {
	random, x := rand.New(rand.NewPCG(1, 2)), roomIndex{types: 2}
	amount := func() model.Resources { return model.Resources{random.Int64N(100), random.Int64N(100)} }
	accept := func(n *node) bool { return n.slot%5 > 0 }
	found := 0
	for stamp := int64(1); stamp < 6000; stamp++ {
		n := &node{}
		if len(x.nodes) > 0 && random.IntN(2) == 0 {
			n = x.nodes[random.IntN(len(x.nodes))]
		} else {
			x.add(n)
		}
		if n != nil {
			n.free, n.stamp, n.draining = amount(), stamp, random.IntN(10) == 0
			if x.update(n); random.IntN(10) == 0 {
				x.remove(n)
			}
		}
		from, size, after := random.IntN(len(x.nodes)+1), amount(), max(0, stamp-random.Int64N(200))
		var want *node
		for i := 0; i < len(x.nodes) && want == nil; i++ {
			if n := x.nodes[(from+i)%len(x.nodes)]; n != nil && n.open() && n.stamp > after && size.Within(n.free) && accept(n) {
				want = n
				found++
			}
		}
		if got := x.find(from, &size, after, accept); got != want {
			t.Fatalf("of %d slots from %d, for %v after %d: got %+v, want %+v", len(x.nodes), from, size, after, got, want)
		}
	}
	if found < 1000 || found > 5900 || len(x.levels) < 4 {
		t.Errorf("%d searches found a node, in %d levels: the test shows little", found, len(x.levels))
	}
}
