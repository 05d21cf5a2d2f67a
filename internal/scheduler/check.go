package scheduler

import (
	"errors"
	"fmt"
	"slices"

	"github.com/clew-project/clew/internal/model"
)

// audit collects broken invariants.
type audit struct {
	s      *Scheduler
	faults []error
	usage  map[*share]*Usage // recounted from the containers and asks
	asking map[*userShare]int
	amUsed map[*share]model.Resources
}

func (x *audit) expect(ok bool, format string, args ...any) {
	if !ok && len(x.faults) < 10 {
		x.faults = append(x.faults, fmt.Errorf(format, args...))
	}
}

// Check recounts the whole state, and returns an error if a sum differs from its parts or an index from what it indexes.
// If Schedule has seen every command, it also checks against every node that each waiting ask has a true reason.
// It is slow, and meant for tests.
func (s *Scheduler) Check() error {
	x := audit{s: s, usage: map[*share]*Usage{}, asking: map[*userShare]int{}, amUsed: map[*share]model.Resources{}}
	settled := !s.changed && !s.paused
	s.settle()
	for _, p := range s.pools {
		x.pool(p)
	}
	for _, a := range s.sortedApps() {
		x.app(a)
		if settled {
			x.waits(a)
		}
	}
	for q := range s.root.subtree() {
		x.queue(q)
	}
	x.backfill(settled)
	return errors.Join(x.faults...)
}

func (x *audit) pool(p *pool) {
	var total model.Resources
	var nodes, containers int
	for slot, n := range p.room.nodes {
		if n == nil {
			continue
		}
		nodes, containers, total = nodes+1, containers+int(n.containers.count), total.Plus(n.capacity)
		free := n.capacity
		for c := range x.s.containers.on(n) {
			free = free.Minus(c.shape.size)
			x.expect(c.node == n && c.share.pool == p && x.s.container(c.id()) == c, "%s is misfiled", c.id())
		}
		x.expect(n.slot == slot && n.pool == p && x.s.nodes[n.id] == n, "node %s is misfiled", n.id)
		x.expect(free == n.free, "node %s has %v free, and counts %v", n.id, free, n.free)
		found := p.room.find(slot, new(atLeastZero(free)), n.stamp-1, nil) == n
		x.expect(found == n.open(), "the index is wrong about node %s", n.id)
		x.expect(n.hold == nil || n.hold.bid.hold == n.hold && slices.Contains(n.hold.bid.ask.bids, n.hold.bid),
			"node %s is held for nobody", n.id)
	}
	x.expect(total == p.total && nodes == p.nodeCount, "partition %q has %d nodes with %v, and counts %v", p.Name, nodes, total, p.total)
	x.expect(int64(containers) == p.root.Containers, "partition %q has %d containers, and counts %d", p.Name, containers, p.root.Containers)
	gangs := 0
	for h := range p.holds {
		if h.bid.ask.gang {
			gangs++
		}
	}
	x.expect(gangs <= 1 && p.ganged == (gangs == 1) && p.singles == len(p.holds)-gangs, "partition %q miscounts its holds", p.Name)
}

// above returns the shares that a user's use is part of.
func above(u *userShare) []*share {
	shares := []*share{&u.share}
	for q := u.leaf; q != nil; q = q.parent {
		shares = append(shares, &q.share)
	}
	return shares
}

func (x *audit) count(a *appShare, u Usage) {
	for _, sh := range append(above(a.user), &a.share) {
		if x.usage[sh] == nil {
			x.usage[sh] = &Usage{}
		}
		x.usage[sh].add(&u)
	}
}

func (x *audit) share(sh *share, name string) {
	want := or(Usage{}, x.usage[sh])
	x.expect(sh.Usage == want, "%s has %v, and counts %v", name, want, sh.Usage)
	for i := range sh.lanes() {
		l := sh.lineIn(i)
		x.treap(l.members, name)
		x.expect(name == rootName || l.entry.queued == !l.offer().all.empty() && (!l.entry.queued || l.entry.own == l.offer()),
			"%s is out of step with the line above it", name)
	}
}

func (x *audit) treap(e *entry, name string) {
	if e == nil {
		return
	}
	recount := *e
	x.expect(e.queued && recount.sum().sub == e.sub, "the line of %s miscounts its demand", name)
	x.expect((e.left == nil || e.left.rank.before(&e.rank)) && (e.right == nil || e.rank.before(&e.right.rank)),
		"the line of %s is out of order", name)
	x.treap(e.left, name)
	x.treap(e.right, name)
}

func (x *audit) app(a *app) {
	for c := range x.s.containers.of(a) {
		x.count(c.share, Usage{Used: c.shape.size, Containers: 1})
		x.expect(!c.node.removed, "%s is on a node that is gone", c.id())
	}
	x.expect(a.stage != dependent || len(a.after) > 0 && a.granted == 0, "%s has no dependency to wait for, or has not waited", a.id)
	entries := 0
	for _, k := range a.asks {
		entries += len(k.places)
		x.expect((k.bids != nil) == (k.count > 0 && a.stage == active && !k.withheld), "an ask of %s has the wrong bids", a.id)
		if k.count > 0 && k.key.kind == plainAsk {
			gathers := a.quorum > 0 && !a.gathered
			x.expect(gathers && (k.gang || k.withheld) || !gathers && !k.withheld && k.quorum == 0, "an ask of %s is out of step with its quorum", a.id)
			x.expect(k.quorum == 0 || k.headcount() == a.quorum || a.attempt > 1, "the gang of %s is not its quorum", a.id)
		}
		if k.count > 0 {
			x.count(k.share, Usage{Pending: k.shape.size.Times(k.count), PendingContainers: k.count})
		}
		if k.bids != nil {
			x.asking[k.share.user]++
		}
		for _, b := range k.bids {
			x.expect(b.parked != b.entry.queued, "a bid of %s is neither parked nor in line", a.id)
		}
	}
	x.expect(entries == a.entries, "%s names %d places, and counts %d", a.id, entries, a.entries)
	x.expect(x.s.queues[a.queue.path] == a.queue && a.queue.apps[a.id] == a && a.queue.leaf, "%s is in no leaf", a.id)
	for _, sh := range a.shares {
		if sh != nil {
			x.share(&sh.share, a.id.String())
		}
	}
	if a.stage == active {
		for _, sh := range above(a.member.shares[a.masterPool.index]) {
			x.amUsed[sh] = x.amUsed[sh].Plus(a.masterSize)
		}
	}
}

// waits checks that nothing which an application waits for could be granted.
func (x *audit) waits(a *app) {
	s := x.s
	x.expect(a.stage != queued || s.overRunningLimit(a, nil), "%s is queued for no reason", a.id)
	x.expect(a.stage != gated || s.overAMShare(a, nil) || s.overGangRoom(a, nil), "%s waits for admission for no reason", a.id)
	for _, k := range a.sortedAsks() {
		for _, b := range k.bids {
			if s.limitOnAll(b) != (refusal{}) {
				continue
			}
			r := s.roomReason(b, Reason{})
			s.addCensus(&r, b)
			x.expect(r.Code != "", "%s waits for no reason (gang=%t, parked=%t, lane %d)", a.id, k.gang, b.parked, b.lane)
			x.expect(r.Nodes.Usable == 0 || k.gang || r.Code == LocalityWait,
				"%s waits for %s, though %d nodes could take it", a.id, r.Code, r.Nodes.Usable)
		}
	}
}

func (x *audit) queue(q *queue) {
	var apps, running, admitted int
	for _, a := range q.apps {
		apps++
		if a.stage >= gated {
			running++
		}
		if a.stage == active {
			admitted++
		}
	}
	for _, child := range q.children {
		apps, running, admitted = apps+child.appCount, running+child.running, admitted+child.active
	}
	x.expect(apps == q.appCount && running == q.running && admitted == q.active, "queue %s miscounts its applications", q.path)
	for _, sh := range q.shares {
		x.share(&sh.share, q.path)
		x.expect(sh.amUsed == x.amUsed[&sh.share], "queue %s miscounts its masters", q.path)
		x.expect(sh.parent == nil || sh.maximum.Within(sh.parent.maximum), "queue %s may exceed its parent", q.path)
		x.users(sh)
	}
}

func (x *audit) users(leaf *queueShare) {
	var used model.Resources
	var weight int64
	for _, u := range leaf.users {
		name := "user " + u.member.name + " in " + leaf.queue.path
		x.share(&u.share, name)
		x.expect(u.asking == x.asking[u] && u.amUsed == x.amUsed[&u.share], "%s miscounts its asks or masters", name)
		if u.asking > 0 {
			used, weight = used.Plus(u.Used), weight+u.scaledWeight()
		}
	}
	x.expect(used == leaf.activeUsed && weight == leaf.activeWeight, "queue %s miscounts its active users", leaf.queue.path)
}
