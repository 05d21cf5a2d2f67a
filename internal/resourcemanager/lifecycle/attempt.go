package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

const (
	// keptAttempts is how many attempts a record holds beyond those that count towards its limit.
	keptAttempts = 20
	// logLimit bounds diagnostics in a log line.
	logLimit = 1000
)

// attempt is what is known of a live attempt beyond its record. A restart loses it, and the master registers again.
type attempt struct {
	id       model.AttemptID
	liveness liveness
	launched bool // Effects.LaunchAM has been called
	// started says that the master may have run. That is stored before it is let in, as a state beyond ALLOCATED.
	started    bool
	restarts   bool // backfill has recalled it, and the application has asked to begin again then
	progress   float32
	loggedWait scheduler.Code
	stepped    time.Time // when its master last came a step nearer to running
	conversation
	spare spareDemand
}

// Launch is a master to start.
type Launch struct {
	Grant
	Submitted           time.Time
	Context, LogContext []byte
}

// newAttempt starts the application's next attempt. Its master will hear of the containers that ended unheard.
func (m *Manager) newAttempt(a *app, unheard []exit) {
	record := AttemptRecord{
		ID: model.AttemptID{App: a.ID, Seq: 1}, State: AttemptScheduled, Started: m.now.UnixMilli(), RPCPort: -1, ExitStatus: model.ExitInvalid,
	}
	if last := a.LastAttempt(); last != nil {
		record.ID.Seq = last.ID.Seq + 1
	}
	if a.Unmanaged {
		record.State, a.Launched = AttemptLaunched, record.Started
	}
	if len(a.Attempts) >= a.MaxAttempts+keptAttempts {
		stale := slices.IndexFunc(a.Attempts, func(at AttemptRecord) bool { return !m.countsAsFailure(a, at) })
		a.Attempts = slices.Delete(a.Attempts, stale, stale+1)
	}
	a.Attempts, a.State = append(a.Attempts, record), Accepted
	m.openAttempt(a, false)
	a.attempt.exits = unheard
	m.persist(a)
}

// openAttempt puts the application's latest attempt in the scheduler.
func (m *Manager) openAttempt(a *app, masterRuns bool) {
	a.attempt = &attempt{id: a.LastAttempt().ID, launched: masterRuns}
	if masterRuns || a.Unmanaged {
		m.watchMaster(a)
	}
	m.expect(m.sched.StartAttempt(scheduler.Attempt{ID: a.attempt.id, AMBlacklist: m.amBlacklist(a), Running: masterRuns,
		Gathered: masterRuns && (a.Began > 0 || a.Recalled), After: a.After}))
}

// expect logs the error of a scheduler command that the life cycles have made sure cannot fail.
func (m *Manager) expect(err error) {
	if err != nil {
		m.log.Error("the scheduler disagrees with the ResourceManager", "error", err)
	}
}

// amBlacklist names the hosts that may be to blame for earlier masters' failures, unless they are too many to rule out.
func (m *Manager) amBlacklist(a *app) []string {
	hosts := map[string]bool{}
	for _, at := range a.Attempts {
		if at.State == AttemptFailed && at.AM != nil && (at.ExitStatus > 0 || at.ExitStatus == model.ExitInvalid) {
			hosts[m.sched.NodeName(at.AM.Node)] = true
		}
	}
	if float64(len(hosts)) >= m.settings.AMBlacklistShare*float64(m.nodeCounts[NodeRunning]) {
		return nil
	}
	return slices.Sorted(maps.Keys(hosts))
}

func (m *Manager) watchMaster(a *app) {
	m.watch(&a.attempt.liveness, m.settings.AMExpiry, func() {
		silence := "it never registered"
		if a.attempt.registered {
			silence = "its last call was at " + a.attempt.liveness.heard.UTC().Format(time.RFC3339)
		}
		m.endAttempt(a, amExpired, fmt.Sprintf("ApplicationMaster for attempt %s timed out: %s, and yarn.am.liveness-monitor.expiry-interval-ms is %d.",
			a.attempt.id, silence, m.settings.AMExpiry.Milliseconds()))
	})
}

func (m *Manager) masterGranted(a *app, c *container) {
	m.step(a, amGranted, "")
	a.LastAttempt().AM = &AMRecord{Container: c.ID, Node: c.node.ID, NodeHTTP: c.node.HTTPAddress()}
	if a.Launched == 0 || a.Began == 0 && a.Recalled {
		a.Launched = cmp.Or(a.Launched, m.now.UnixMilli())
		m.watchTimeLimit(a)
	}
	m.persist(a)
	m.log.Info("master placed", "application", a.ID, "attempt", a.attempt.id, "container", c.ID, "node", c.node.ID)
}

// launch starts a master whose container is stored, so that no restart can start the attempt twice.
func (m *Manager) launch(a *app) {
	record := a.LastAttempt()
	if record.State != AttemptAllocated || a.attempt.launched {
		return
	}
	a.attempt.launched = true
	m.watchMaster(a)
	m.effects.LaunchAM(Launch{
		Grant: m.handOver(m.container(record.AM.Container)), Submitted: time.UnixMilli(a.Submitted),
		Context: a.context, LogContext: a.logContext,
	})
}

// Launched takes the result of Effects.LaunchAM.
func (m *Manager) Launched(grant Grant, err error) {
	c := m.container(grant.ID)
	switch {
	case c == nil:
		// The attempt ended while its master was on the way, so the order to stop it may have arrived first.
		if n := m.nodes[grant.Node]; n != nil {
			m.stopStray(n, grant.ID, true)
		}
	case err != nil:
		if c.node.silent {
			c.app.LastAttempt().ExitStatus = model.ExitAborted // the node is to blame, so it costs no attempt
		}
		m.endAttempt(c.app, amLaunchFailed, fmt.Sprintf("Error launching %s on node %s: %v", grant.ID.Attempt, grant.Node, err))
	default:
		m.masterStarted(c.app, amLaunched)
	}
}

func (m *Manager) masterStarted(a *app, ev event) {
	if m.step(a, ev, ""); !a.attempt.started {
		a.attempt.started = true
		m.persist(a)
	}
}

func (m *Manager) masterExited(a *app, ended exit) {
	a.LastAttempt().ExitStatus = ended.Status
	a.attempt.started = a.attempt.started || ended.report != nil
	a.exitedMasters = append(a.exitedMasters, ended)
	advice := ""
	if ended.Status == model.ExitSuccess {
		advice = "The master exited without unregistering, so its work may be complete. "
	}
	m.endAttempt(a, amExited, fmt.Sprintf("AM Container for %s exited with  exitCode: %d\nFailing this attempt.Diagnostics: %s%s",
		a.attempt.id, ended.Status, advice, ended.Diagnostics))
}

// endAttempt applies an event that may end the attempt, and then retries or ends the application.
func (m *Manager) endAttempt(a *app, ev event, why string) {
	if a.State.Final() {
		why = "" // the master has had the last word
	}
	if !m.step(a, ev, why) {
		return
	}
	if a.State.Final() {
		m.leave(a)
		return
	}
	m.log.Warn("attempt failed", "application", a.ID, "attempt", a.attempt.id, "diagnostics", model.CutMiddle(why, logLimit))
	if verdict := m.verdict(a); verdict != "" {
		m.conclude(a, Failed, OutcomeFailed, fmt.Sprintf("%s due to %s. Failing the application.", verdict, strings.TrimRight(why, ". \n")))
		m.leave(a)
		return
	}
	unheard := m.closeAttempt(a, a.KeepContainers)
	if !a.KeepContainers {
		m.forget(unheard)
		unheard = nil
	}
	m.newAttempt(a, unheard)
}

// verdict says why the application gets no further attempt, or is empty if it does.
func (m *Manager) verdict(a *app) string {
	if a.Unmanaged {
		return fmt.Sprintf("Unmanaged application %s failed", a.ID)
	}
	failures := 0
	for _, at := range a.Attempts {
		if m.countsAsFailure(a, at) {
			failures++
		}
	}
	// A limit of one promises that the work never runs twice, whatever ended it.
	if failures < a.MaxAttempts && (a.MaxAttempts > 1 || !a.attempt.started || a.attempt.restarts) {
		return ""
	}
	verdict := fmt.Sprintf("Application %s failed %d times", a.ID, a.MaxAttempts)
	if a.FailureWindow > 0 {
		verdict += fmt.Sprintf(" in previous %d milliseconds", a.FailureWindow)
	}
	if a.MaxAttempts != m.settings.GlobalMaxAttempts {
		verdict += fmt.Sprintf(" (global limit =%d; local limit is =%d)", m.settings.GlobalMaxAttempts, a.MaxAttempts)
	}
	return verdict
}

func (m *Manager) countsAsFailure(a *app, at AttemptRecord) bool {
	switch at.ExitStatus {
	case model.ExitPreempted, model.ExitAborted, model.ExitDisksFailed, model.ExitKilledByRM:
		return false
	default:
		return a.FailureWindow == 0 || at.Ended >= m.now.UnixMilli()-a.FailureWindow
	}
}

// closeAttempt takes the attempt out of the scheduler and stops its containers, but for those to keep.
// It returns the exits that its master has not confirmed.
func (m *Manager) closeAttempt(a *app, keepContainers bool) []exit {
	at := a.attempt
	m.timers.cancel(&at.liveness.timer)
	m.hangUp(at)
	for _, c := range a.containers.sorted() {
		if !keepContainers || c.AM || !c.seenRunning {
			m.keepSpan(c, model.ExitKilledAfterAppCompletion)
			m.observeEnd(c, model.ExitKilledAfterAppCompletion, "Its attempt has ended.")
			m.remove(c)
			m.stopWithAttempt(c)
		}
	}
	m.sched.EndAttempt(at.id, keepContainers)
	a.attempt = nil
	return append(at.unconfirmed, at.exits...)
}
