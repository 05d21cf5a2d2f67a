package scheduler

import (
	"iter"

	"github.com/clew-project/clew/internal/model"
)

// handle is a container's place in the registry. The zero value is none.
type handle uint32

// pageSize containers make 32 KB, which Go allocates with no header, so that each has one cache line.
const pageSize = 512

// registry holds the containers in pages, and uses their places again. So a grant allocates nothing, and the collector
// need not trace the links between millions of containers. It keeps the size of its peak.
type registry struct {
	pages   []*[pageSize]container
	last    handle // the highest that has been used
	vacant  []handle
	removed []handle // still readable: plans of preemption may refer to them
	byID    idIndex
}

func (r *registry) at(h handle) *container { return &r.pages[h/pageSize][h%pageSize] }

func (r *registry) find(id model.ContainerID) *container {
	for h := range r.byID.candidates(hashOf(id)) {
		if c := r.at(h); c.id() == id {
			return c
		}
	}
	return nil
}

// add files a copy of a container under its id, its application and its node.
func (r *registry) add(spec *container) *container {
	h := r.takePlace()
	c := r.at(h)
	*c = *spec
	r.byID.add(hashOf(c.id()), h)
	r.push(&c.share.app.containers, h, inApp)
	r.push(&c.node.containers, h, onNode)
	return c
}

func (r *registry) takePlace() handle {
	if top := len(r.vacant) - 1; top >= 0 {
		h := r.vacant[top]
		r.vacant = r.vacant[:top]
		return h
	}
	if r.last++; int(r.last/pageSize) == len(r.pages) {
		r.pages = append(r.pages, new([pageSize]container))
	}
	return r.last
}

// remove leaves the container itself as it is, until recycle.
func (r *registry) remove(c *container) {
	hash := hashOf(c.id())
	for h := range r.byID.candidates(hash) {
		if r.at(h) == c {
			r.byID.remove(hash, h)
			r.unlink(&c.share.app.containers, c, inApp)
			r.unlink(&c.node.containers, c, onNode)
			r.removed = append(r.removed, h)
			return
		}
	}
}

// recycle frees the places of the removed containers. Nothing may refer to them any more.
func (r *registry) recycle() {
	for _, h := range r.removed {
		*r.at(h) = container{}
	}
	r.vacant, r.removed = append(r.vacant, r.removed...), r.removed[:0]
}

// family is a list that a container is in. The lists run through the containers, so leaving one reads no other memory.
type family int

const (
	inApp family = iota
	onNode
)

type links struct{ older, newer handle }

// roster is the head of such a list.
type roster struct {
	newest handle
	count  int32
}

func (r *registry) push(list *roster, h handle, f family) {
	if r.at(h).links[f].older = list.newest; list.newest != 0 {
		r.at(list.newest).links[f].newer = h
	}
	list.newest = h
	list.count++
}

func (r *registry) unlink(list *roster, c *container, f family) {
	l := c.links[f]
	if l.older != 0 {
		r.at(l.older).links[f].newer = l.newer
	}
	if l.newer != 0 {
		r.at(l.newer).links[f].older = l.older
	} else {
		list.newest = l.older
	}
	list.count--
}

// newestFirst yields the containers of a list, the latest to be filed first.
func (r *registry) newestFirst(list roster, f family) iter.Seq[*container] {
	return func(yield func(*container) bool) {
		h := list.newest
		for h != 0 && yield(r.at(h)) {
			h = r.at(h).links[f].older
		}
	}
}

func (r *registry) of(a *app) iter.Seq[*container] { return r.newestFirst(a.containers, inApp) }

func (r *registry) on(n *node) iter.Seq[*container] { return r.newestFirst(n.containers, onNode) }

// newestOf is for an application that has containers.
func (r *registry) newestOf(a *app) *container { return r.at(a.containers.newest) }
