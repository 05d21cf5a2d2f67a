package lifecycle

import (
	"iter"

	"github.com/tidwall/btree"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

// Records is the records of all applications at one moment. Any goroutine may read it, so a search costs the owner nothing.
type Records struct {
	tree  *btree.BTreeG[*AppRecord]
	shows func(*AppRecord) bool // nil for all
}

func newRecords() Records {
	return Records{tree: btree.NewBTreeGOptions(func(a, b *AppRecord) bool { return a.ID.Compare(b.ID) < 0 }, btree.Options{NoLocks: true})}
}

// Records takes constant time: the tree is copied as it is changed.
func (m *Manager) Records() Records { return Records{tree: m.shown.tree.Copy()} }

// Newest yields the records from the newest to the oldest.
func (r Records) Newest() iter.Seq[*AppRecord] { return r.shown(r.tree.Reverse) }

// Oldest yields the records from the oldest to the newest.
func (r Records) Oldest() iter.Seq[*AppRecord] { return r.shown(r.tree.Scan) }

func (r Records) shown(all iter.Seq[*AppRecord]) iter.Seq[*AppRecord] {
	if r.shows == nil {
		return all
	}
	return func(yield func(*AppRecord) bool) {
		all(func(record *AppRecord) bool { return !r.shows(record) || yield(record) })
	}
}

func (m *Manager) show(a *app, record *AppRecord) {
	if m.Observer != nil {
		m.Observer.AppShown(a.shown, record, m.now)
	}
	if m.Events != nil {
		m.announce(a.shown, record)
	}
	a.shown = record
	m.shown.tree.Set(record)
}

// Views returns those of the applications that are still known, each with the reason that binds it.
func (m *Manager) Views(ids []model.AppID, by scheduler.User) (views []AppView) {
	for _, id := range ids {
		if a, err := m.stored(id); err == nil {
			views = append(views, m.viewApp(a, by, false))
		}
	}
	return views
}

// Node returns a node, whatever its state, and its containers in order.
func (m *Manager) Node(id model.NodeID) (view NodeView, containers []Grant, known bool) {
	n := m.nodes[id]
	if n == nil {
		return view, nil, false
	}
	for _, c := range n.containers.sorted() {
		containers = append(containers, m.describe(c))
	}
	return m.viewNode(n), containers, true
}
