package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/model"
)

// Limits on what one attempt may have asked for at a time.
const (
	maxEntries = 1_000_000 // asks, their hosts and racks, and names on the blacklist
	maxName    = 1024
	maxGang    = 100_000
)

type askKind uint8

const (
	masterAsk askKind = iota
	resizeAsk
	plainAsk
)

type askKey struct {
	kind     askKind
	priority int32
	id       int64
}

var masterKey = askKey{kind: masterAsk, id: -1}

// ask is an application's wish for some containers of one size, with where it would like them.
type ask struct {
	app        *app
	key        askKey
	serial     int64
	turn       int64  // see TaggedRequest
	shape      *shape // nil until its entry for any host has come
	share      *appShare
	count      int64
	strict     bool // only its hosts and racks will do
	gang       bool
	withheld   bool // until its application's quorum has started
	constraint *Constraint
	resizes    *container // which is to grow by the shape's size

	places       map[string]*place
	hosts, racks placeList

	bids        []*bid    // nil unless it wants something and its attempt is active
	missedSince time.Time // when it first passed up a node, since its last grant on a named host
	holdAfter   time.Time
	loans       int // containers that run in room held for it

	// Of the ask that leads a quorum: its own containers in that, and the rest.
	quorum int64
	others []part
}

// shape is what the containers of an ask have in common. It never changes.
type shape struct {
	size      model.Resources
	priority  int32
	requestID int64
	tags      []string
	master    bool
	ask       *ask // nil for a recovered container
}

func (s *Scheduler) mayBorrow(k *ask) bool {
	return (k.key.kind == plainAsk || k.key.kind == masterAsk && s.conf.MastersBorrow) && k.share != nil && k.share.pool.index == 0
}

func (a *app) sortedAsks() []*ask {
	asks := slices.AppendSeq(make([]*ask, 0, len(a.asks)), maps.Values(a.asks))
	slices.SortFunc(asks, func(x, y *ask) int {
		return cmp.Or(cmp.Compare(x.key.kind, y.key.kind), cmp.Compare(x.key.priority, y.key.priority), cmp.Compare(x.turn, y.turn), cmp.Compare(x.key.id, y.key.id))
	})
	return asks
}

func (s *Scheduler) askFor(a *app, key askKey) *ask {
	k := a.asks[key]
	if k == nil {
		k = &ask{app: a, key: key, serial: s.nextSerial(), withheld: a.quorum > 0 && !a.gathered && key.kind == plainAsk}
		a.asks[key] = k
	}
	return k
}

// reshape changes what an ask's containers are. If that differs, its count falls to 0.
func (s *Scheduler) reshape(k *ask, size model.Resources, p *pool, tags []string) {
	if k.shape != nil && k.shape.size == size && k.share.pool == p && slices.Equal(k.shape.tags, tags) {
		return
	}
	s.setCount(k, 0)
	k.share = s.shareOf(k.app, p)
	k.shape = &shape{size: size, priority: k.key.priority, requestID: k.key.id, tags: slices.Clone(tags),
		master: k.key.kind == masterAsk, ask: k}
}

func (s *Scheduler) setCount(k *ask, count int64) {
	change := count - k.count
	if change == 0 {
		return
	}
	k.count = count
	s.expect(k.share, &k.shape.size, change, change)
	if count == 0 {
		s.withdraw(k)
		k.missedSince, k.holdAfter = time.Time{}, time.Time{}
	} else if k.bids == nil && k.app.stage == active {
		s.offer(k)
	}
}

// forgetIfSpent drops an ask of which nothing is left.
func (k *ask) forgetIfSpent() {
	if k.count == 0 && k.hosts.sum == 0 && k.racks.sum == 0 && k.app.asks[k.key] == k {
		k.app.entries -= len(k.places)
		delete(k.app.asks, k.key)
	}
}

func (a *app) checkRoom(more int) error {
	if a.entries+len(a.asks)+len(a.blacklist)+len(a.constraints)+more > maxEntries {
		return malformed("an attempt may have %d entries of requests and blacklist at a time", maxEntries)
	}
	return nil
}

// wish is the checked size and partition of a request.
type wish struct {
	size model.Resources
	pool *pool
}

func (s *Scheduler) checkWish(a *app, size model.Resources, count int32, partition *string, gang bool) (w wish, err error) {
	switch {
	case count < 0:
		return w, malformed("the number of containers is %d", count)
	case count == 0:
		return w, nil // a request can be withdrawn even if it is no longer valid
	case gang && count > maxGang:
		return w, malformed("a gang may have %d containers, not %d", maxGang, count)
	}
	if w.pool, err = s.partitionFor(a.queue, or(a.partition, partition)); err == nil {
		w.size, err = s.normalize(a.queue, size)
	}
	return w, err
}

// Ask updates an attempt's table of requests. Counts are absolute, and 0 withdraws an entry.
func (s *Scheduler) Ask(attempt model.AttemptID, requests []Request) error {
	a, err := s.runningAttempt(attempt)
	if err != nil {
		return err
	}
	wishes, added := make([]wish, 0, 4), 0
	for i := range requests {
		r := &requests[i]
		if r.Name == "" || len(r.Name) > maxName || r.Count < 0 {
			return malformed("an entry needs a resource name of 1 to %d bytes, and a count of 0 or more", maxName)
		}
		if added += int(min(1, r.Count)); r.Name == AnyHost {
			w, err := s.checkWish(a, r.Size, r.Count, r.Partition, r.Gang)
			if err != nil {
				return err
			}
			wishes = append(wishes, w)
		}
	}
	if err := a.checkRoom(added); err != nil {
		return err
	}
	touched := make([]*ask, 0, 4)
	for i := range requests {
		r := &requests[i]
		k := s.askFor(a, askKey{plainAsk, r.Priority, r.ID})
		if len(touched) == 0 || touched[len(touched)-1] != k {
			touched = append(touched, k)
		}
		if r.Name != AnyHost {
			k.setPlace(r.Name, int64(r.Count), r.Strict)
			continue
		}
		k.strict, k.constraint = r.Strict, nil
		s.want(k, wishes[0], r.Count, r.Gang, nil)
		wishes = wishes[1:]
	}
	for _, k := range touched {
		s.rouse(k)
		k.forgetIfSpent()
	}
	s.regroup(a)
	return nil
}

func (s *Scheduler) want(k *ask, w wish, count int32, gang bool, tags []string) {
	if k.quorum > 0 && (gang || count == 0) {
		s.cast(k, 0, nil, true)
	}
	if k.gang != gang && k.quorum == 0 {
		s.setCount(k, 0)
		k.gang = gang
	}
	if count > 0 {
		s.reshape(k, w.size, w.pool, tags)
	}
	s.setCount(k, int64(count))
}

// AskTagged updates an attempt's scheduling requests.
func (s *Scheduler) AskTagged(attempt model.AttemptID, requests []TaggedRequest) error {
	a, err := s.runningAttempt(attempt)
	if err == nil && slices.ContainsFunc(requests, func(r TaggedRequest) bool { return r.Count > 0 }) { // a full table can be emptied
		err = a.checkRoom(len(requests))
	}
	wishes := make([]wish, len(requests))
	for i := 0; i < len(requests) && err == nil; i++ {
		r := &requests[i]
		if err = checkTagged(r.Tags, r.Constraint); err == nil {
			wishes[i], err = s.checkWish(a, r.Size, r.Count, r.Partition, r.Gang)
		}
	}
	if err != nil {
		return err
	}
	for i, r := range requests {
		k, tags := s.askFor(a, askKey{plainAsk, r.Priority, r.ID}), tagSet(r.Tags)
		k.strict, k.constraint = false, cmp.Or(r.Constraint, a.constraintFor(tags))
		s.setTurn(k, r.Turn)
		s.want(k, wishes[i], r.Count, r.Gang, tags)
		s.rouse(k)
		k.forgetIfSpent()
	}
	s.regroup(a)
	return nil
}

func (s *Scheduler) setTurn(k *ask, turn int64) {
	if k.turn != turn {
		k.turn = turn
		for _, b := range k.bids {
			s.line(b)
		}
	}
}

// Unmet returns how many containers one of an application's requests still waits for.
func (s *Scheduler) Unmet(app model.AppID, priority int32, id int64) int32 {
	if a := s.apps[app]; a != nil && a.asks[askKey{plainAsk, priority, id}] != nil {
		return int32(a.asks[askKey{plainAsk, priority, id}].count)
	}
	return 0
}

// Blacklist adds hosts and racks to those that an attempt's containers avoid, and then removes others.
func (s *Scheduler) Blacklist(attempt model.AttemptID, add, remove []string) error {
	a, err := s.runningAttempt(attempt)
	if err != nil || len(add)+len(remove) == 0 {
		return err
	}
	if slices.ContainsFunc(add, func(name string) bool { return name == AnyHost || len(name) > maxName }) {
		return malformed("a blacklist cannot hold %s, or a name of over %d bytes", AnyHost, maxName)
	}
	if err := a.checkRoom(len(add)); err != nil {
		return err
	}
	a.blacklist = withNames(a.blacklist, add)
	for _, name := range remove {
		delete(a.blacklist, name)
	}
	for _, k := range a.sortedAsks() {
		s.rouse(k)
	}
	return nil
}

// withNames adds to a set, which stays nil while it has no names.
func withNames(set map[string]struct{}, names []string) map[string]struct{} {
	if set == nil && len(names) > 0 {
		set = make(map[string]struct{}, len(names))
	}
	for _, name := range names {
		set[name] = struct{}{}
	}
	return set
}
