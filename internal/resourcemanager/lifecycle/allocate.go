package lifecycle

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

// maxEarlyReleases bounds the containers that a master may release, after a restart, before their nodes are back.
const maxEarlyReleases = 100_000

// Ask is a master's allocate call.
type Ask struct {
	Attempt     model.AttemptID
	ResponseID  int32
	Progress    float32
	TrackingURL string
	Wait        time.Duration // how long the reply may be held while there is no news

	Requests             []scheduler.Request
	Tagged               []scheduler.TaggedRequest
	Release              []model.ContainerID
	Resizes              []Resize
	Blacklist, Whitelist []string

	Originals     [][]byte // each of Tagged as it was sent, if Settings.Processor is set
	Volumes       []Volumes
	Opportunistic []scheduler.Request
	Distributed   []scheduler.Container // that the master's own node has granted
}

// Allocation is the reply to an Ask. It does not change once it is given.
type Allocation struct {
	ResponseID int32
	User       string
	LogContext []byte
	Priority   int32
	Headroom   model.Resources
	Nodes      int

	Granted      []Grant
	Inherited    []Grant  // of earlier attempts, on nodes that came back after the master registered
	NewNodes     []*Grant // one container for each node for which the master needs a token
	Exits        []model.ContainerExit
	Resized      []Resized
	ResizeErrors []ResizeError
	Rejected     []Rejection
	Warned       []Grant // to be preempted
	ChangedNodes []NodeView
}

// Routine reports whether there is no news but Granted and Exits.
func (a *Allocation) Routine() bool {
	return len(a.Inherited)+len(a.Resized)+len(a.ResizeErrors)+len(a.Rejected)+len(a.Warned)+len(a.ChangedNodes) == 0
}

// conversation is the state of the allocate protocol with one master.
type conversation struct {
	registered bool
	responseID int32
	last       *Allocation
	held       []func(*Allocation, error) // the call that waits, and any repeat of it
	due        bool                       // it is to be answered, news or not
	patience   timer

	// What the next reply will say.
	granted, inherited []model.ContainerID
	exits              []exit
	resized            []Resized
	resizeErrors       []ResizeError
	warned             map[model.ContainerID]bool
	newWarning         bool
	nodesSeen          int64

	unconfirmed   []exit // in the last reply, which the master confirms by its next call
	tokenSent     nodeSet
	earlyReleases map[model.ContainerID]bool
	trials        trials
}

func nextResponseID(id int32) int32 { return (id + 1) & math.MaxInt32 }

// Allocate applies a master's call. The reply comes in Settle, so it holds what this very call was granted.
// A repeat of the last answered call gets the same reply and is not applied again.
func (m *Manager) Allocate(ask Ask, reply func(*Allocation, error)) {
	a, err := m.liveAttempt(ask.Attempt)
	if err != nil {
		reply(nil, err)
		return
	}
	at := a.attempt
	switch {
	case !at.registered:
		err = notRegistered(at.id)
	case at.last != nil && nextResponseID(ask.ResponseID) == at.responseID:
		reply(at.last, nil)
		return
	case ask.ResponseID != at.responseID:
		err = refuse(BadMasterRequest, "Invalid responseId in AllocateRequest from application attempt: %s, expect responseId to be %d, but get %d",
			at.id, at.responseID, ask.ResponseID)
	default:
		err = m.applyAsk(a, ask)
	}
	if err == nil && a.attempt != at {
		_, err = m.liveAttempt(ask.Attempt) // it released its own container
	}
	if err != nil {
		reply(nil, err)
		return
	}
	at.due = at.due || ask.Wait <= 0 || len(at.held) > 0
	at.held = append(at.held, reply)
	if !at.due {
		m.timers.set(&at.patience, m.now.Add(min(ask.Wait, m.settings.AMExpiry/3)), func() {
			at.due = true
			m.notifyMaster(a)
		})
	}
	m.notifyMaster(a)
}

func (m *Manager) applyAsk(a *app, ask Ask) error {
	at := a.attempt
	for _, id := range ask.Release {
		if id.App() != a.ID || id.Attempt != at.id && !a.KeepContainers {
			return refuse(BadRelease, "Cannot release container : %s not belonging to this application attempt : %s", id, at.id)
		}
	}
	if slices.Contains(ask.Blacklist, scheduler.AnyHost) {
		return refuse(BadBlacklist, "Cannot add %s to the blacklist!", scheduler.AnyHost)
	}
	if !a.State.Final() {
		m.enforcePartition(a.Partition, ask.Requests)
		if err := m.placeAsks(a, ask); err != nil {
			return err
		}
		if err := a.noteVolumes(ask.Volumes); err != nil {
			return err
		}
		if m.settings.Spare.Enabled {
			if err := m.askSpare(a, ask); err != nil {
				return err
			}
		}
		// NaN fails both comparisons, and counts as no progress.
		if at.progress = 0; ask.Progress > 0 {
			at.progress = min(ask.Progress, 1)
		}
		if record := a.LastAttempt(); ask.TrackingURL != "" && ask.TrackingURL != record.TrackingURL {
			record.TrackingURL = ask.TrackingURL
			m.touch(a)
		}
	}
	m.forget(at.unconfirmed)
	at.unconfirmed = at.unconfirmed[:0]
	at.resizeErrors = m.resize(a, ask.Resizes)
	for _, id := range ask.Release {
		m.release(a, at, id)
	}
	return nil
}

func (m *Manager) enforcePartition(own *string, requests []scheduler.Request) {
	enforced := func(partition *string) bool {
		return partition != nil && slices.Contains(m.settings.EnforcedPartitions, *partition)
	}
	for i := range requests {
		if enforced(own) || enforced(requests[i].Partition) {
			requests[i].Partition = own
		}
	}
}

func (m *Manager) placeAsks(a *app, ask Ask) (err error) {
	id := a.attempt.id
	if len(ask.Requests) > 0 {
		err = m.sched.Ask(id, ask.Requests)
	}
	if p := m.settings.Processor; err == nil && p != nil && a.Type != p.PatientType {
		err = m.askProcessor(a, ask)
	} else if err == nil && len(ask.Tagged) > 0 {
		err = m.sched.AskTagged(id, ask.Tagged)
	}
	if err == nil && len(ask.Blacklist)+len(ask.Whitelist) > 0 {
		err = m.sched.Blacklist(id, ask.Blacklist, ask.Whitelist)
	}
	return err
}

func (m *Manager) release(a *app, at *attempt, id model.ContainerID) {
	if c := m.containerOf(a, id); c != nil {
		m.abort(c, model.ExitAborted, releasedByMaster)
	} else if id.Epoch() != m.settings.Epoch && len(at.earlyReleases) < maxEarlyReleases {
		if at.earlyReleases == nil {
			at.earlyReleases = map[model.ContainerID]bool{}
		}
		at.earlyReleases[id] = true
	}
}

func (m *Manager) notifyMaster(a *app) {
	if !a.answerable && len(a.attempt.held) > 0 {
		a.answerable = true
		m.answerable = append(m.answerable, a)
	}
}

func (m *Manager) answerMasters() {
	drain(&m.answerable, func(a *app) {
		a.answerable = false
		if at := a.attempt; at != nil && len(at.held) > 0 && (at.due || at.hasNews()) {
			at.last = m.allocation(a)
			m.answer(at, at.last, nil)
		}
	})
}

func (c *conversation) hasNews() bool {
	return c.newWarning || len(c.granted)+len(c.inherited)+len(c.exits)+len(c.resized)+len(c.resizeErrors)+len(c.trials.rejected) > 0
}

func (m *Manager) answer(at *attempt, allocation *Allocation, err error) {
	m.timers.cancel(&at.patience)
	at.due = false
	drain(&at.held, func(reply func(*Allocation, error)) { reply(allocation, err) })
}

// hangUp answers the held call of a master that has been replaced.
func (m *Manager) hangUp(at *attempt) {
	if len(at.held) > 0 {
		m.answer(at, nil, refuse(UnknownAttempt, "Application attempt %s has ended, or has another master.", at.id))
	}
}

func (m *Manager) allocation(a *app) *Allocation {
	at := a.attempt
	at.responseID = nextResponseID(at.responseID)
	reply := &Allocation{
		ResponseID: at.responseID, User: a.User, LogContext: a.logContext, Priority: a.Priority,
		Headroom: m.sched.Headroom(a.ID), Nodes: m.nodeCounts[NodeRunning],
		Granted:   m.grants(at.granted, m.handOver),
		Inherited: m.grants(at.inherited, m.describe),
		Resized:   at.resized, ResizeErrors: at.resizeErrors,
	}
	reply.Rejected, at.trials.rejected = at.trials.rejected, nil
	reply.NewNodes = at.firstOnTheirNodes(reply.Granted, reply.Inherited)
	if len(at.warned) > 0 {
		reply.Warned = m.grants(slices.SortedFunc(maps.Keys(at.warned), model.ContainerID.Compare), m.describe)
	}
	reply.Exits = slices.Grow(reply.Exits, len(at.exits))
	for _, e := range at.exits {
		reply.Exits = append(reply.Exits, e.ContainerExit)
	}
	m.nodeChanges.Ascend(at.nodesSeen+1, func(_ int64, n *node) bool {
		reply.ChangedNodes = append(reply.ChangedNodes, m.viewNode(n))
		return true
	})
	at.unconfirmed, at.exits, at.nodesSeen, at.newWarning = at.exits, reuse(at.unconfirmed), m.lastChange, false
	at.granted, at.inherited, at.resized, at.resizeErrors = reuse(at.granted), nil, nil, nil
	return reply
}

// reuse empties a list, and keeps its room if that is small.
func reuse[T any](list []T) []T {
	if cap(list) > 64 {
		return nil
	}
	return list[:0]
}

func (c *conversation) firstOnTheirNodes(lists ...[]Grant) (first []*Grant) {
	for _, grants := range lists {
		for i := range grants {
			if c.tokenSent.add(grants[i].nodeNumber) {
				first = append(first, &grants[i])
			}
		}
	}
	return first
}
