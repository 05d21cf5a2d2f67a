package lifecycle

import (
	"fmt"
	"time"

	"github.com/clew-project/clew/internal/model"
)

// unused lists the containers that have been handed over and that no node has reported yet, oldest first.
// All have the same time to start, so one timer serves them.
type unused struct {
	sequence[container, *container]
	timer
}

func (m *Manager) expectStart(c *container, by time.Time) {
	m.stopExpecting(c)
	if c.expires = by.UnixNano(); m.unused.first == nil {
		m.timers.set(&m.unused.timer, by, m.expireUnused)
	}
	m.unused.add(c)
}

func (m *Manager) stopExpecting(c *container) {
	if !m.unused.holds(c) {
		return
	}
	if m.unused.remove(c); m.unused.first == nil {
		m.timers.cancel(&m.unused.timer)
	}
}

func (m *Manager) expireUnused() {
	for c := m.unused.first; c != nil; c = m.unused.first {
		if left := time.Duration(c.expires - m.now.UnixNano()); left > 0 {
			m.timers.set(&m.unused.timer, m.now.Add(left), m.expireUnused)
			return
		}
		m.stopExpecting(c)
		m.abort(c, model.ExitAborted, fmt.Sprintf("Container expired since it was unused: it was not started within "+
			"yarn.resourcemanager.rm.container-allocation.expiry-interval-ms (%d).", m.settings.AllocationExpiry.Milliseconds()))
	}
}
