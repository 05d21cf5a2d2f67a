// Package lifecycle is the ResourceManager's logic: the lives of applications, attempts, containers and nodes,
// around the scheduler. It does no I/O and reads no clock, so a test can drive it through any order of events.
//
// One goroutine owns a [Manager]. It calls Advance with the time, then any commands, then Settle.
// What must be stored is stored first: a report shows, a node starts and a caller is told only what Effects.Save
// has confirmed. Callbacks run on the owner's goroutine and must not block.
package lifecycle

import (
	"log/slog"
	"time"

	"github.com/tidwall/btree"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/resourcemanager/events"
	"github.com/clew-project/clew/internal/scheduler"
)

// Settings are the limits and delays of the life cycles.
type Settings struct {
	Types model.ResourceTypes
	Epoch int64
	// TrackerAddress is where nodes register, for explanations.
	TrackerAddress string

	MaxAttempts, GlobalMaxAttempts int
	MaxCompletedApps               int
	MaxStoredApps                  *int // of the completed ones; nil is all
	MaxDiagnostics                 int  // bytes kept for each attempt
	// AMBlacklistShare is the share of nodes that failed masters may rule out for the next. Zero rules out none.
	AMBlacklistShare float64
	// EnforcedPartitions take all requests of the applications submitted to them, and no others.
	EnforcedPartitions   []string
	AutoUpdateContainers bool // tell the node of an increase, rather than leave that to the master

	Spare     SpareSettings
	Processor *ProcessorSettings // nil lets a scheduling request wait like any other

	LogAggregation  bool
	LogTimeout      time.Duration // from an application's end, for its nodes' uploads
	LogFailuresKept int           // of each node, for each application

	AMExpiry, NodeExpiry, AllocationExpiry time.Duration
	HeartbeatInterval                      time.Duration
	SilenceLimit                           time.Duration // a node that has not been heard for this long is granted nothing; 0 is no limit
	RecoveryWait                           time.Duration // for the known nodes, before anything is granted
	DiscardWork                            bool          // the containers from before a restart are stopped, and not taken back
	Pace                                   *Pace         // nil keeps every node to HeartbeatInterval
}

// Effects is the work that the Manager leaves to its owner. Neither method may block.
type Effects interface {
	// Save stores the changes, all or none, and then calls Manager.Saved. One save is under way at a time,
	// so whatever changes meanwhile is committed together in the next.
	Save(Changes)
	// LaunchAM starts a master on its node, and then calls Manager.Launched.
	LaunchAM(Launch)
}

// Manager holds the state of a cluster.
type Manager struct {
	Observer Observer    // or nil
	Events   *events.Log // or nil

	settings Settings
	effects  Effects
	log      *slog.Logger
	sched    *scheduler.Scheduler
	heard    heardNodes
	load     clusterLoad

	now    time.Time
	timers timers

	apps       map[model.AppID]*app
	appOrder   *btree.BTreeG[*app]
	shown      Records
	completed  []model.AppID // oldest first
	containers containerIndex
	reports    containerIndex // of ends that nodes may not yet forget
	ends       spanKeeper
	unused     unused
	spare      spare
	// dependents are by the application that they wait for.
	dependents map[model.AppID]map[model.AppID]*app
	recovering bool

	nodes       map[model.NodeID]*node
	numbers     nodeNumbers
	nodeOrder   *btree.BTreeG[*node]
	nodeChanges btree.Map[int64, *node] // each node once, under the number of its last change
	lastChange  int64
	nodeCounts  map[NodeState]int
	lastRefusal string // of a node
	restart     restart
	members     membership

	saves      saves
	touched    []*app  // their records changed in this batch
	answerable []*app  // their masters may be due a reply
	ordered    []*node // so may they
	waitLog    waitLog
	statistics Statistics
	refused    map[refusedStep]int
}

// New returns a Manager with no nodes and no applications.
func New(settings Settings, sched *scheduler.Scheduler, effects Effects, log *slog.Logger) *Manager {
	unlocked := btree.Options{NoLocks: true}
	return &Manager{
		settings:   settings,
		effects:    effects,
		log:        log,
		sched:      sched,
		apps:       map[model.AppID]*app{},
		appOrder:   btree.NewBTreeGOptions(func(a, b *app) bool { return a.ID.Compare(b.ID) < 0 }, unlocked),
		shown:      newRecords(),
		numbers:    nodeNumbers{byID: map[model.NodeID]int{}},
		dependents: map[model.AppID]map[model.AppID]*app{},
		nodes:      map[model.NodeID]*node{},
		nodeOrder:  btree.NewBTreeGOptions(func(a, b *node) bool { return a.ID.Compare(b.ID) < 0 }, unlocked),
		nodeCounts: map[NodeState]int{},
		refused:    map[refusedStep]int{},
	}
}

// Scheduler is for queries, and for changes to queues and partitions. Nodes and applications change through the Manager.
func (m *Manager) Scheduler() *scheduler.Scheduler { return m.sched }

// Advance sets the time of the commands that follow.
func (m *Manager) Advance(now time.Time) { m.now = now }

// Settle acts on the commands since the last call: it expires, schedules, stores and replies.
// It returns when to call it again if no command comes first, or zero for never.
func (m *Manager) Settle() time.Time {
	m.timers.fire(m.now)
	decisions := m.sched.Schedule(m.now)
	m.applyDecisions(decisions)
	if len(m.spare.waiting) > 0 {
		m.placeSpare()
	}
	m.flush()
	m.answerMasters()
	m.answerNodes()
	m.logWaits()
	m.watchWaits()

	next := m.timers.next()
	if len(decisions.Killed) > 0 {
		return m.now // a preempted master has left an attempt to schedule
	}
	if next.IsZero() || !decisions.Next.IsZero() && decisions.Next.Before(next) {
		return decisions.Next
	}
	return next
}

func (m *Manager) applyDecisions(decisions scheduler.Decisions) {
	for i := range decisions.Grants {
		m.grant(&decisions.Grants[i])
	}
	for _, resized := range decisions.Resized {
		m.resized(resized)
	}
	m.preempt(decisions)
}

// drain empties a work list. Visiting may add to it.
func drain[T any](list *[]T, visit func(T)) {
	for i := 0; i < len(*list); i++ { //nolint:intrange // the length changes
		visit((*list)[i])
	}
	clear(*list)
	*list = (*list)[:0]
}
