package lifecycle

// heardNodes are in the order in which they were last heard, so one timer finds those that fall silent.
type heardNodes struct {
	sequence[node, *node]
	check timer
}

func (m *Manager) hear(n *node) {
	n.liveness.heard = m.now
	switch {
	case m.settings.SilenceLimit == 0:
	case m.heard.holds(n):
		m.heard.remove(n)
		m.heard.add(n)
	default:
		m.heard.add(n)
		m.setSilent(n, false)
		if m.heard.check.place == 0 {
			m.findSilent()
		}
	}
}

func (m *Manager) findSilent() {
	for n := m.heard.first; n != nil; n = m.heard.first {
		if deadline := n.liveness.heard.Add(m.settings.SilenceLimit); deadline.After(m.now) {
			m.timers.set(&m.heard.check, deadline, m.findSilent)
			return
		}
		m.heard.remove(n)
		m.setSilent(n, true)
	}
}

func (m *Manager) setSilent(n *node, silent bool) {
	n.silent = silent
	if n.state == NodeRunning {
		m.expect(m.sched.DrainNode(n.ID, silent))
	}
}
