package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/clew-project/clew/internal/model"
)

// Scheduler holds the nodes, queues and applications of a cluster. It is not safe for concurrent use.
type Scheduler struct {
	calculator
	conf   Config
	epoch  int64
	serial int64 // numbers everything that needs a tie broken

	pools     []*pool // the default partition first; never shrinks
	nodes     map[model.NodeID]*node
	locations map[string]*location // by host and by rack
	largest   model.Resources      // of any node, type by type

	root      *queue
	queues    map[string]*queue   // by path
	named     map[string][]*queue // by the last part of the path
	idle      map[*queue]time.Time
	idleAt    time.Time // when an idle queue may next be due for removal
	newlyIdle bool
	apps      map[model.AppID]*app
	users     map[string]*account

	containers registry
	increases  map[*container]*ask // that wait

	// What commands leave for Schedule to do.
	changed      bool
	paused       bool
	stale        []*appShare // whose ranks, and those above them, are out of date
	grown        []*node     // that gained room
	shrunk       []Resized
	gangs        []*app                   // that wait for a declared gang, oldest first
	newGangs     []*ask                   // whose wait has not been timed yet
	queued       []*app                   // held up by a limit on running applications, oldest first
	newlyQueued  []*app                   // those of them that have not been checked yet, in no order; they may have left since
	reviewQueued bool                     // a limit may have been lifted, so all must be checked
	review       []*queueShare            // whose waiting masters may now be admitted
	gated        map[*queueShare]struct{} // that have waiting masters
	sweepAt      time.Time                // when all of those are next reviewed; zero if nothing has changed

	// Bids that are out of line, by what can let them back in.
	waiters  map[string]bidSet // room on a host or rack
	restless bidSet            // any change
	lull     lull
	timers   *btree.BTreeG[timer]

	moves       int64 // counts grants, resizes and the ends of holds
	fairVersion int64 // changes when fair shares may have
	tagVersion  int64 // changes when a tagged container starts or ends
	preemption  preemptionState
	backfill    backfillState
	ledger      ledger
	placing     bool // some queue has a placement other than Spread

	reservations reservations

	now  time.Time
	next time.Time
	out  Decisions
}

// New returns a scheduler with no nodes. The epoch goes into the ids of the containers that it grants.
func New(conf Config, epoch int64) (*Scheduler, error) {
	if err := conf.Validate(); err != nil {
		return nil, err
	}
	s := &Scheduler{
		epoch:     epoch,
		nodes:     map[model.NodeID]*node{},
		locations: map[string]*location{},
		idle:      map[*queue]time.Time{},
		apps:      map[model.AppID]*app{},
		users:     map[string]*account{},
		increases: map[*container]*ask{},
		gated:     map[*queueShare]struct{}{},
		waiters:   map[string]bidSet{},
		restless:  bidSet{},
		timers:    btree.NewBTreeGOptions(timer.before, btree.Options{NoLocks: true}),
	}
	s.preemption.warned = map[*container]Victim{}
	s.backfill = backfillState{timed: map[*app]struct{}{}, loans: map[*container]loan{}}
	s.ledger.meters = map[pastKey]*meter{}
	s.types = 1
	if conf.Calculator == Dominant {
		s.types = len(conf.Types)
	}
	s.apply(conf)
	s.addPool(Partition{Exclusive: true})
	return s, nil
}

// Reconfigure replaces the configuration, or refuses the new one whole. Running containers are left alone,
// even where they are now over a limit.
func (s *Scheduler) Reconfigure(conf Config) error {
	if err := conf.Validate(); err != nil {
		return err
	}
	switch {
	case conf.Kind != s.conf.Kind:
		return &ConfigError{Setting: "scheduler.class", Problem: "changing it needs a restart"}
	case conf.Calculator != s.conf.Calculator:
		return &ConfigError{Setting: "resource-calculator", Problem: "changing it needs a restart"}
	case conf.MastersBorrow != s.conf.MastersBorrow:
		return &ConfigError{Setting: "am.allow-non-exclusive-allocation", Problem: "changing it needs a restart"}
	case conf.PortInNodeName != s.conf.PortInNodeName:
		return &ConfigError{Setting: "include-port-in-node-name", Problem: "changing it needs a restart"}
	case !slices.Equal(conf.Types, s.conf.Types):
		return &ConfigError{Setting: "resource-types", Problem: "changing them needs a restart"}
	}
	expanded := s.expanded(conf)
	for q := range s.root.subtree() {
		if q.leaf && q.appCount > 0 && !expanded.keeps(q) {
			return &ConfigError{Queue: q.path, Setting: "queues",
				Problem: "it has applications, so it must stay a leaf; stop it and let them finish first"}
		}
	}
	s.replace(conf)
	return nil
}

func (s *Scheduler) replace(conf Config) {
	s.settle()
	s.apply(conf)
	for _, a := range s.sortedApps() {
		s.rerank(a)
		s.enrol(a)
	}
	for _, p := range s.pools {
		s.dropHolds(p)
	}
	s.preemption.at = time.Time{}
}

func (s *Scheduler) apply(conf Config) {
	s.conf, s.step, s.reservations.configured = s.expanded(conf), conf.Minimum, conf
	s.placing = len(conf.Placements) > 0
	s.rebuildTree()
	s.findPlans()
	for name, user := range s.users {
		user.limit = s.conf.runningLimit(name)
	}
	s.reviewQueued, s.newlyIdle = true, true
	s.staleLimits()
}

// PauseGrants stops Schedule from deciding anything, as after a restart while the nodes report what they run.
// Meanwhile the largest node does not lower the maximum allocation.
func (s *Scheduler) PauseGrants(paused bool) {
	s.paused, s.changed = paused, true
}

func (s *Scheduler) nextSerial() int64 {
	s.serial++
	return s.serial
}

func (s *Scheduler) sortedApps() []*app { return oldestFirst(s.apps) }

func oldestFirst(apps map[model.AppID]*app) []*app {
	return slices.SortedFunc(maps.Values(apps), func(a, b *app) int { return a.id.Compare(b.id) })
}

// or returns the first value that is set, or else the fallback.
func or[T any](fallback T, values ...*T) T {
	if v := cmp.Or(values...); v != nil {
		return *v
	}
	return fallback
}
