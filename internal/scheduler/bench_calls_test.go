package scheduler

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/clew-project/clew/internal/model"
)

// These benchmarks make the calls that a ResourceManager makes under `go run ./bench allocate admit`.

const (
	callNodes, callApps = 2000, 500
	callContainers      = 60_000
	callAsk             = 10
)

var oneGB = model.Resources{1024, 1}

func heapBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// callCluster has masters that ask in turn, and nodes whose containers end together.
type callCluster struct {
	b       *testing.B
	s       *Scheduler
	random  *rand.Rand
	onNode  [callNodes][]model.ContainerID // by port
	running int
	turn    int
}

func (c *callCluster) allocate() {
	app := c.random.Int32N(callApps)
	must(c.b, c.s.Ask(firstAttempt(app), []Request{{Name: AnyHost, Size: oneGB, Count: callAsk}}))
	grants := c.s.Schedule(start).Grants
	for i := range grants {
		g := &grants[i]
		c.onNode[g.Node.Port] = append(c.onNode[g.Node.Port], g.ID)
	}
	c.running += len(grants)
	c.s.Headroom(appID(app))
}

func (c *callCluster) heartbeat() {
	c.turn = (c.turn + 1) % callNodes
	ids := &c.onNode[c.turn]
	ending := min(len(*ids), 2*callAsk)
	for _, id := range (*ids)[:ending] {
		c.s.Release(id)
	}
	*ids, c.running = append((*ids)[:0], (*ids)[ending:]...), c.running-ending
	c.s.Schedule(start)
}

// BenchmarkCalls times one ask, its grants and as many releases.
func BenchmarkCalls(b *testing.B) {
	conf := DefaultConfig()
	conf.Root.Children, conf.Defaults = nil, Settings{AMShare: new(1.0), UserLimitFactor: new(10.0)}
	benchTree(&conf.Root, 2)
	c := &callCluster{b: b, s: mustNew(b, conf), random: rand.New(rand.NewPCG(1, 2))}
	for i := range c.onNode {
		c.onNode[i] = make([]model.ContainerID, 0, 256)
	}
	bare := heapBytes()
	for i := range int32(callNodes) {
		must(b, c.s.AddNode(Node{ID: model.NodeID{Host: fmt.Sprint("h", i), Port: i}, Capacity: model.Resources{256 << 10, 256}}))
	}
	withNodes := heapBytes()
	for i := range int32(callApps) {
		_, err := c.s.Submit(Submission{ID: appID(i), User: User{Name: fmt.Sprint("u", i%250)}, Unmanaged: true,
			Queue: fmt.Sprintf("root.q%d.q%d", i%10, i/10%10)})
		must(b, err)
		must(b, c.s.StartAttempt(Attempt{ID: firstAttempt(i)}))
	}
	c.s.Schedule(start)
	withApps := heapBytes()
	for b.Loop() {
		for c.allocate(); c.running > callContainers; {
			c.heartbeat()
		}
	}
	b.ReportMetric((withNodes-bare)/callNodes, "B/node")
	b.ReportMetric((heapBytes()-withApps)/float64(c.running), "B/container")
}

// BenchmarkSubmitToAPile times a submission, and the question why it waits, behind others that wait too.
func BenchmarkSubmitToAPile(b *testing.B) {
	for _, limit := range []struct {
		name  string
		nodes int32
		tune  func(*Config)
	}{
		{"no-nodes", 0, func(*Config) {}},
		{"am-share", 100, func(*Config) {}},
		{"user-am-share", 100, func(c *Config) { c.Defaults.UserLimitFactor = new(0.01) }},
		{"running-limit", 100, func(c *Config) { c.Defaults.MaxRunningApps = new(10) }},
	} {
		for _, pile := range []int32{1000, 70_000} {
			b.Run(fmt.Sprintf("%s/pile=%d", limit.name, pile), func(b *testing.B) {
				conf := DefaultConfig()
				conf.MaxApps = 0
				limit.tune(&conf)
				s := mustNew(b, conf)
				for i := range limit.nodes {
					must(b, s.AddNode(Node{ID: model.NodeID{Host: "h", Port: i}, Capacity: model.Resources{64 << 10, 32}}))
				}
				submitToAPile(b, s, pile)
			})
		}
	}
}

func submitToAPile(b *testing.B, s *Scheduler, pile int32) {
	var users [32]User
	for i := range users {
		users[i].Name = fmt.Sprint("u", i)
	}
	submit := func(i int32) {
		_, err := s.Submit(Submission{ID: appID(i), User: users[int(i)%len(users)], Queue: defaultName, AM: []Request{{Name: AnyHost, Size: oneGB}}})
		must(b, err)
		must(b, s.StartAttempt(Attempt{ID: firstAttempt(i)}))
	}
	bare := heapBytes()
	for i := range pile {
		submit(i)
	}
	s.Schedule(start)
	each := (heapBytes() - bare) / float64(pile)
	for b.Loop() {
		submit(pile)
		s.Schedule(start)
		if s.Binding(appID(pile), start).Code == "" {
			b.Fatal("it does not wait")
		}
		s.RemoveApp(appID(pile))
	}
	b.ReportMetric(each, "B/app")
}
