package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/model"
)

// stage is how far an application's attempt has come through the limits.
type stage uint8

const (
	noAttempt stage = iota
	dependent       // for other applications to end
	queued          // for a limit on running applications
	gated           // for the AM share
	active
)

type app struct {
	// What a grant touches comes first, to share cache lines.
	id          model.AppID
	containers  roster
	queue       *queue
	priority    int32
	attempt     int32
	granted     int64 // in this attempt
	quorum      int64 // by its tag
	stage       stage
	gathered    bool // the quorum has started
	gangStarted bool
	byLocality  [3]int64
	asks        map[askKey]*ask
	entries     int // hosts and racks in its asks
	blacklist   map[string]struct{}
	partition   string // of the requests that name none
	member      *member
	shares      []*appShare // by partition; nil where it has had nothing
	gang        Gang        // as declared, with its size rounded

	user    User
	account *account
	tags    []string

	master      []Request // empty if it is unmanaged
	masterSize  model.Resources
	masterPool  *pool
	amBlacklist map[string]struct{}

	name      string
	after     []Dependency // shared: replace it, do not change it
	timeLimit time.Duration
	noLoans   bool // it is never backfilled
	times     Times

	constraints []TagConstraint
	tagVersion  int64
}

// account counts a user's applications over all queues.
type account struct {
	apps, running, limit int
}

func (a *app) attemptID() model.AttemptID { return model.AttemptID{App: a.id, Seq: a.attempt} }

func (s *Scheduler) addApp(sub *Submission, q *queue, admission Admission) {
	a := &app{
		id: sub.ID, user: sub.User, tags: sub.Tags, priority: admission.Priority,
		partition: admission.Partition, masterSize: admission.AMSize, masterPool: s.poolOrPlaceholder(admission.AMPartition),
		asks: map[askKey]*ask{},
	}
	if _, managed := masterEntry(sub); managed {
		a.master = slices.Clone(sub.AM)
	} else if s.conf.Kind == Capacity {
		a.masterSize = s.round(model.Resources{}, s.conf.Minimum) // as stock YARN counts it against the AM share
	}
	if size := sub.Gang.Size; sub.Gang.Count > 0 {
		a.gang = Gang{Size: s.round(size, size.Max(s.configuredMaximum(q))), Count: sub.Gang.Count}
	}
	terms, _ := ReadTerms(sub.Tags) // a recovered application may be older than the meaning of its tags
	a.name, a.timeLimit, a.noLoans = sub.Name, terms.TimeLimit, terms.Backfill == NeverBackfill
	s.enrol(a)
	if a.gang.Count == 0 {
		a.quorum = terms.Quorum
	}
	if a.account = s.users[a.user.Name]; a.account == nil {
		a.account = &account{limit: s.conf.runningLimit(a.user.Name)}
		s.users[a.user.Name] = a.account
	}
	a.account.apps++
	s.apps[a.id] = a
	s.enter(a, s.create(q))
	s.Count(a.id, func(t *Tally) { t.Submitted++ })
}

// poolOrPlaceholder lets a recovered application wait for a partition that is not there.
func (s *Scheduler) poolOrPlaceholder(name string) *pool {
	i := slices.IndexFunc(s.pools, func(p *pool) bool { return p.Name == name })
	if i < 0 {
		i = len(s.pools)
		s.addPool(Partition{Name: name, Exclusive: true})
		s.pools[i].removed = true
	}
	return s.pools[i]
}

func (s *Scheduler) enter(a *app, q *queue) {
	if a.member = q.members[a.user.Name]; a.member == nil {
		a.member = &member{name: a.user.Name}
		q.members[a.user.Name] = a.member
	}
	a.queue, q.apps[a.id] = q, a
	s.countApp(a, 1)
}

// exit takes an application that has nothing charged to it out of its queue.
func (s *Scheduler) exit(a *app) {
	s.settle()
	delete(a.queue.apps, a.id)
	if s.countApp(a, -1); a.member.apps > 0 {
		return
	}
	delete(a.queue.members, a.user.Name)
	for _, u := range a.member.shares {
		if u != nil {
			u.leaf.users = slices.DeleteFunc(u.leaf.users, func(o *userShare) bool { return o == u })
		}
	}
}

func (s *Scheduler) countApp(a *app, n int) {
	s.changed = true
	a.member.apps += n
	for q := a.queue; q != nil; q = q.parent {
		q.appCount += n
		s.noteIdle(q)
	}
}

func (s *Scheduler) app(id model.AppID) (*app, error) {
	if a := s.apps[id]; a != nil {
		return a, nil
	}
	return nil, fmt.Errorf("%w %s", ErrUnknownApp, id)
}

func (s *Scheduler) runningAttempt(id model.AttemptID) (*app, error) {
	a, err := s.app(id.App)
	if err == nil && (a.stage == noAttempt || a.attempt != id.Seq) {
		return nil, fmt.Errorf("%s is %w", id, ErrUnknownAttempt)
	}
	return a, err
}

// StartAttempt asks for the master's container, once the limits admit the attempt. Any earlier attempt must have ended.
func (s *Scheduler) StartAttempt(attempt Attempt) error {
	a, err := s.app(attempt.ID.App)
	if err != nil {
		return err
	}
	if a.stage != noAttempt || attempt.ID.Seq <= a.attempt {
		return fmt.Errorf("cannot start %s: %s is %w", attempt.ID, a.attemptID(), ErrExists)
	}
	a.attempt, a.granted, s.changed = attempt.ID.Seq, 0, true
	a.after, a.gathered = attempt.After, a.gathered || attempt.Gathered
	if attempt.Running {
		s.setStage(a, active)
		return nil
	}
	if len(a.after) > 0 {
		s.setStage(a, dependent)
	} else {
		s.setStage(a, queued)
	}
	if len(a.master) == 0 {
		return nil
	}
	a.amBlacklist = withNames(nil, attempt.AMBlacklist)
	k := s.askFor(a, masterKey)
	for _, r := range a.master {
		if r.Name == AnyHost {
			k.strict = r.Strict
		} else {
			k.setPlace(r.Name, 1, r.Strict)
		}
	}
	s.reshape(k, a.masterSize, a.masterPool, nil)
	if a.stage != dependent {
		s.setCount(k, 1)
	}
	return nil
}

// EndAttempt drops an attempt's asks and returns the containers that end with it.
// With keepContainers that is only the master's; the others stay with the application.
func (s *Scheduler) EndAttempt(id model.AttemptID, keepContainers bool) []Container {
	a, err := s.runningAttempt(id)
	if err != nil {
		return nil
	}
	return s.endAttempt(a, keepContainers)
}

func (s *Scheduler) endAttempt(a *app, keepContainers bool) []Container {
	for _, k := range a.sortedAsks() {
		s.setCount(k, 0)
	}
	s.setStage(a, noAttempt)
	a.gangStarted, a.gathered = a.gangStarted && keepContainers, a.gathered && keepContainers
	clear(a.asks)
	a.entries, a.constraints, a.blacklist, a.amBlacklist = 0, nil, nil, nil
	ending := slices.Collect(s.containers.of(a))
	if keepContainers {
		ending = slices.DeleteFunc(ending, func(c *container) bool { return !c.shape.master })
	}
	return s.releaseAll(ending)
}

// RemoveApp forgets an application, and returns the containers that it still had.
func (s *Scheduler) RemoveApp(id model.AppID) []Container {
	a := s.apps[id]
	if a == nil {
		return nil
	}
	ended := s.endAttempt(a, false)
	s.exit(a)
	delete(s.apps, id)
	delete(s.backfill.timed, a)
	if a.account.apps--; a.account.apps == 0 {
		delete(s.users, a.user.Name)
	}
	return ended
}

// SetPriority changes an application's priority, as far as its owner may, and returns the one now in force.
func (s *Scheduler) SetPriority(id model.AppID, priority int32) (int32, error) {
	a, err := s.app(id)
	if err != nil {
		return 0, err
	}
	priority, refusal := s.priorityIn(a.queue, a.user, &priority)
	if refusal != nil {
		return a.priority, refusal
	}
	if a.stage == gated {
		s.setStage(a, noAttempt)
		defer s.setStage(a, gated)
	}
	a.priority = priority
	s.rerank(a)
	return priority, nil
}
