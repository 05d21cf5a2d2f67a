package lifecycle

import (
	"math"
	"slices"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

const (
	// MaxAppSpans bounds both the ended containers and the running ones in an application's time line.
	MaxAppSpans = 500
	// maxSpans bounds the ended containers of all applications, at 48 bytes each.
	maxSpans = 100_000
)

// Span is the life of one container. Spans are not stored. Times are milliseconds since 1970.
type Span struct {
	Container        model.ContainerID
	Node             model.NodeID
	MemoryMB, VCores int64
	Started, Ended   int64            // Ended is 0 while it runs
	Status           model.ExitStatus // ExitInvalid until the container has ended
	AM               bool
}

// spanKeeper forgets the spans of the application that has had them longest, when there are too many.
type spanKeeper struct {
	apps    []*app // may also hold some that have been dropped
	dropped int    // at most so many
	count   int
}

// keptSpan is a Span with no pointers, which the garbage collector need not read.
type keptSpan struct {
	seq, started, ended           int64
	attempt, node, memory, vcores int32
	status                        model.ExitStatus
	master                        bool
}

func (m *Manager) restoreSpan(app model.AppID, k keptSpan) Span {
	return Span{
		Container: model.ContainerID{Attempt: model.AttemptID{App: app, Seq: k.attempt}, Seq: k.seq}, Node: m.numbers.ids[k.node],
		MemoryMB: int64(k.memory), VCores: int64(k.vcores), Started: k.started, Ended: k.ended, Status: k.status, AM: k.master,
	}
}

func (c *container) span() keptSpan {
	return keptSpan{
		seq: c.ID.Seq, attempt: c.ID.Attempt.Seq, node: int32(c.node.number), started: c.created, status: model.ExitInvalid, master: c.AM,
		memory: int32(min(c.Size[model.Memory], math.MaxInt32)), vcores: int32(min(c.Size[model.VCores], math.MaxInt32)),
	}
}

// keepSpan notes the end of a container that its master or its node has known.
func (m *Manager) keepSpan(c *container, status model.ExitStatus) {
	k, a := &m.ends, c.app
	if !c.handedOver || len(a.spans) >= MaxAppSpans {
		return
	}
	if len(a.spans) == 0 {
		k.apps = append(k.apps, a)
	}
	span := c.span()
	span.ended, span.status = m.now.UnixMilli(), status
	a.spans = append(a.spans, span)
	for k.count++; k.count > maxSpans; k.apps = k.apps[1:] {
		k.forget(k.apps[0])
		k.apps[0] = nil
	}
}

func (k *spanKeeper) forget(a *app) { k.count, a.spans = k.count-len(a.spans), nil }

// drop is for an application that the ResourceManager forgets.
func (k *spanKeeper) drop(a *app) {
	k.forget(a)
	if k.dropped++; 2*k.dropped > len(k.apps) {
		k.apps, k.dropped = slices.DeleteFunc(k.apps, func(a *app) bool { return a.spans == nil }), 0
	}
}

// Spans returns an application's containers as far as they are remembered, in no order.
func (m *Manager) Spans(id model.AppID, by scheduler.User) ([]Span, error) {
	a, err := m.viewable(id, by)
	if err != nil {
		return nil, err
	}
	var spans []Span
	for _, ended := range a.spans {
		spans = append(spans, m.restoreSpan(id, ended))
	}
	running := a.containers.sorted()
	for _, c := range running[:min(len(running), MaxAppSpans)] {
		spans = append(spans, m.restoreSpan(id, c.span()))
	}
	return spans, nil
}
