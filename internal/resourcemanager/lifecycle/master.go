package lifecycle

import (
	"cmp"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

// Registration is what a master says of itself.
type Registration struct {
	Attempt     model.AttemptID
	Host        string
	RPCPort     int32
	TrackingURL string
	Constraints []scheduler.TagConstraint
}

// Welcome is the reply to a Registration.
type Welcome struct {
	App     *AppRecord
	Maximum model.Resources
	// Inherited are the running containers of earlier attempts, and NewNodes one of them for each of their nodes.
	Inherited []Grant
	NewNodes  []*Grant
}

// Farewell is what a master says when its work is over.
type Farewell struct {
	Attempt     model.AttemptID
	Outcome     Outcome
	Diagnostics string
	TrackingURL string
}

// liveAttempt finds the attempt of a master that calls, and notes that it is alive.
func (m *Manager) liveAttempt(id model.AttemptID) (*app, error) {
	a := m.apps[id.App]
	if a == nil || a.attempt == nil || a.attempt.id != id {
		return nil, refuse(UnknownAttempt, "Application attempt %s doesn't exist in ApplicationMasterService cache.", id)
	}
	a.attempt.liveness.heard = m.now
	return a, nil
}

func notRegistered(id model.AttemptID) error {
	return refuse(NotRegistered, "the master of %s has not registered since the ResourceManager started; register and ask again", id)
}

// Register makes the attempt RUNNING. The master is to be answered only after WhenSaved.
func (m *Manager) Register(r Registration) (Welcome, error) {
	a, err := m.liveAttempt(r.Attempt)
	if err != nil {
		return Welcome{}, err
	}
	at := a.attempt
	// An unmanaged master that keeps its containers takes them back by registering again.
	takesOver := a.Unmanaged && a.KeepContainers
	if at.registered && !takesOver {
		return Welcome{}, refuse(BadMasterRequest, "Application Master is already registered : %s", a.ID)
	}
	if len(r.Constraints) > 0 {
		if err := m.sched.SetConstraints(at.id, r.Constraints); err != nil {
			return Welcome{}, err
		}
	}
	m.masterStarted(a, amRegistered)
	record := a.LastAttempt()
	record.Host, record.RPCPort, record.TrackingURL = r.Host, r.RPCPort, r.TrackingURL
	a.State = Running
	m.touch(a)
	m.hangUp(at)
	at.registered, at.responseID, at.last, at.nodesSeen = true, 0, nil, m.lastChange
	at.tokenSent, at.inherited = nil, nil
	m.log.Info("master registered", "application", a.ID, "attempt", at.id, "host", r.Host)

	welcome := Welcome{App: a.shown, Maximum: m.sched.MaximumAllocation(a.Queue)}
	for _, c := range a.containers.sorted() {
		if c.handedOver && !c.AM && (c.ID.Attempt != at.id || takesOver) {
			welcome.Inherited = append(welcome.Inherited, m.describe(c))
		}
	}
	welcome.NewNodes = at.firstOnTheirNodes(welcome.Inherited)
	return welcome, nil
}

// Unregister finishes the application and calls done once that is stored. The master then has time to exit.
func (m *Manager) Unregister(f Farewell, done func(error)) {
	if a := m.apps[f.Attempt.App]; a != nil && a.State.Final() {
		m.whenSaved(a, done)
		return
	}
	a, err := m.liveAttempt(f.Attempt)
	if err == nil && !a.attempt.registered {
		err = notRegistered(f.Attempt)
	}
	if err != nil {
		done(err)
		return
	}
	m.step(a, amUnregistered, f.Diagnostics)
	a.LastAttempt().TrackingURL, a.attempt.progress = f.TrackingURL, 1
	m.conclude(a, Finished, cmp.Or(f.Outcome, OutcomeUndefined), f.Diagnostics)
	if a.Unmanaged {
		m.endAttempt(a, amExited, "")
	}
	m.whenSaved(a, done)
}

// ForgetNodeTokens has every master given a new token with its next container on each node, as the nodes' key has changed.
func (m *Manager) ForgetNodeTokens() {
	for _, a := range m.apps {
		if a.attempt != nil {
			clear(a.attempt.tokenSent)
		}
	}
}
