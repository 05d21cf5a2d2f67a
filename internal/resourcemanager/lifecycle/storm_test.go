package lifecycle

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

const stormNodes = 3

var stormQueues = []string{"a", "b", "c", "a", "b", "root.p.u", "root.p.v", "root.p.d.e"}

// storm mixes what masters do with what administrators do, under preemption. The rig checks the invariants as it settles.
type storm struct {
	*rig
	random   *rand.Rand
	base     scheduler.Config
	spareToo bool // masters have opportunistic containers too
	launched int  // how many of the launches have been answered
}

func oneOf[T any](s *storm, values ...T) T { return values[s.random.IntN(len(values))] }

func (s *storm) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *storm) anyNode() model.NodeID { return nodeID(1 + s.random.IntN(stormNodes)) }

func (s *storm) anyPartition() string { return oneOf(s, "", "", "", "x", "y") }

func (s *storm) anyQueues() scheduler.Config {
	c := s.base
	c.MaxPriority, c.Holds.GangAfter, c.IdleQueueLifetime = 5, time.Second, 2*time.Second
	p := &c.Preemption
	p.Enabled, p.WithinQueue, p.Interval, p.WaitBeforeKill = true, s.oneIn(2), time.Second, oneOf(s, 0, 0, time.Second)
	p.PerRound, p.NaturalTermination, p.UtilizationThreshold = 1, 1, 0.1
	c.Defaults = scheduler.Settings{AMShare: new(oneOf(s, 1, 0.5)), UserLimitFactor: new(-1.0), MinUserPercent: new(25.0),
		MinShareTimeout: new(time.Duration(0)), FairShareTimeout: new(time.Duration(0))}
	c.Root.Children = []scheduler.QueueConfig{s.anyQueue("a"), s.anyQueue("b"), s.anyQueue("c"), s.anyQueue("p")}
	switch parent := &c.Root.Children[3]; s.random.IntN(5) {
	case 0:
		parent.AutoCreate, parent.Children = &scheduler.AutoCreate{Flexible: true}, []scheduler.QueueConfig{{Name: oneOf(s, "u", "d"), Allotments: parent.Allotments}}
	case 1:
		parent.AutoCreate = &scheduler.AutoCreate{Flexible: true}
	case 2, 3:
		half := map[string]scheduler.Allotment{"": {Capacity: scheduler.Uniform(scheduler.Percent, 50)}}
		parent.AutoCreate = &scheduler.AutoCreate{Leaf: &scheduler.QueueConfig{Allotments: half}}
	}
	return c
}

func (s *storm) anyQueue(name string) scheduler.QueueConfig {
	allotment := scheduler.Allotment{
		Capacity: scheduler.Uniform(scheduler.Weight, oneOf(s, 1.0, 1, 5, 0)), Maximum: scheduler.Uniform(scheduler.Percent, oneOf(s, 100.0, 100, 50)),
		MinShare: gb.Times(s.random.Int64N(5)),
	}
	q := scheduler.QueueConfig{Name: name, Allotments: map[string]scheduler.Allotment{"": allotment, "x": allotment, "y": allotment}}
	if s.oneIn(8) {
		q.Partitions = []string{}
	}
	if s.oneIn(8) {
		q.MaxRunningApps = new(1)
	}
	return q
}

func (s *storm) addPartitions() {
	// One may be there already.
	_ = s.sched.AddPartition(scheduler.Partition{Name: "x"})
	_ = s.sched.AddPartition(scheduler.Partition{Name: "y", Exclusive: true})
}

func (s *storm) liveApps() []*app {
	apps := slices.SortedFunc(maps.Values(s.apps), func(a, b *app) int { return a.ID.Compare(b.ID) })
	return slices.DeleteFunc(apps, func(a *app) bool { return a.State.Final() || a.attempt == nil })
}

func (s *storm) submitOne() {
	s.submit(func(sub *Submission) {
		sub.Queue, sub.User.Name, sub.KeepContainers = oneOf(s, stormQueues...), oneOf(s, "alice", "bob"), s.oneIn(2)
		sub.Gang = scheduler.Gang{Size: gb, Count: oneOf[int32](s, 0, 0, 0, 3)}
	})
}

func (s *storm) masterAsks(a *app) {
	ask := Ask{Attempt: a.attempt.id, ResponseID: a.attempt.responseID, Wait: oneOf(s, 0, time.Second)}
	anySize := func() model.Resources { return gb.Times(oneOf[int64](s, 1, 1, 2, 3)) }
	if mine := a.containers.sorted(); len(mine) > 0 && s.oneIn(2) {
		c := oneOf(s, mine...)
		if ask.Resizes = []Resize{{Container: c.ID, Version: c.Version, Size: anySize()}}; s.oneIn(6) {
			ask.Release = append(ask.Release, oneOf(s, c, oneOf(s, mine...)).ID)
		}
		if s.spareToo && s.oneIn(2) {
			ask.Resizes[0].Promote, ask.Resizes[0].Demote = c.opportunistic, !c.opportunistic
		}
	}
	if !s.oneIn(3) {
		all := scheduler.Request{Priority: s.random.Int32N(2), Name: scheduler.AnyHost, Size: anySize(), Gang: s.oneIn(4),
			Count: oneOf[int32](s, 0, 1, 2, 3, 4, 5, 100_000, math.MaxInt32), Partition: new(s.anyPartition())}
		if s.oneIn(4) {
			all.Strict, ask.Requests = s.oneIn(2), []scheduler.Request{{Priority: all.Priority, Name: s.anyNode().Host, Count: 2}}
		}
		ask.Requests = append(ask.Requests, all)
	}
	if s.spareToo && s.oneIn(2) {
		ask.Requests, ask.Opportunistic = nil, ask.Requests
	}
	s.Allocate(ask, func(*Allocation, error) {})
}

func (s *storm) crash() {
	running := map[model.NodeID][]Grant{}
	for _, c := range slices.SortedFunc(maps.Values(s.allContainers()), byID) {
		if c.handedOver {
			running[c.node.ID] = append(running[c.node.ID], s.describe(c))
		}
	}
	s.launched = len(s.launches)
	s.restart()
	s.addPartitions()
	for i := 1; i <= stormNodes; i++ {
		s.join(i, running[nodeID(i)]...)
	}
	for _, a := range s.liveApps() {
		if a.attempt.launched {
			_, _ = s.Register(Registration{Attempt: a.attempt.id})
		}
	}
}

func (s *storm) explainAll() {
	for round := 0; ; round++ {
		if next := s.Settle(); next.IsZero() || next.After(s.clock) {
			break
		} else if round > 50 {
			s.t.Fatalf("the manager always has more to do at this instant")
		}
	}
	for _, a := range s.liveApps() {
		s.sched.Explain(a.ID, s.clock)
		s.sched.Headroom(a.ID)
	}
}

// changeCluster takes one action of an administrator, a node or the store. A refusal is as good as a success.
func (s *storm) changeCluster() {
	node := 1 + s.random.IntN(stormNodes)
	switch id := nodeID(node); s.random.IntN(9) {
	case 0:
		if queues := s.anyQueues(); s.sched.Reconfigure(queues) == nil {
			s.queues = queues
		}
	case 1:
		s.Relabel(id, s.anyPartition(), nil)
	case 2:
		_ = s.ResizeNodes(map[model.NodeID]model.Resources{id: gb.Times(oneOf[int64](s, 0, 2, 4, 8, 8))})
		if s.oneIn(3) {
			s.LimitOvercommit(id, oneOf(s, 0, time.Second))
		}
	case 3:
		if s.oneIn(3) {
			s.UnregisterNode(id)
		} else if n := s.nodes[id]; n == nil || !n.state.Active() {
			s.join(node)
		}
	case 4:
		if all := slices.SortedFunc(maps.Values(s.allContainers()), byID); len(all) > 0 {
			s.exit(s.describe(oneOf(s, all...)), 1)
		}
	case 5:
		s.beat(id)
	case 6:
		if s.slowStore = s.oneIn(4); s.underWay != nil {
			s.commit(nil)
		}
	case 7:
		if s.oneIn(4) {
			s.crash()
		}
	default:
		_ = s.sched.RemovePartition(oneOf(s, "x", "y"))
		s.addPartitions()
	}
}

func (s *storm) step() {
	apps := s.liveApps()
	if len(apps) == 0 || len(apps) < 5 && s.oneIn(10) {
		s.submitOne()
		return
	}
	a, unheard := oneOf(s, apps...), func(error) {}
	switch owner, action := (scheduler.User{Name: a.User}), s.random.IntN(22); {
	case action < 7:
		s.masterAsks(a)
	case action < 16:
		s.changeCluster()
	case action == 16:
		s.Move(a.ID, owner, oneOf(s, stormQueues...), unheard)
	case action == 17:
		s.SetPriority(a.ID, owner, s.random.Int32N(5), unheard)
	case action == 18 && s.oneIn(3):
		s.Kill(a.ID, owner, "", unheard)
	case action == 19:
		s.explainAll()
	default:
		s.wait(oneOf(s, time.Second, 2*time.Second, 20*time.Second))
	}
}

func (s *storm) run(t *testing.T) {
	s.rig = newRig(t, func(r *rig) {
		r.queues, r.settings.MaxAttempts = s.anyQueues(), 4
		r.settings.Spare = SpareSettings{Enabled: s.spareToo, NodesUsed: 2, SortInterval: time.Second}
	})
	s.crash()
	for range 250 {
		if s.step(); s.oneIn(3) {
			continue // the next action comes before the scheduler has run
		}
		for s.settle(); s.launched < len(s.launches); s.launched++ {
			launch := s.launches[s.launched]
			s.Launched(launch.Grant, nil)
			_, _ = s.Register(Registration{Attempt: launch.ID.Attempt})
		}
	}
}

func TestMastersAndAdministratorsAtOnce(t *testing.T) {
	preempted := 0
	for seed := range uint64(90) {
		s := &storm{random: rand.New(rand.NewPCG(seed, 1)), base: scheduler.DefaultConfig(), spareToo: seed >= 60}
		if seed%3 > 0 {
			s.base.Calculator = scheduler.Dominant
		}
		if seed%3 == 2 {
			s.base.Kind = scheduler.Fair
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s.run(t)
			preempted += strings.Count(s.logged.String(), "container preempted")
		})
	}
	if preempted == 0 {
		t.Error("no run came as far as preemption")
	}
}
