package lifecycle

import "github.com/clew-project/clew/internal/model"

// exit is the end of a container. Its node, if it reported the end, keeps that report until it is told to forget it.
type exit struct {
	model.ContainerExit
	reporter *node
}

// keptReports are the ends that nodes have reported and may not yet forget, each with the number of the node's stay.
// One map serves all nodes, because few ends are in it at a time and Go's maps never shrink.
type keptReports map[reportKey]int32

// reportKey has no pointer and no padding, so it is hashed in one step.
type reportKey struct {
	cluster, seq, node int64
	app, attempt       int32
}

func (n *node) reportKey(id model.ContainerID) reportKey {
	return reportKey{cluster: id.App().Cluster, seq: id.Seq, node: int64(n.number), app: id.App().Seq, attempt: id.Attempt.Seq}
}

func (k keptReports) keep(n *node, id model.ContainerID) { k[n.reportKey(id)] = n.stay }

func (k keptReports) has(n *node, id model.ContainerID) bool { return k[n.reportKey(id)] == n.stay }

func (m *Manager) tellExit(a *app, how exit) {
	a.attempt.exits = append(a.attempt.exits, how)
	m.notifyMaster(a)
}

// forget lets the nodes drop their reports of these exits.
func (m *Manager) forget(exits []exit) {
	for i := range exits {
		if n, id := exits[i].reporter, exits[i].ID; n != nil {
			if m.reports.has(n, id) {
				n.orders.Forget = append(n.orders.Forget, id)
			}
			delete(m.reports, n.reportKey(id))
		}
	}
}
