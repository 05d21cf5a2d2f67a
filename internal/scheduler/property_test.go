package scheduler

import (
	"flag"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/clew-project/clew/internal/model"
)

func TestMain(m *testing.M) {
	// Flags on the command line are parsed later, and win.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true", "rapid.steps": "60", "rapid.checks": "40"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// twins are two schedulers that get the same commands. Only the first is asked for explanations,
// and both must decide alike.
type twins struct {
	s, other *Scheduler
	now      time.Time
	lastApp  int32
	seen     map[model.ContainerID]bool
	warned   map[model.ContainerID]time.Time
}

func (w *twins) do(command func(s *Scheduler)) {
	command(w.s)
	command(w.other)
}

func randomNode(t *rapid.T) model.NodeID {
	return model.NodeID{Host: fmt.Sprint("h", upTo(t, "host", 0, 5)), Port: int32(upTo(t, "port", 1, 2))}
}

func randomSize(t *rapid.T) model.Resources {
	return model.Resources{pick[int64](t, "memory", 1024, 1024, 2048, 3000, 6144), pick[int64](t, "vcores", 1, 1, 2, 4)}
}

func randomCapacity(t *rapid.T) model.Resources {
	return model.Resources{pick[int64](t, "memory", 8192, 4096, 2500), pick[int64](t, "vcores", 8, 4)}
}

func randomPartition(t *rapid.T) string { return pick(t, "partition", "", "", "", "", "shared", "own") }

func (w *twins) app(t *rapid.T) *app {
	if len(w.s.apps) == 0 {
		w.submit(t)
	}
	if len(w.s.apps) == 0 {
		t.Skip("no application")
	}
	apps := w.s.sortedApps()
	return apps[upTo(t, "app", 0, len(apps)-1)]
}

func (w *twins) container(t *rapid.T) model.ContainerID {
	containers := w.s.Containers(w.app(t).id)
	if len(containers) == 0 {
		return model.ContainerID{}
	}
	return containers[upTo(t, "container", 0, len(containers)-1)].ID
}

func (w *twins) queue(t *rapid.T) string {
	var paths []string
	for q := range w.s.root.subtree() {
		if q.leaf {
			paths = append(paths, q.path)
		} else if q.conf.AutoCreate != nil {
			paths = append(paths, q.path+".x", q.path+".y", q.path+".z", q.path+".deep.x")
		}
	}
	return pick(t, "queue", paths...)
}

func (w *twins) addNode(t *rapid.T) {
	id := randomNode(t)
	n := Node{ID: id, Rack: fmt.Sprint("/r", id.Host[1]%2), Capacity: randomCapacity(t), Partition: randomPartition(t),
		Attributes: map[string]string{"rm.yarn.io/os": pick(t, "os", "a", "b")}}
	w.do(func(s *Scheduler) { _ = s.AddNode(n) })
}

func (w *twins) submit(t *rapid.T) {
	w.lastApp++
	sub := Submission{ID: appID(w.lastApp), User: User{Name: fmt.Sprint("u", upTo(t, "user", 0, 2))}, Queue: w.queue(t),
		Priority: new(int32(upTo(t, "priority", 0, 2))), Unmanaged: oneIn(t, "unmanaged", 3),
		AM: []Request{{Name: AnyHost, Size: model.Resources{pick[int64](t, "am", 1024, 2048), 1}}}}
	if oneIn(t, "declares a gang", 4) {
		sub.Gang = Gang{Size: model.Resources{1024, 1}, Count: int32(upTo(t, "gang", 1, 4))}
	}
	sub.Name, sub.Tags = pick(t, "name", "a", "b"), []string{pick(t, "time", "", "clew.time=10s", "clew.time=10m"), pick(t, "quorum", "", "", "clew.gang=3")}
	var after []Dependency
	if oneIn(t, "depends", 6) {
		after = []Dependency{{App: appID(w.lastApp - 1)}}
	}
	w.do(func(s *Scheduler) {
		if _, err := s.Submit(sub); err == nil {
			must(t, s.StartAttempt(Attempt{ID: model.AttemptID{App: sub.ID, Seq: 1}, After: after}))
		}
	})
}

func (w *twins) ask(t *rapid.T) {
	id := w.app(t).attemptID()
	r := Request{Priority: int32(upTo(t, "priority", 0, 2)), Name: AnyHost, Size: randomSize(t),
		Count: int32(upTo(t, "count", 0, 8)), Partition: new(randomPartition(t)), Gang: oneIn(t, "gang", 5)}
	var requests []Request
	for range pick(t, "places", 0, 0, 0, 1, 3) {
		n := randomNode(t)
		r.Strict = oneIn(t, "strict", 3)
		requests = append(requests, Request{Priority: r.Priority, Name: pick(t, "name", n.Host, n.String(), "/r0", "/r1"),
			Count: int32(upTo(t, "count", 0, 8)), Strict: oneIn(t, "strictPlace", 4)})
	}
	requests = append(requests, r)
	w.do(func(s *Scheduler) { _ = s.Ask(id, requests) })
}

func (w *twins) askTagged(t *rapid.T) {
	id := w.app(t).attemptID()
	tag := Constraint{Tags: []string{pick(t, "target", "x", "y")}, RackScope: oneIn(t, "rack", 3),
		Namespace: Namespace{Kind: pick(t, "namespace", OwnApp, AllApps, OtherApps)}, Max: pick[int32](t, "max", 0, 1, math.MaxInt32)}
	tag.Min = tag.Max / math.MaxInt32
	attribute := Constraint{Attribute: "os", Values: []string{"a"}, Negate: oneIn(t, "negate", 2)}
	both := []Constraint{tag, attribute}
	r := TaggedRequest{Priority: int32(upTo(t, "priority", 2, 4)), Turn: int64(upTo(t, "turn", 0, 2)),
		Size: randomSize(t), Count: int32(upTo(t, "count", 0, 5)),
		Tags: []string{pick(t, "tag", "x", "y")}, Gang: oneIn(t, "gang", 5),
		Constraint: pick(t, "constraint", &tag, nil, &attribute, &Constraint{And: both}, &Constraint{Or: both})}
	w.do(func(s *Scheduler) { _ = s.AskTagged(id, []TaggedRequest{r}) })
}

func (w *twins) changeNode(t *rapid.T) {
	id, capacity, partition, on := randomNode(t), randomCapacity(t), randomPartition(t), oneIn(t, "on", 3)
	changes := []func(s *Scheduler){
		func(s *Scheduler) { s.RemoveNode(id) },
		func(s *Scheduler) { s.SetNodeLoad(id, float64(capacity[1])/10) },
		func(s *Scheduler) { _ = s.ResizeNode(id, capacity) },
		func(s *Scheduler) { _ = s.RelabelNode(id, partition) },
		func(s *Scheduler) { _ = s.DrainNode(id, on) },
		func(s *Scheduler) { _ = s.SetNodeAttributes(id, map[string]string{"rm.yarn.io/os": "a"}) },
		func(s *Scheduler) { s.PauseGrants(on && !s.paused) },
		func(s *Scheduler) {
			if s.RemovePartition(partition) != nil {
				_ = s.AddPartition(Partition{Name: partition, Exclusive: on})
			}
		},
	}
	w.do(changes[upTo(t, "change", 0, len(changes)-1)])
}

func (w *twins) changeApp(t *rapid.T) {
	id, queue, host, keep := w.app(t).attemptID(), w.queue(t), randomNode(t).Host, oneIn(t, "keep", 2)
	changes := []func(s *Scheduler){
		func(s *Scheduler) { s.RemoveApp(id.App) },
		func(s *Scheduler) { s.DependencyMet(id.App, appID(id.App.Seq-1)) },
		func(s *Scheduler) {
			s.SetTimes(id.App, Times{Began: w.now, Deadline: w.now.Add(time.Duration(id.App.Seq) * time.Minute)})
		},
		func(s *Scheduler) { _, _ = s.Move(id.App, queue) },
		func(s *Scheduler) { _, _ = s.SetPriority(id.App, 4) },
		func(s *Scheduler) { _ = s.Blacklist(id, []string{host}, []string{"h0", "/r0"}) },
		func(s *Scheduler) { _ = s.Blacklist(id, []string{"/r0"}, []string{host}) },
		func(s *Scheduler) {
			s.EndAttempt(id, keep)
			must(t, s.StartAttempt(Attempt{ID: model.AttemptID{App: id.App, Seq: id.Seq + 1}, AMBlacklist: []string{host}}))
		},
	}
	w.do(changes[upTo(t, "change", 0, len(changes)-1)])
}

func (w *twins) changeContainer(t *rapid.T) {
	id, size, n := w.container(t), randomSize(t), randomNode(t)
	old := Container{ID: model.NewContainerID(w.app(t).attemptID(), 0, int64(upTo(t, "number", 1, 9))), Node: n, Size: size}
	changes := []func(s *Scheduler){
		func(s *Scheduler) { s.Release(id) },
		func(s *Scheduler) { s.Requeue(id) },
		func(s *Scheduler) { _ = s.Resize(id, size) },
		func(s *Scheduler) { _ = s.RecoverContainer(old) },
	}
	w.do(changes[upTo(t, "change", 0, len(changes)-1)])
}

func (w *twins) reconfigure(t *rapid.T) {
	if oneIn(t, "reconfigure", 4) {
		conf := randomConfig(t, w.s.conf.Kind, w.s.conf.Calculator)
		w.do(func(s *Scheduler) { _ = s.Reconfigure(conf) })
	}
}

// promise is what an ask said before a call of Schedule.
type promise struct {
	count        int64
	gang, strict bool
	places       []string
}

func (w *twins) schedule(t *rapid.T) {
	w.now = w.now.Add(pick(t, "elapsed", 0, 0, 500*time.Millisecond, 3*time.Second, 30*time.Second))
	promises := map[*ask]*promise{}
	gathering := map[model.AppID]int64{}
	for _, a := range w.s.apps {
		if _, asked := a.members(); !a.gathered && a.attempt == 1 && asked == a.quorum && !slices.ContainsFunc(a.sortedAsks(), ownGang) {
			gathering[a.id] = asked
		}
		for _, k := range a.asks {
			promises[k] = &promise{count: k.count, gang: ownGang(k), strict: k.strict}
			for name := range k.places {
				promises[k].places = append(promises[k].places, name)
			}
		}
	}
	d, other := w.s.Schedule(w.now), w.other.Schedule(w.now)
	if !reflect.DeepEqual(d, other) {
		t.Fatalf("the twins disagree:\n%+v\n%+v", d, other)
	}
	if !d.Next.IsZero() && !d.Next.After(w.now) {
		t.Fatalf("it wants to be called again at %v, which is not after %v", d.Next, w.now)
	}
	w.checkKills(t, d)
	for _, g := range d.Grants {
		w.checkGrant(t, g, promises)
	}
	for k, p := range promises {
		if p.gang && k.count != 0 && k.count != p.count {
			t.Fatalf("a gang of %d was left with %d", p.count, k.count)
		}
	}
	for id, quorum := range gathering {
		granted := slices.DeleteFunc(slices.Clone(d.Grants), func(c Container) bool { return c.AM || c.ID.App() != id })
		if count := int64(len(granted)); count > 0 && count < quorum {
			t.Fatalf("%s started %d containers, and its quorum is %d", id, count, quorum)
		}
	}
	w.checkAnswers(t)
	if oneIn(t, "snapshot", 20) {
		w.checkSnapshot(t)
	}
}

// checkSnapshot has a copy answer each question, which must leave the original as its twin is.
func (w *twins) checkSnapshot(t *rapid.T) {
	snapshot := w.s.Snapshot(w.now)
	copied, err := snapshot.build()
	must(t, err)
	copied.Schedule(w.now)
	must(t, copied.Check())
	var history History
	history.Add("u0", "a", Run{Took: time.Minute, Held: model.Resources{4096, 4}})
	estimates, err := snapshot.Forecast(&history)
	must(t, err)
	for id, e := range estimates {
		if w.s.Ahead(id); !w.s.AwaitsStart(id) && w.s.apps[id].containers.count > 0 && !w.s.containers.newestOf(w.s.apps[id]).shape.master || !e.Latest.IsZero() && e.Latest.Before(e.Earliest) {
			t.Fatalf("%s has the estimate %+v", id, e)
		}
	}
	needs, err := w.s.Outline(w.now).Demand([]NodeSize{{Capacity: model.Resources{8192, 8}}})
	must(t, err)
	for _, need := range needs {
		if need.Nodes > need.Cleared {
			t.Fatalf("some of the nodes would stay empty: %+v", need)
		}
	}
}

func (w *twins) checkKills(t *rapid.T, d Decisions) {
	for _, v := range d.Warned {
		w.warned[v.ID] = w.now.Add(w.s.conf.Preemption.WaitBeforeKill)
	}
	for _, id := range d.Spared {
		delete(w.warned, id)
	}
	for _, v := range d.Killed {
		if at, ok := w.warned[v.ID]; !v.Recalled && (!ok || at.After(w.now)) {
			t.Fatalf("%s was killed without its full warning", v.ID)
		}
	}
}

func (w *twins) checkGrant(t *rapid.T, g Container, promises map[*ask]*promise) {
	if w.seen[g.ID] {
		t.Fatalf("%s was granted twice", g.ID)
	}
	w.seen[g.ID] = true
	c := w.s.container(g.ID)
	if c == nil {
		return // preempted at once
	}
	n, k := c.node, c.shape.ask
	if !w.s.fits(&g.Size, new(n.free.Plus(g.Size))) || n.draining || k.blacklisted(n) {
		t.Fatalf("%s is on %s, which has %v free or is barred", g.ID, n.id, n.free)
	}
	names := n.names()
	if p := promises[k]; p.strict && !slices.ContainsFunc(p.places, func(name string) bool { return slices.Contains(names[:], name) }) {
		t.Fatalf("%s is on %s, and only %v would do", g.ID, n.id, p.places)
	}
	if g.Borrowed != (k.share.pool != n.pool) || g.Borrowed && (n.pool.Exclusive || g.AM && !w.s.conf.MastersBorrow) {
		t.Fatalf("%s is in the wrong partition", g.ID)
	}
	for q := c.share.user.leaf; q.parent != nil && !n.pool.lends(); q = q.parent {
		if q.maximum[model.Memory] < q.parent.maximum[model.Memory] && q.Used[model.Memory] > q.maximum[model.Memory] {
			t.Fatalf("%s takes %s to %v, over %v", g.ID, q.queue.path, q.Used, q.maximum)
		}
	}
}

func (w *twins) checkAnswers(t *rapid.T) {
	for _, a := range w.s.sortedApps() {
		info, _ := w.s.App(a.id)
		reasons := w.s.Explain(a.id, w.now)
		if waits := info.PendingContainers > 0 || !info.Active; waits != (len(reasons) > 0) && !w.s.paused {
			t.Fatalf("%s waits=%t, with reasons %+v", a.id, waits, reasons)
		}
		for _, r := range reasons {
			if e := w.s.Describe(r); len(e.Message) < 10 || len(e.Fix) < 10 {
				t.Fatalf("%+v has no words", r)
			}
		}
		if len(reasons) > 0 && w.s.Binding(a.id, w.now).Code != reasons[0].Code {
			t.Fatalf("Binding and Explain disagree about %s", a.id)
		}
		w.do(func(s *Scheduler) {
			if room := s.Headroom(a.id); room != atLeastZero(room) {
				t.Fatalf("%s has a headroom of %v", a.id, room)
			}
		})
	}
}

func TestRandomCommandsKeepTheInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind, calculator := pick(t, "kind", Capacity, Fair, Capacity, FIFO), pick(t, "calculator", MemoryOnly, Dominant)
		if kind == Fair {
			calculator = Dominant
		}
		conf := randomConfig(t, kind, calculator)
		w := &twins{s: mustNew(t, conf), other: mustNew(t, conf), now: start,
			seen: map[model.ContainerID]bool{}, warned: map[model.ContainerID]time.Time{}}
		w.do(func(s *Scheduler) {
			must(t, s.AddPartition(Partition{Name: "shared"}))
			must(t, s.AddPartition(Partition{Name: "own", Exclusive: true}))
		})
		for range 4 {
			w.addNode(t)
		}
		steps := []func(*rapid.T){w.ask, w.ask, w.submit, w.changeContainer, w.changeContainer, w.askTagged,
			w.addNode, w.changeNode, w.changeApp, w.reconfigure, w.schedule}
		t.Repeat(map[string]func(*rapid.T){
			"step": func(t *rapid.T) {
				for range upTo(t, "batch", 1, 3) {
					steps[upTo(t, "command", 0, len(steps)-1)](t)
				}
				if !oneIn(t, "unscheduled", 4) {
					w.schedule(t)
				}
			},
			"": func(t *rapid.T) { w.do(func(s *Scheduler) { must(t, s.Check()) }) },
		})

		for _, a := range w.s.sortedApps() {
			w.s.RemoveApp(a.id)
		}
		w.s.PauseGrants(false)
		w.s.Schedule(w.now)
		must(t, w.s.Check())
		s := w.s
		if left := len(s.users) + len(s.waiters) + len(s.restless) + s.timers.Len() + len(s.gated) + len(s.queued) +
			len(s.preemption.warned) + len(s.backfill.loans) + len(s.backfill.timed) + len(s.increases) + s.containers.byID.count; left > 0 || s.Cluster().Usage != (Usage{}) {
			t.Fatalf("something is left of the applications: %+v", s)
		}
	})
}
