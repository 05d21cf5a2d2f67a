package lifecycle

import (
	"math/rand/v2"
	"testing"

	"github.com/clew-project/clew/internal/model"
)

func TestTheIndexAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var index containerIndex
	want := map[model.ContainerID]*container{}
	for range 50_000 {
		attempt := model.AttemptID{App: model.AppID{Cluster: random.Int64N(2), Seq: random.Int32N(20)}, Seq: random.Int32N(2)}
		id := model.NewContainerID(attempt, random.Int64N(2), random.Int64N(60)-10)
		c := index.find(&id)
		if c != want[id] || index.count != len(want) {
			t.Fatalf("%v: got %p among %d; want %p among %d", id, c, index.count, want[id], len(want))
		}
		if c == nil {
			want[id] = &container{ID: id}
			index.add(want[id])
		} else {
			index.remove(c)
			delete(want, id)
		}
	}
}

func TestTheIndexSpreadsUsualIDs(t *testing.T) {
	for _, apps := range []int32{1, 300, 60_000} {
		var index containerIndex
		for app := range apps {
			for n := range 60_000 / int64(apps) {
				index.add(&container{ID: model.NewContainerID(model.AttemptID{App: model.AppID{Cluster: 1_800_000_000_000, Seq: app}, Seq: 1}, 3, n+1)})
			}
		}
		for _, c := range index.buckets {
			for length := 0; c != nil; c = c.chain {
				if length++; length > 12 {
					t.Fatalf("with %d applications, %v is in a chain of over 12", apps, c.ID)
				}
			}
		}
	}
}
