package lifecycle

import "github.com/clew-project/clew/internal/model"

// exit is the end of a container. Its node, if it reported the end, keeps that report until it is told to forget it.
type exit struct {
	model.ContainerExit
	report *container // in Manager.reports, or nil
}

// keepReport takes a container that has ended. Its report counts only for the rest of its node's stay.
func (m *Manager) keepReport(c *container) {
	c.reportedIn = c.node.stay
	m.reports.add(c)
}

func (m *Manager) keepsReport(n *node, id model.ContainerID) bool {
	for c := m.reports.find(&id); c != nil; c = c.chain {
		if c.ID == id && c.node == n && c.reportedIn == n.stay {
			return true
		}
	}
	return false
}

func (m *Manager) tellExit(a *app, how exit) {
	a.attempt.exits = append(a.attempt.exits, how)
	m.notifyMaster(a)
}

// forget lets the nodes drop their reports of these exits.
func (m *Manager) forget(exits []exit) {
	for i := range exits {
		c := exits[i].report
		if c == nil {
			continue
		}
		exits[i].report = nil
		if m.reports.remove(c); c.reportedIn == c.node.stay {
			c.node.orders.Forget = append(c.node.orders.Forget, c.ID)
		}
	}
}
