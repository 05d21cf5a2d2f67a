package lifecycle

// heardNodes are in the order in which they were last heard, so one timer finds those that fall silent.
type heardNodes struct {
	first, last *node
	check       timer
}

// heardLink is a node's place among them. A silent node has none.
type heardLink struct {
	earlier, later *node
	linked         bool
}

func (h *heardNodes) remove(n *node) {
	if n.earlier == nil {
		h.first = n.later
	} else {
		n.earlier.later = n.later
	}
	if n.later == nil {
		h.last = n.earlier
	} else {
		n.later.earlier = n.earlier
	}
	n.heardLink = heardLink{}
}

func (h *heardNodes) append(n *node) {
	if n.heardLink = (heardLink{earlier: h.last, linked: true}); h.last == nil {
		h.first = n
	} else {
		h.last.later = n
	}
	h.last = n
}

func (m *Manager) hear(n *node) {
	n.liveness.heard = m.now
	switch {
	case m.settings.SilenceLimit == 0:
	case n.linked:
		m.heard.remove(n)
		m.heard.append(n)
	default:
		m.heard.append(n)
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
