package lifecycle

import (
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

// Resize is a master's request to change the size of one of its containers.
type Resize struct {
	Container model.ContainerID
	Version   int32
	Size      model.Resources
	// With one of these it changes its execution type, and not its size.
	Promote, Demote bool
}

// ResizeError says why the Index-th Resize of a call was refused, with the reason that Hadoop's clients match.
type ResizeError struct {
	Index   int
	Reason  string
	Version int32 // the container's, or -1
}

// Resized is a container that has its new size.
type Resized struct {
	Grant
	Increase bool
	Retyped  bool // it was promoted or demoted instead
}

func (m *Manager) resize(a *app, requests []Resize) (refused []ResizeError) {
	seen := map[model.ContainerID]bool{}
	for i, request := range requests {
		c := m.containerOf(a, request.Container)
		if c == nil {
			refused = append(refused, ResizeError{Index: i, Reason: "INVALID_CONTAINER_ID", Version: -1})
			continue
		}
		var reason string
		switch {
		case request.Version != c.Version:
			reason = "INCORRECT_CONTAINER_VERSION_ERROR"
		case seen[c.ID]:
			reason = "UPDATE_OUTSTANDING_ERROR"
		case request.Promote || request.Demote:
			if reason = m.retype(c, request.Promote); reason == "" {
				seen[c.ID] = true
				continue
			}
		case c.opportunistic:
			reason = "INVALID_CONTAINER_UPDATE_TYPE"
		case m.sched.Resize(c.ID, request.Size) != nil:
			reason = "RESOURCE_OUTSIDE_ALLOWED_RANGE"
		default:
			seen[c.ID] = true
			continue
		}
		refused = append(refused, ResizeError{Index: i, Reason: reason, Version: c.Version})
	}
	return refused
}

func (m *Manager) resized(decision scheduler.Resized) {
	c := m.container(decision.ID)
	if c == nil {
		return // it ended in the batch that shrank it
	}
	if c.opportunistic {
		if decision.From == (model.Resources{}) { // else it was demoted in the batch that shrank it
			m.promoted(c, &decision.Container)
		}
		return
	}
	m.reshape(c, &decision.Container)
	change := Resized{Grant: m.describe(c), Increase: !c.Size.Within(decision.From)}
	c.app.attempt.resized = append(c.app.attempt.resized, change)
	m.notifyMaster(c.app)
	if !change.Increase || m.settings.AutoUpdateContainers {
		c.node.orders.Updates = append(c.node.orders.Updates, Update{Grant: change.Grant, LogContext: c.app.logContext})
		m.hurry(c.node)
	}
}
