package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/clew-project/clew/internal/model"
)

// container fills one cache line. It lives in the registry.
type container struct {
	share    *appShare
	node     *node
	shape    *shape
	links    [2]links // by family
	seq      int64    // with attempt, what its id adds to its application's
	attempt  int32
	version  int32
	locality Locality
	borrowed bool
	warned   bool
	lent     bool // it has a loan
	growing  bool // it is in Scheduler.increases
}

func (c *container) id() model.ContainerID {
	return model.ContainerID{Attempt: model.AttemptID{App: c.share.app.id, Seq: c.attempt}, Seq: c.seq}
}

func (c *container) public() Container {
	return Container{
		ID: c.id(), Node: c.node.id, Size: c.shape.size, Priority: c.shape.priority, RequestID: c.shape.requestID,
		Tags: c.shape.tags, Partition: c.share.pool.Name, Borrowed: c.borrowed, AM: c.shape.master, Backfilled: c.lent,
		Locality: c.locality, Version: c.version,
	}
}

func byContainerID(a, b *container) int { return a.id().Compare(b.id()) }

// published sorts containers by id, and returns them as the caller sees them.
func published(containers []*container) []Container {
	slices.SortFunc(containers, byContainerID)
	list := make([]Container, len(containers))
	for i, c := range containers {
		list[i] = c.public()
	}
	return list
}

func (s *Scheduler) container(id model.ContainerID) *container {
	return s.containers.find(id)
}

// occupy takes a container's room on a node, or gives it back.
func (s *Scheduler) occupy(n *node, a *app, sh *shape, sign int32) {
	addTimes(&n.free, &sh.size, -int64(sign))
	n.pool.room.update(n)
	s.countTags(n, a, sh.tags, sign)
}

// start files a new container, and takes its room.
func (s *Scheduler) start(id model.ContainerID, spec container) *container {
	spec.attempt, spec.seq = id.Attempt.Seq, id.Seq
	c := s.containers.add(&spec)
	if a := c.share.app; a.awaitsGang() && !c.shape.master {
		s.countGang(a, -1)
		a.gangStarted = true
	}
	n, a := c.node, c.share.app
	if a.quorum > 0 && !c.shape.master {
		a.gathered = true
	}
	if c.shape.master {
		n.masters++
	}
	s.occupy(n, a, c.shape, 1)
	s.charge(c.share, &c.shape.size, 1, 1)
	return c
}

func (s *Scheduler) release(c *container) {
	n, a := c.node, c.share.app
	s.cancelResize(c)
	s.containers.remove(c)
	if c.warned {
		delete(s.preemption.warned, c)
	}
	if c.lent {
		s.endLoan(c)
	}
	if c.shape.master {
		n.masters--
	}
	addTimes(&n.free, &c.shape.size, 1)
	s.countTags(n, a, c.shape.tags, -1)
	s.gainedRoom(n)
	s.charge(c.share, &c.shape.size, -1, -1)
}

func (s *Scheduler) releaseAll(containers []*container) []Container {
	list := published(containers)
	for _, c := range containers {
		s.release(c)
	}
	return list
}

// Release frees a container's room, however it ended. It reports false for one that is unknown or already released.
func (s *Scheduler) Release(id model.ContainerID) (Container, bool) {
	c := s.container(id)
	if c == nil {
		return Container{}, false
	}
	s.release(c)
	return c.public(), true
}

// Requeue releases a container that its master was never told of, and asks for it again on the master's behalf.
func (s *Scheduler) Requeue(id model.ContainerID) (Container, bool) {
	c := s.container(id)
	if c == nil {
		return Container{}, false
	}
	s.release(c)
	a, k := c.share.app, c.shape.ask
	if k == nil || a.stage == noAttempt || a.attempt != c.attempt {
		return c.public(), true
	}
	if current := a.asks[k.key]; current == nil {
		a.asks[k.key] = k
		a.entries += len(k.places)
	} else if current.shape == nil {
		s.reshape(current, c.shape.size, k.share.pool, c.shape.tags)
	}
	k = a.asks[k.key]
	k.countPlaces(c.node, c.locality, 1)
	s.setCount(k, k.count+1)
	s.rouse(k)
	s.regroup(a)
	return c.public(), true
}

// RecoverContainer counts a running container that a node reports after a restart, whatever the limits.
// Its Partition is ignored: its node's counts.
func (s *Scheduler) RecoverContainer(spec Container) error {
	a, err := s.app(spec.ID.App())
	n := s.nodes[spec.Node]
	switch {
	case err != nil:
		return err
	case n == nil:
		return fmt.Errorf("%w %s", ErrUnknownNode, spec.Node)
	case s.container(spec.ID) != nil:
		return fmt.Errorf("%s is %w", spec.ID, ErrExists)
	case spec.ID.Epoch() == s.epoch && (spec.ID.Attempt.Seq > a.attempt || spec.ID.Attempt.Seq == a.attempt && spec.ID.Number() > a.granted):
		return fmt.Errorf("%s is not of an earlier epoch, and was never granted", spec.ID)
	}
	if err := cmp.Or(s.checkAmount(spec.Size), checkTagged(spec.Tags, nil)); err != nil {
		return fmt.Errorf("%s: %w", spec.ID, err)
	}
	s.start(spec.ID, container{
		share: s.shareOf(a, n.pool), node: n,
		shape:   &shape{size: spec.Size, priority: spec.Priority, requestID: spec.RequestID, tags: tagSet(spec.Tags), master: spec.AM},
		version: spec.Version, locality: min(spec.Locality, OffSwitch), borrowed: spec.Borrowed && n.pool.lends(),
	})
	if k := a.asks[masterKey]; k != nil && spec.AM && spec.ID.Attempt.Seq == a.attempt {
		s.setCount(k, 0)
	}
	s.regroup(a)
	return nil
}

// Resize changes a container's size, and replaces any earlier change that still waits. A decrease counts at once,
// and an increase waits for room on the node. Schedule reports both. Some types cannot rise while others fall.
func (s *Scheduler) Resize(id model.ContainerID, size model.Resources) error {
	c := s.container(id)
	if c == nil {
		return fmt.Errorf("%w %s", ErrUnknownContainer, id)
	}
	a, old := c.share.app, c.shape.size
	size, err := s.normalize(a.queue, size)
	switch {
	case err != nil:
		return err
	case a.stage == noAttempt:
		return fmt.Errorf("%s is %w", a.attemptID(), ErrUnknownAttempt)
	case !size.Within(old) && !old.Within(size):
		return malformed("%s cannot go from %s to %s in one step", id, s.conf.Types.Format(old), s.conf.Types.Format(size))
	}
	s.cancelResize(c)
	if size.Within(old) {
		s.setSize(c, size)
		s.gainedRoom(c.node)
		s.shrunk = append(s.shrunk, Resized{c.public(), old})
		return nil
	}
	k := s.askFor(a, askKey{kind: resizeAsk, id: s.nextSerial()})
	k.resizes, c.growing, s.increases[c] = c, true, k
	s.reshape(k, size.Minus(old), c.node.pool, nil)
	s.setCount(k, 1)
	return nil
}

func (s *Scheduler) setSize(c *container, size model.Resources) {
	change, resized := size.Minus(c.shape.size), *c.shape
	resized.size = size
	c.shape = &resized
	c.version++
	c.node.free = c.node.free.Minus(change)
	c.node.pool.room.update(c.node)
	s.charge(c.share, &c.shape.size, 1, 0)
	s.charge(c.share, new(size.Minus(change)), -1, 0)
}

func (s *Scheduler) finishResize(c *container) {
	old := c.shape.size
	s.setSize(c, old.Plus(s.increases[c].shape.size))
	s.cancelResize(c)
	s.out.Resized = append(s.out.Resized, Resized{c.public(), old})
}

func (s *Scheduler) cancelResize(c *container) {
	if c.growing {
		k := s.increases[c]
		c.growing = false
		delete(s.increases, c)
		s.setCount(k, 0)
		k.forgetIfSpent()
	}
}
