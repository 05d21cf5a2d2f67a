package scheduler

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/clew-project/clew/internal/model"
)

func TestTheIndexKeepsHandlesWhoseHashesCollide(t *testing.T) {
	random, hashes := rand.New(rand.NewPCG(1, 2)), map[handle]uint32{}
	var x idIndex
	for range 3000 {
		h := handle(1 + random.IntN(100))
		if hash, there := hashes[h]; there {
			x.remove(hash, h)
			delete(hashes, h)
			if slices.Contains(slices.Collect(x.candidates(hash)), h) {
				t.Fatalf("%d is still there", h)
			}
		} else {
			hashes[h] = random.Uint32N(60) - 30 // round the end of the table
			x.add(hashes[h], h)
		}
		for h, hash := range hashes {
			if !slices.Contains(slices.Collect(x.candidates(hash)), h) {
				t.Fatalf("%d is lost", h)
			}
		}
	}
}

func TestEndedContainersLeaveTheirPlacesToNewOnes(t *testing.T) {
	const count = pageSize + 1
	s := mustNew(t, DefaultConfig())
	must(t, s.AddNode(Node{ID: model.NodeID{Host: "h", Port: 1}, Capacity: oneGB.Times(count)}))
	_, err := s.Submit(Submission{ID: appID(1), User: User{Name: "u"}, Queue: defaultName, Unmanaged: true})
	must(t, err)
	must(t, s.StartAttempt(Attempt{ID: firstAttempt(1)}))
	must(t, s.Ask(firstAttempt(1), []Request{{Name: AnyHost, Size: oneGB, Count: 5 * count}}))
	var ended []Container
	for range 5 {
		grants := slices.Clone(s.Schedule(start).Grants)
		must(t, s.Check())
		if len(grants) != count || len(s.containers.pages) != 2 {
			t.Fatalf("%d containers are in %d pages", len(grants), len(s.containers.pages))
		}
		for _, old := range ended {
			if _, found := s.Container(old.ID); found {
				t.Fatalf("%s has ended, and is found", old.ID)
			}
		}
		for _, g := range grants {
			if released, _ := s.Release(g.ID); !reflect.DeepEqual(released, g) {
				t.Fatalf("granted %+v, and released %+v", g, released)
			}
		}
		ended = grants
	}
}

func TestContainersAndNodesFillWholeCacheLines(t *testing.T) {
	if reflect.TypeFor[uintptr]().Size() < 8 {
		t.Skip("the sizes are for 64 bits")
	}
	if c, n := reflect.TypeFor[container]().Size(), reflect.TypeFor[node]().Size(); c != 64 || n != 256 {
		t.Errorf("a container has %d bytes and a node %d; want 64 and 256", c, n)
	}
}
