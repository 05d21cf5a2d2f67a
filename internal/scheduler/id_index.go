package scheduler

import (
	"iter"

	"github.com/clew-project/clew/internal/model"
)

// idIndex finds containers by the hashes of their ids. It is a table with linear probing, and no pointers. With millions
// of containers a lookup is all cache misses, and this has one where a map of applications and a map in each have six.
type idIndex struct {
	entries []idEntry // the length is a power of two
	count   int
}

type idEntry struct {
	hash   uint32
	handle handle // 0 where the entry is empty
}

// neighbours is how many consecutive ids have consecutive hashes, so that the grants of one ask share cache lines.
const neighbours = 4

func hashOf(id model.ContainerID) uint32 {
	group := id.Seq/neighbours ^ int64(id.Attempt.App.Seq)<<24 ^ int64(id.Attempt.Seq)<<54 ^ id.Attempt.App.Cluster
	return scramble(group)*neighbours + uint32(id.Seq%neighbours)
}

func (x *idIndex) mask() uint32 { return uint32(len(x.entries) - 1) }

// candidates yields the handles that were added with a hash.
func (x *idIndex) candidates(hash uint32) iter.Seq[handle] {
	return func(yield func(handle) bool) {
		if x.count == 0 {
			return
		}
		for i := hash & x.mask(); x.entries[i].handle != 0; i = (i + 1) & x.mask() {
			if e := x.entries[i]; e.hash == hash && !yield(e.handle) {
				return
			}
		}
	}
}

func (x *idIndex) add(hash uint32, h handle) {
	if x.count++; 2*x.count > len(x.entries) {
		old := x.entries
		x.entries = make([]idEntry, max(16, 2*len(old)))
		for _, e := range old {
			if e.handle != 0 {
				x.put(e)
			}
		}
	}
	x.put(idEntry{hash, h})
}

func (x *idIndex) put(e idEntry) {
	i := e.hash & x.mask()
	for x.entries[i].handle != 0 {
		i = (i + 1) & x.mask()
	}
	x.entries[i] = e
}

// remove takes out an entry that is there, and moves back those that a search would no longer reach across the gap.
func (x *idIndex) remove(hash uint32, h handle) {
	mask := x.mask()
	gap := hash & mask
	for x.entries[gap].handle != h {
		gap = (gap + 1) & mask
	}
	for i := (gap + 1) & mask; x.entries[i].handle != 0; i = (i + 1) & mask {
		if e := x.entries[i]; (i-e.hash)&mask >= (i-gap)&mask {
			x.entries[gap], gap = e, i
		}
	}
	x.entries[gap] = idEntry{}
	x.count--
}
