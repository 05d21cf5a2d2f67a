package scheduler

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/model"
)

// Snapshot is a scheduler's state at one moment. It shares nothing that will change, so other goroutines may ask it
// what would happen. Each answer comes from a scheduler of its own, built from the snapshot.
type Snapshot struct {
	Taken time.Time

	conf       Config
	inForce    map[string][]Entitlement
	epoch      int64
	paused     bool
	partitions []Partition
	nodes      []nodeCopy
	apps       []appCopy
	past       []PastUse
	size       int
}

type nodeCopy struct {
	Node
	free     model.Resources
	draining bool
}

type appCopy struct {
	Submission
	attempt                Attempt
	gangStarted            bool
	times                  Times
	used                   map[string]model.Resources // by partition
	containers             []containerCopy
	asks                   []askCopy
	blacklist, amBlacklist map[string]struct{}
}

type containerCopy struct {
	id       model.ContainerID
	node     *model.NodeID // a node's id never changes
	shape    *shape
	borrowed bool
}

type askCopy struct {
	key                    askKey
	shape                  *shape
	partition              string
	count, turn            int64
	strict, gang           bool
	constraint             *Constraint
	places                 []place
	missedSince, holdAfter time.Time
	held                   []model.NodeID
}

// Snapshot copies the state with every container, as Forecast needs it.
func (s *Scheduler) Snapshot(now time.Time) *Snapshot {
	sn := s.Outline(now)
	for i := range sn.apps {
		copied := &sn.apps[i]
		copied.containers = nil
		for c := range s.containers.of(s.apps[copied.ID]) {
			copied.containers = append(copied.containers, c.copy())
		}
		sn.size += len(copied.containers)
	}
	return sn
}

// Outline is Snapshot with only the containers on nodes that are held or have allocation tags.
// That is enough for Demand. Try then misses a backfill onto a node that is not held yet.
func (s *Scheduler) Outline(now time.Time) *Snapshot {
	sn := &Snapshot{Taken: now, conf: s.reservations.configured, inForce: maps.Clone(s.reservations.inForce), epoch: s.epoch, paused: s.paused, past: s.PastUsage(now)}
	onHeld := map[*app][]containerCopy{}
	for _, p := range s.pools[1:] {
		if !p.removed {
			sn.partitions = append(sn.partitions, p.Partition)
		}
	}
	sn.nodes = make([]nodeCopy, 0, len(s.nodes))
	for n := range s.allNodes() {
		sn.nodes = append(sn.nodes, nodeCopy{Node{n.id, n.rack.name, n.capacity, n.pool.Name, n.attributes}, n.free, n.draining})
		if n.hold != nil || len(n.tags) > 0 {
			for c := range s.containers.on(n) {
				onHeld[c.share.app] = append(onHeld[c.share.app], c.copy())
			}
		}
	}
	sn.apps = make([]appCopy, 0, len(s.apps))
	for _, a := range s.apps {
		if a.stage != noAttempt {
			sn.apps = append(sn.apps, a.copy(onHeld[a]))
		}
	}
	slices.SortFunc(sn.apps, func(a, b appCopy) int { return a.ID.Compare(b.ID) })
	sn.size = len(sn.nodes) + len(sn.apps) + len(s.queues)
	return sn
}

// Size counts its queues, nodes, applications and containers, with which the work on it grows.
func (sn *Snapshot) Size() int { return sn.size }

// HasPartition is true for "", the default one.
func (sn *Snapshot) HasPartition(name string) bool {
	return name == "" || slices.ContainsFunc(sn.partitions, func(p Partition) bool { return p.Name == name })
}

func (c *container) copy() containerCopy {
	return containerCopy{c.id(), &c.node.id, c.shape, c.borrowed}
}

func (a *app) copy(containers []containerCopy) appCopy {
	copied := appCopy{
		Submission: Submission{ID: a.id, User: a.user, Name: a.name, Tags: a.tags, Queue: a.queue.path, Priority: new(a.priority),
			Unmanaged: len(a.master) == 0, AM: slices.Clone(a.master), Partition: new(a.partition), Gang: a.gang},
		attempt:     Attempt{ID: a.attemptID(), Running: a.stage == active, Gathered: a.gathered, After: a.after},
		gangStarted: a.gangStarted, times: a.times,
		used: map[string]model.Resources{}, containers: containers, blacklist: maps.Clone(a.blacklist), amBlacklist: maps.Clone(a.amBlacklist),
	}
	for i := range copied.AM {
		copied.AM[i].Partition = new(a.masterPool.Name)
	}
	for _, sh := range a.shares {
		if sh != nil && sh.Containers > 0 {
			copied.used[sh.pool.Name] = sh.Used
		}
	}
	for _, k := range a.sortedAsks() {
		if k.count > 0 && k.resizes == nil {
			copied.asks = append(copied.asks, k.copy())
		}
	}
	return copied
}

func (k *ask) copy() askCopy {
	copied := askCopy{key: k.key, shape: k.shape, partition: k.share.pool.Name, count: k.count, turn: k.turn, strict: k.strict, gang: ownGang(k),
		constraint: k.constraint, missedSince: k.missedSince, holdAfter: k.holdAfter}
	for _, p := range slices.Concat(k.hosts.places, k.racks.places) {
		copied.places = append(copied.places, place{name: p.name, count: p.count, strict: p.strict})
	}
	if k.bids != nil && k.bids[0].hold != nil {
		for _, n := range k.bids[0].hold.nodes {
			copied.held = append(copied.held, n.id)
		}
	}
	return copied
}

// build returns a scheduler in the snapshot's state.
func (sn *Snapshot) build() (*Scheduler, error) {
	last := sn.epoch
	for i := range sn.apps {
		for _, c := range sn.apps[i].containers {
			last = max(last, c.id.Epoch()) // epochs may have wrapped round
		}
	}
	s, err := New(sn.conf, last+1)
	if err != nil {
		return nil, err
	}
	s.now, s.paused = sn.Taken, sn.paused
	if len(sn.inForce) > 0 {
		s.reservations.inForce = maps.Clone(sn.inForce)
		s.replace(sn.conf)
	}
	s.RestorePastUsage(sn.past, sn.Taken)
	for _, p := range sn.partitions {
		err = errors.Join(err, s.AddPartition(p))
	}
	for _, n := range sn.nodes {
		err = errors.Join(err, s.AddNode(n.Node), s.DrainNode(n.ID, n.draining))
	}
	for i := 0; i < len(sn.apps) && err == nil; i++ {
		err = s.restoreApp(&sn.apps[i])
	}
	if err != nil {
		return nil, err
	}
	for _, copied := range sn.nodes {
		n := s.nodes[copied.ID]
		n.free = copied.free
		n.pool.room.update(n)
	}
	return s, nil
}

func (s *Scheduler) restoreApp(copied *appCopy) error {
	if _, err := s.Recover(copied.Submission); err != nil {
		return err
	}
	a := s.apps[copied.ID]
	a.gangStarted = copied.gangStarted
	if err := s.StartAttempt(copied.attempt); err != nil {
		return err
	}
	a.blacklist, a.amBlacklist = copied.blacklist, copied.amBlacklist
	s.SetTimes(a.id, copied.times)
	for _, c := range slices.Backward(copied.containers) {
		n := s.nodes[*c.node]
		s.start(c.id, container{share: s.shareOf(a, n.pool), node: n, shape: c.shape, borrowed: c.borrowed})
	}
	for partition, used := range copied.used {
		share := s.shareOf(a, s.pool(partition))
		s.charge(share, new(used.Minus(share.Used)), 1, 0) // the containers that an outline leaves out
	}
	for _, from := range copied.asks {
		k := s.askFor(a, from.key)
		k.strict, k.gang, k.constraint, k.turn = from.strict, from.gang, from.constraint, from.turn
		for _, p := range from.places {
			k.setPlace(p.name, p.count, p.strict)
		}
		s.reshape(k, from.shape.size, s.poolOrPlaceholder(from.partition), from.shape.tags)
		s.setCount(k, from.count)
	}
	s.regroup(a)
	for _, from := range copied.asks {
		k := a.asks[from.key]
		k.missedSince, k.holdAfter = from.missedSince, from.holdAfter
		var held []*node
		for _, id := range from.held {
			held = append(held, s.nodes[id])
		}
		if len(held) > 0 && k.bids != nil {
			s.takeHold(k.bids[0], held)
		}
	}
	return nil
}

// Trial is what would become of a submission.
type Trial struct {
	Queue string
	// Waits is empty if the master and all that it asks for would be granted at once.
	Waits []Explanation
}

// trialPatience covers the short pauses of Schedule, such as that between passes of backfill.
const trialPatience = time.Second

// Try submits an application to a copy, and has its master ask for the requests. An error is the one that Submit or Ask
// would give. Of the applications that hold what it waits for, it names those that visible allows.
func (sn *Snapshot) Try(sub Submission, after []Dependency, requests []Request, visible func(model.AppID) bool) (Trial, error) {
	s, err := sn.build()
	if err != nil {
		return Trial{}, err
	}
	s.preemption.at = sn.Taken.Add(time.Hour) // an outline lacks the victims, and a start that needs them is a wait
	s.Schedule(sn.Taken)
	admission, err := s.Submit(sub)
	if err != nil {
		return Trial{}, err
	}
	trial, attempt, now := Trial{Queue: admission.Queue}, model.AttemptID{App: sub.ID, Seq: 1}, sn.Taken
	if admission.Lifetime > 0 {
		s.SetTimes(sub.ID, Times{Deadline: now.Add(admission.Lifetime)})
	}
	reasons := func() []Reason {
		next := s.Schedule(now).Next
		for due(next, sn.Taken.Add(trialPatience)) && s.Binding(sub.ID, now).Code != "" {
			now = next
			next = s.Schedule(now).Next
		}
		return s.Explain(sub.ID, now)
	}
	if err := s.StartAttempt(Attempt{ID: attempt, After: after}); err != nil {
		return trial, err
	}
	waits := reasons()
	if err := s.Ask(attempt, requests); err != nil {
		return trial, err
	}
	if len(waits) == 0 {
		waits = reasons()
	}
	for _, r := range waits {
		r.Holders = slices.DeleteFunc(r.Holders, func(h Holder) bool { return h.App == sub.ID || !visible(h.App) })
		trial.Waits = append(trial.Waits, s.Describe(r))
	}
	return trial, nil
}
