package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

const (
	// Submissions are pushed back when this many, or this many bytes of them, wait for the store.
	maxUnsavedApps  = 10_000
	maxUnsavedBytes = 256 << 20
)

// Submission is an application as a client submits it.
type Submission struct {
	scheduler.Submission
	Type               string
	ViewACL, ModifyACL string
	KeepContainers     bool
	MaxAttempts        int // 0 takes the cluster's
	FailureWindow      time.Duration
	// Context and LogContext are opaque here: they come back in each Launch, and in each Allocation.
	Context, LogContext []byte
}

type app struct {
	AppRecord
	saveState
	context, logContext []byte

	attempt     *attempt // nil once the application has left the scheduler
	containers  containerList
	latestShape *Shape
	spans       []keptSpan // of ended containers
	ranOn       nodeSet
	logReports  map[model.NodeID]nodeLogs // each unfinished node's latest
	meter       meter
	losses      Losses
	lifetime    timer
	timeLimit   timer
	// exitedMasters may be forgotten by their nodes once the attempts' ends are stored.
	exitedMasters []exit
	answerable    bool
	retired       bool
	unstored      bool // only the lists still have it

	volumes map[volumesKey]*Volumes // nil unless it has asked for any
}

// Submit admits an application and calls done once it is stored. As in YARN, one that its queue rejects is stored
// as FAILED, with the reason in its diagnostics. Submitting an id again changes nothing.
func (m *Manager) Submit(s Submission, done func(error)) {
	if known := m.apps[s.ID]; known != nil {
		if known.User != s.User.Name {
			done(refuse(Invalid, "%s belongs to user %s; ask for a new application id", s.ID, known.User))
			return
		}
		m.whenSaved(known, done)
		return
	}
	if len(m.saves.dirty) >= maxUnsavedApps || m.saves.unsavedBytes >= maxUnsavedBytes {
		done(refuse(Busy, "the ResourceManager's state store is behind; submit %s again shortly", s.ID))
		return
	}
	m.enforcePartition(s.Partition, s.AM)
	var admission scheduler.Admission
	after, err := m.unmet(s)
	if err == nil {
		admission, err = m.sched.Submit(s.Submission)
	}
	rejection, rejected := errors.AsType[*scheduler.Rejection](err)
	if err != nil && !rejected {
		done(err)
		return
	}

	a := m.addApp(m.newRecord(s, admission), s)
	m.saves.unsavedBytes += len(a.context)
	m.log.Info("application submitted", "application", a.ID, "user", a.User, "queue", a.Queue, "name", a.Name)
	if rejected {
		m.conclude(a, Failed, OutcomeFailed, rejection.Error())
	} else {
		a.After = after
		m.awaitDependencies(a)
		m.newAttempt(a, nil)
		m.watchLifetime(a)
	}
	m.whenSaved(a, done)
}

func (m *Manager) newRecord(s Submission, admission scheduler.Admission) AppRecord {
	record := m.settings.NewRecord(s, admission)
	if record.Submitted = m.now.UnixMilli(); admission.Lifetime > 0 {
		record.Deadline = m.now.Add(admission.Lifetime).UnixMilli()
	}
	return record
}

// NewRecord returns the record of a submission, with no times and no attempt yet.
func (settings Settings) NewRecord(s Submission, admission scheduler.Admission) AppRecord {
	record := AppRecord{
		ID: s.ID, User: s.User.Name, Groups: s.User.Groups, Name: s.Name, Type: s.Type, Tags: s.Tags,
		Queue: cmp.Or(admission.Queue, s.Queue), Priority: admission.Priority, ViewACL: s.ViewACL, ModifyACL: s.ModifyACL,
		Partition: s.Partition, AMPartition: admission.AMPartition,
		Unmanaged: s.Unmanaged, KeepContainers: s.KeepContainers, FailureWindow: max(s.FailureWindow.Milliseconds(), 0),
		MaxAttempts: settings.MaxAttempts, State: Accepted, Outcome: OutcomeUndefined,
	}
	if s.MaxAttempts > 0 {
		record.MaxAttempts = min(s.MaxAttempts, settings.GlobalMaxAttempts)
	}
	return record
}

func (m *Manager) addApp(record AppRecord, s Submission) *app {
	a := &app{AppRecord: record, context: s.Context, logContext: s.LogContext}
	a.version = m.settings.Epoch << 32 // so that a version seen before a restart is never seen again
	a.meter.restore(record, m.settings.Types)
	m.apps[a.ID] = a
	m.appOrder.Set(a)
	return a
}

func (m *Manager) dropApp(a *app) {
	delete(m.apps, a.ID)
	m.appOrder.Delete(a)
	m.shown.tree.Delete(&a.AppRecord)
	m.ends.drop(a)
}

func (m *Manager) watchLifetime(a *app) {
	if m.watchTimeLimit(a); a.Deadline == 0 {
		return
	}
	m.timers.set(&a.lifetime, time.UnixMilli(a.Deadline), func() {
		m.kill(a, fmt.Sprintf("Application is killed by ResourceManager as it has exceeded the lifetime period. "+
			"Its lifetime was %v, counted from submission, and set by the application or by its queue's default-application-lifetime "+
			"or maximum-application-lifetime.", time.Duration(a.Deadline-a.Submitted)*time.Millisecond))
	})
}

// Kill ends an application and calls done once that is stored. Killing one that has ended changes nothing.
func (m *Manager) Kill(id model.AppID, by scheduler.User, diagnostics string, done func(error)) {
	m.change(id, by, done, func(a *app) error {
		m.kill(a, diagnostics)
		return nil
	})
}

func (m *Manager) kill(a *app, diagnostics string) {
	if m.step(a, killed, diagnostics) {
		m.conclude(a, Killed, OutcomeKilled, diagnostics)
		m.leave(a)
	}
}

// conclude gives the application its final state. Its master may still be exiting.
func (m *Manager) conclude(a *app, state AppState, outcome Outcome, diagnostics string) {
	a.State, a.Outcome, a.Ended = state, outcome, m.now.UnixMilli()
	a.Diagnostics = model.CutMiddle(diagnostics, m.settings.MaxDiagnostics)
	m.timers.cancel(&a.lifetime)
	m.timers.cancel(&a.timeLimit)
	m.persist(a)
	m.log.Info("application ended", "application", a.ID, "state", state, "outcome", outcome, "diagnostics", model.CutMiddle(diagnostics, logLimit))
}

// leave takes the application out of the scheduler and off its nodes.
func (m *Manager) leave(a *app) {
	m.forget(m.closeAttempt(a, false))
	m.countEnd(a)
	m.stopAwaiting(a)
	m.sched.RemoveApp(a.ID)
	m.announceEnd(a)
	for _, id := range m.numbers.sorted(a.ranOn) {
		if n := m.nodes[id]; n != nil {
			m.cleanApp(n, a.ID, true)
		}
	}
	m.awaitLogs(a)
	a.containers, a.latestShape, a.ranOn = nil, nil, nil
	m.persist(a)
}

// withdraw undoes a submission that could not be stored. Nothing of it has reached a node.
func (m *Manager) withdraw(a *app) {
	m.saves.unsavedBytes -= len(a.context)
	m.timers.cancel(&a.lifetime)
	m.timers.cancel(&a.timeLimit)
	if a.attempt != nil {
		m.leave(a)
	}
	m.dropApp(a)
	// A commit that reports failure may still have reached the disk.
	m.saves.removed = append(m.saves.removed, a.ID)
}

// retire counts an application whose end is stored among the completed ones, and drops the oldest beyond the limit.
func (m *Manager) retire(a *app) {
	a.retired, a.context, a.logContext = true, nil, nil
	m.completed = append(m.completed, a.ID)
	m.unstoreOldest()
	for len(m.completed) > m.settings.MaxCompletedApps {
		oldest := m.apps[m.completed[0]]
		if oldest.dirty || oldest.saving {
			return
		}
		m.completed = m.completed[1:]
		m.dropApp(oldest)
		m.saves.removed = append(m.saves.removed, oldest.ID)
	}
}
