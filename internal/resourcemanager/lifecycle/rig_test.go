package lifecycle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

var (
	alice = scheduler.User{Name: "alice"}
	gb    = model.Resources{1024, 1}

	errPending = errors.New("no answer yet")
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rig plays the owner, the store and the nodes of a Manager.
type rig struct {
	*Manager
	t        failer
	settings Settings
	queues   scheduler.Config
	clock    time.Time
	logged   bytes.Buffer

	slowStore   bool // a save waits for commit
	underWay    *Changes
	records     map[model.AppID][]byte
	submissions map[model.AppID]Submission
	knownNodes  map[model.NodeID]bool
	launches    []Launch
}

func newRig(t failer, adjust ...func(*rig)) *rig {
	r := &rig{
		t: t, clock: time.UnixMilli(1_700_000_000_000), queues: scheduler.DefaultConfig(),
		records: map[model.AppID][]byte{}, submissions: map[model.AppID]Submission{}, knownNodes: map[model.NodeID]bool{},
		settings: Settings{
			Types: model.BaseResourceTypes(), Epoch: -1, MaxAttempts: 2, GlobalMaxAttempts: 4, MaxCompletedApps: 100, MaxDiagnostics: 1024,
			AMExpiry: 10 * time.Minute, NodeExpiry: time.Hour, AllocationExpiry: 5 * time.Minute, HeartbeatInterval: time.Second, RecoveryWait: 10 * time.Second,
		},
	}
	r.queues.Defaults.AMShare = new(1.0)
	for _, change := range adjust {
		change(r)
	}
	r.restart()
	return r
}

// restart is a crash: only what was committed is left.
func (r *rig) restart() {
	r.settings.Epoch++
	sched, err := scheduler.New(r.queues, r.settings.Epoch)
	r.must(err)
	r.Manager, r.underWay = New(r.settings, sched, r, slog.New(slog.NewTextHandler(&r.logged, &slog.HandlerOptions{Level: slog.LevelDebug}))), nil
	var apps []StoredApp
	for id, encoded := range r.records {
		stored := StoredApp{Submission: r.submissions[id]}
		r.must(json.Unmarshal(encoded, &stored.Record))
		apps = append(apps, stored)
	}
	r.Advance(r.clock)
	r.Recover(apps, slices.Collect(maps.Keys(r.knownNodes)))
	r.settle()
}

func (r *rig) Save(changes Changes)   { r.underWay = &changes }
func (r *rig) LaunchAM(launch Launch) { r.launches = append(r.launches, launch) }

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) commit(err error) {
	changes := r.underWay
	if r.underWay = nil; err == nil {
		for _, id := range changes.RemovedApps {
			delete(r.records, id)
		}
		for _, change := range changes.Apps {
			r.records[change.Record.ID], _ = json.Marshal(change.Record)
		}
		maps.Copy(r.knownNodes, changes.Nodes)
		maps.DeleteFunc(r.knownNodes, func(_ model.NodeID, known bool) bool { return !known })
	}
	r.Saved(err)
	r.settle()
}

func (r *rig) settle() {
	r.t.Helper()
	r.Settle()
	if r.underWay != nil && !r.slowStore {
		r.commit(nil)
	}
	r.must(r.sched.Check())
	scheduled := r.allContainers()
	maps.DeleteFunc(scheduled, func(id model.ContainerID, c *container) bool {
		_, promoting := r.sched.Container(id)
		return c.opportunistic && !promoting
	})
	if got, want := int64(len(scheduled)), r.sched.Cluster().Containers; got != want {
		r.t.Fatalf("the life cycles count %d containers, and the scheduler %d", got, want)
	}
	if log := r.logged.String(); strings.Contains(log, "disagrees") || strings.Contains(log, "does not fit") {
		r.t.Fatalf("%s", log)
	}
}

func (r *rig) wait(d time.Duration) {
	r.clock = r.clock.Add(d)
	r.Advance(r.clock)
	r.settle()
}

func nodeID(i int) model.NodeID { return model.NodeID{Host: fmt.Sprintf("n%d", i), Port: 1} }

func (r *rig) join(i int, running ...Grant) {
	r.RegisterNode(registrationOf(i, running))
	r.settle()
}

// submit returns the application's id, and where the answer will be.
func (r *rig) submit(adjust ...func(*Submission)) (model.AppID, *error) {
	s := Submission{Context: []byte("context"), Submission: scheduler.Submission{
		ID: model.AppID{Cluster: 1, Seq: int32(len(r.submissions) + 1)}, User: alice, Queue: "default",
		AM: []scheduler.Request{{Name: scheduler.AnyHost, Size: gb, Count: 1}},
	}}
	for _, change := range adjust {
		change(&s)
	}
	r.submissions[s.ID] = s
	return s.ID, r.call(func(done func(error)) { r.Submit(s, done) })
}

func (r *rig) call(command func(done func(error))) *error {
	answer := errPending
	command(func(err error) { answer = err })
	r.settle()
	return &answer
}

// start runs the master that was launched last, up to its registration.
func (r *rig) start() (Grant, Welcome) {
	r.t.Helper()
	master := r.launches[len(r.launches)-1].Grant
	r.Launched(master, nil)
	r.beat(master.Node)
	welcome, err := r.Register(Registration{Attempt: master.ID.Attempt, Host: master.Node.Host})
	r.must(err)
	r.settle()
	return master, welcome
}

func want(count int32) []scheduler.Request {
	return []scheduler.Request{{Priority: 1, Name: scheduler.AnyHost, Size: gb, Count: count}}
}

// allocate makes the attempt's next call. The allocation is nil while the call is held.
func (r *rig) allocate(attempt model.AttemptID, ask Ask) (allocation **Allocation, err error) {
	allocation, ask.Attempt = new(*Allocation), attempt
	if a := r.apps[attempt.App]; a != nil && a.attempt != nil {
		ask.ResponseID += a.attempt.responseID
	}
	r.Allocate(ask, func(a *Allocation, e error) { *allocation, err = a, e })
	r.settle()
	return allocation, err
}

func (r *rig) ask(attempt model.AttemptID, ask Ask) *Allocation {
	r.t.Helper()
	allocation, err := r.allocate(attempt, ask)
	r.must(err)
	return *allocation
}

// beat is the heartbeat of a node that runs all that it was given, but for those that have now finished.
func (r *rig) beat(id model.NodeID, finished ...model.ContainerExit) (orders *Orders) {
	h := Heartbeat{Node: id, Finished: finished}
	if n := r.nodes[id]; n != nil {
		h.ResponseID = n.responseID
		for _, c := range n.containers.sorted() {
			if c.handedOver && !slices.ContainsFunc(finished, func(e model.ContainerExit) bool { return e.ID == c.ID }) {
				h.Running = append(h.Running, c.ID)
			}
		}
	}
	r.Heartbeat(h, func(o Orders) { orders = &o })
	r.settle()
	return orders
}

func (r *rig) exit(c Grant, status model.ExitStatus) *Orders {
	return r.beat(c.Node, model.ContainerExit{ID: c.ID, Status: status})
}

// expectApp checks the state and the number of the latest attempt, as a client sees them.
func (r *rig) expectApp(id model.AppID, state AppState, attempt int32, diagnostics string) AppView {
	r.t.Helper()
	view, err := r.App(id, alice)
	r.must(err)
	got := int32(0)
	if last := view.LastAttempt(); last != nil {
		got = last.ID.Seq
	}
	if view.State != state || got != attempt || !strings.Contains(view.Diagnostics, diagnostics) {
		r.t.Fatalf("%s is %s in attempt %d with %q; want %s in attempt %d with %q", id, view.State, got, view.Diagnostics, state, attempt, diagnostics)
	}
	return view
}

func (r *rig) expectFault(err error, fault Fault) {
	r.t.Helper()
	if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Fault != fault {
		r.t.Fatalf("got %v; want fault %d", err, fault)
	}
}

// allContainers goes by the nodes' lists, and so checks them against the applications' lists and the index.
func (m *Manager) allContainers() map[model.ContainerID]*container {
	all := map[model.ContainerID]*container{}
	for _, n := range m.nodes {
		spare := n.spareUsed
		for i, c := range n.containers {
			if c.opportunistic {
				spare = spare.Minus(c.Size)
			}
			if all[c.ID] = c; int(c.placeOnNode) != i || c.app.containers[c.placeInApp] != c || m.container(c.ID) != c {
				panic("the lists of containers disagree on " + c.ID.String())
			}
		}
		if spare != (model.Resources{}) {
			panic("the opportunistic containers do not add up on " + n.ID.String())
		}
	}
	if len(all) != m.containers.count {
		panic("the index has a container that no node has")
	}
	return all
}
