package lifecycle

import (
	"slices"

	"github.com/clew-project/clew/internal/model"
)

// containerIndex finds containers by id. It chains them through a field of their own, so a lookup misses the
// processor's cache twice, where a map in each application has six misses and three times the memory.
type containerIndex struct {
	buckets []*container // the length is a power of two
	count   int
}

// bucket puts the containers of one grant, which have consecutive numbers, side by side.
func (x *containerIndex) bucket(id *model.ContainerID) **container {
	const neighbours, odd = 8, 0x9e3779b97f4a7c15
	group := (uint64(id.Attempt.App.Cluster)+uint64(id.Attempt.App.Seq)<<40+uint64(id.Attempt.Seq)<<20)*odd ^ uint64(id.Seq/neighbours)
	group = (group ^ group>>32) * odd
	return &x.buckets[(group>>32+uint64(id.Seq%neighbours))&uint64(len(x.buckets)-1)]
}

func (x *containerIndex) find(id *model.ContainerID) *container {
	if x.count == 0 {
		return nil
	}
	c := *x.bucket(id)
	for c != nil && c.ID != *id {
		c = c.chain
	}
	return c
}

func (x *containerIndex) add(c *container) {
	if x.count++; x.count > len(x.buckets) {
		x.grow()
	}
	x.link(c)
}

func (x *containerIndex) grow() {
	old := x.buckets
	x.buckets = make([]*container, max(16, 2*len(old)))
	for _, c := range old {
		for c != nil {
			rest := c.chain
			x.link(c)
			c = rest
		}
	}
}

func (x *containerIndex) link(c *container) {
	head := x.bucket(&c.ID)
	c.chain, *head = *head, c
}

func (x *containerIndex) remove(c *container) {
	x.count--
	at := x.bucket(&c.ID)
	for *at != c {
		at = &(*at).chain
	}
	*at, c.chain = c.chain, nil
}

// file lists a live container under its id, its application and its node.
func (m *Manager) file(c *container) {
	m.containers.add(c)
	c.placeInApp, c.app.containers = int32(len(c.app.containers)), append(c.app.containers, c)
	c.placeOnNode, c.node.containers = int32(len(c.node.containers)), append(c.node.containers, c)
}

func (m *Manager) unfile(c *container) {
	m.containers.remove(c)
	c.app.containers.replaceWithLast(c.placeInApp).placeInApp = c.placeInApp
	c.node.containers.replaceWithLast(c.placeOnNode).placeOnNode = c.placeOnNode
}

// containerList is in no order. Each container knows its place in it.
type containerList []*container

func (l *containerList) replaceWithLast(place int32) (moved *container) {
	list, last := *l, len(*l)-1
	moved = list[last]
	list[place] = moved
	list[last], *l = nil, list[:last]
	return moved
}

func (l containerList) sorted() []*container { return slices.SortedFunc(slices.Values(l), byID) }

func byID(a, b *container) int { return a.ID.Compare(b.ID) }

// container returns a live container, or nil.
func (m *Manager) container(id model.ContainerID) *container { return m.containers.find(&id) }

func (m *Manager) containerOf(a *app, id model.ContainerID) *container {
	if c := m.container(id); c != nil && c.app == a {
		return c
	}
	return nil
}

func (m *Manager) containerOn(n *node, id model.ContainerID) *container {
	if c := m.container(id); c != nil && c.node == n {
		return c
	}
	return nil
}
