package scheduler

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/clew-project/clew/internal/model"
)

const (
	// keptRuns is how many of the latest runs of a name count.
	keptRuns = 32
	// A forecast plays the future up to maxRounds times, as far as forecastBudget allows: nodes, applications and containers, times rounds.
	maxRounds      = 12
	forecastBudget = 400_000
	// A round follows up to maxTimers of the scheduler's own timers, and looks no further past the last end than lastWait.
	maxTimers = 2000
	lastWait  = 10 * time.Minute
	// The range is widened by this part of the wait, for what no round knows: later submissions, and containers that end before their job.
	margin = 0.25
)

// Run is how an application that has ended went.
type Run struct {
	Took time.Duration   // from its first container other than the master's, if it had one
	Held model.Resources // on average
}

type runKey struct{ user, name string }

// History holds the latest runs of each name. The zero value has none.
type History struct{ runs map[runKey][]Run }

// Add takes the runs from the oldest on.
func (h *History) Add(user, name string, run Run) {
	if h.runs == nil {
		h.runs = map[runKey][]Run{}
	}
	for _, key := range []runKey{{user, name}, {"", name}} {
		runs := h.runs[key]
		h.runs[key] = append(runs[max(0, len(runs)+1-keptRuns):], run)
	}
}

// of prefers a user's own runs, if they are a few.
func (h *History) of(a *app) []Run {
	if own := h.runs[runKey{a.user.Name, a.name}]; len(own) >= 3 {
		return own
	}
	return h.runs[runKey{"", a.name}]
}

// Estimate is when an application will start.
type Estimate struct {
	// Earliest is zero if it would not start even once all others had ended. Latest is zero if it waits for
	// an application of which nothing is known.
	Earliest, Latest time.Time
}

// AwaitsStart reports whether an application waits for its master's container, or has only that and waits for others.
func (s *Scheduler) AwaitsStart(id model.AppID) bool {
	a := s.apps[id]
	return a != nil && s.awaitsStart(a)
}

func (s *Scheduler) awaitsStart(a *app) bool {
	if a.stage != active {
		return a.stage != noAttempt
	}
	if count := a.containers.count; count > 1 || count == 1 && !s.containers.newestOf(a).shape.master {
		return false
	}
	return slices.ContainsFunc(a.shares, func(sh *appShare) bool { return sh != nil && sh.PendingContainers > 0 })
}

// Ahead lists the applications of the same leaf that wait too and would be served first, in that order.
func (s *Scheduler) Ahead(id model.AppID) []model.AppID {
	a := s.apps[id]
	if a == nil {
		return nil
	}
	p := a.masterPool
	if asks := a.sortedAsks(); len(asks) > 0 && asks[0].share != nil {
		p = asks[0].share.pool
	}
	order := func(x, y *app) int {
		if x.stage != active || y.stage != active {
			return cmp.Or(cmp.Compare(y.stage, x.stage), s.admissionOrder(x, y))
		}
		first, second := s.appRank(x.shares[p.index]), s.appRank(y.shares[p.index])
		return falseFirst(second.before(&first), first.before(&second))
	}
	var ahead []*app
	for _, o := range a.queue.apps {
		if o != a && o.pendingIn(p) && order(o, a) < 0 {
			ahead = append(ahead, o)
		}
	}
	slices.SortFunc(ahead, order)
	ids := make([]model.AppID, len(ahead))
	for i, o := range ahead {
		ids[i] = o.id
	}
	return ids
}

// Forecast estimates the start of the given applications, or with none given of all that await theirs. It plays the
// future several times with the real scheduler, and each time draws every application's length from its history and limit.
func (sn *Snapshot) Forecast(history *History, only ...model.AppID) (map[model.AppID]Estimate, error) {
	estimates, unbounded := map[model.AppID]Estimate{}, map[model.AppID]bool{}
	for round := range min(max(2, forecastBudget/sn.size), maxRounds) {
		s, err := sn.build()
		if err != nil {
			return nil, err
		}
		f := newFuture(s, history, round, only)
		f.play()
		for id, start := range f.starts {
			e := estimates[id]
			if e.Earliest = earlier(e.Earliest, start); start.After(e.Latest) {
				e.Latest = start
			}
			estimates[id], unbounded[id] = e, unbounded[id] || start.IsZero()
		}
	}
	widen := func(at time.Time, by float64) time.Time {
		return sn.Taken.Add(time.Duration(float64(min(at.Sub(sn.Taken), MaxTimeLimit)) * by))
	}
	for id, e := range estimates {
		if !e.Earliest.IsZero() {
			e = Estimate{widen(e.Earliest, 1-margin), widen(e.Latest, 1+margin)}
		}
		if unbounded[id] {
			e.Latest = time.Time{}
		}
		estimates[id] = e
	}
	return estimates, nil
}

// The first two rounds of a forecast take every application to be short, and to be long. The others mix.
const (
	shortRound = iota
	longRound
)

type ending struct {
	at  time.Time
	app model.AppID
}

// future is one round of a forecast.
type future struct {
	s       *Scheduler
	history *History
	round   int
	random  *rand.Rand
	now     time.Time
	ends    *btree.BTreeG[ending]

	unbegun    map[model.AppID]bool
	dependents map[model.AppID][]model.AppID
	starts     map[model.AppID]time.Time // of those asked about; zero until they start
	open       map[model.AppID]bool      // those of them that have neither started nor ended
}

func newFuture(s *Scheduler, history *History, round int, only []model.AppID) *future {
	s.paused = false
	f := &future{s: s, history: history, round: round, random: rand.New(rand.NewPCG(uint64(round), 1)), now: s.now,
		ends:    btree.NewBTreeGOptions(func(a, b ending) bool { return cmp.Or(a.at.Compare(b.at), a.app.Compare(b.app)) < 0 }, btree.Options{NoLocks: true}),
		unbegun: map[model.AppID]bool{}, dependents: map[model.AppID][]model.AppID{}, starts: map[model.AppID]time.Time{}, open: map[model.AppID]bool{}}
	for _, a := range s.sortedApps() {
		for _, d := range a.after {
			f.dependents[d.App] = append(f.dependents[d.App], a.id)
		}
		if !a.times.Deadline.IsZero() {
			f.ends.Set(ending{a.times.Deadline, a.id})
		}
		if !s.awaitsStart(a) {
			f.drawEnd(a, f.now.Sub(cmp.Or(a.times.Began, a.times.Launched, f.now)))
			continue
		}
		f.unbegun[a.id] = true
		if len(only) == 0 || slices.Contains(only, a.id) {
			f.starts[a.id] = time.Time{}
			f.open[a.id] = true
		}
	}
	return f
}

// drawEnd chooses when an application ends that has run for some time.
func (f *future) drawEnd(a *app, elapsed time.Duration) {
	luck := f.random.Float64()
	past := f.history.of(a)
	longer := slices.DeleteFunc(slices.Clone(past), func(r Run) bool { return r.Took <= elapsed })
	slices.SortFunc(longer, func(x, y Run) int { return cmp.Compare(x.Took, y.Took) })
	limit := a.latestEnd(f.now)
	var left time.Duration
	switch {
	case len(longer) > 0:
		luck = f.tilt(luck, 0.25, 0.75)
		like := longer[int(luck*float64(len(longer)))]
		doubt := (luck - 0.5) / math.Sqrt(float64(len(longer))) // a few runs do not show how far they can differ
		left = max(0, time.Duration(float64(like.Took)*(1+doubt))-elapsed)
	case len(past) > 0: // it has outlasted them all
		left = time.Duration(float64(elapsed) * f.tilt(luck, 0, 1))
	case !limit.IsZero():
		left = time.Duration(float64(limit.Sub(f.now)) * f.tilt(luck, 0, 1))
	case f.round != shortRound:
		return
	}
	f.ends.Set(ending{earlier(limit, f.now.Add(left)), a.id})
}

func (f *future) tilt(luck, short, long float64) float64 {
	switch f.round {
	case shortRound:
		return short
	case longRound:
		return long
	}
	return luck
}

func (f *future) play() {
	lastEnd := f.now
	for timers := 0; len(f.open) > 0; {
		for e, ok := f.ends.Min(); ok && !e.at.After(f.now); e, ok = f.ends.Min() {
			f.ends.Delete(e)
			f.end(e.app)
			lastEnd = f.now
		}
		decisions := f.s.Schedule(f.now)
		for _, c := range decisions.Grants {
			f.granted(c)
		}
		if len(decisions.Grants) > 0 {
			continue
		}
		next, more := f.ends.Min()
		switch {
		case timers < maxTimers && due(decisions.Next, cmp.Or(next.at, lastEnd.Add(lastWait))):
			f.now = decisions.Next
			timers++
		case more:
			f.now = next.at
		default:
			return
		}
	}
}

func (f *future) end(id model.AppID) {
	delete(f.open, id)
	f.s.RemoveApp(id)
	for _, other := range f.dependents[id] {
		f.s.DependencyMet(other, id)
	}
}

func (f *future) granted(c Container) {
	a := f.s.apps[c.ID.App()]
	if f.open[a.id] {
		f.starts[a.id] = f.now
		delete(f.open, a.id)
	}
	if !f.unbegun[a.id] || c.AM && f.askAsBefore(a) {
		return
	}
	delete(f.unbegun, a.id)
	a.times.Began = cmp.Or(a.times.Began, f.now)
	f.drawEnd(a, 0)
}

// askAsBefore has a new master ask for its declared gang, or else for what an earlier run held. It reports whether that is anything.
func (f *future) askAsBefore(a *app) bool {
	request := Request{Name: AnyHost, Size: a.gang.Size, Count: a.gang.Count, Gang: true}
	if past := f.history.of(a); request.Count == 0 && len(past) > 0 {
		const pieces = 64 // enough to fill gaps as real containers would, and few enough to be quick
		rest := atLeastZero(past[f.random.IntN(len(past))].Held.Minus(a.masterSize))
		size := model.Resources{max(1, f.s.step[model.Memory], rest[model.Memory]/pieces), max(1, rest[model.VCores]/pieces)}.Min(f.s.maximumIn(a.queue))
		request = Request{Name: AnyHost, Size: size, Count: int32(max(a.quorum, int64(math.Round(ratio(rest[model.Memory], size[model.Memory])))))}
	}
	return f.s.Ask(a.attemptID(), []Request{request}) == nil && request.Count > 0
}
