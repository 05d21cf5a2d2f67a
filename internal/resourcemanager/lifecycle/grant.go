package lifecycle

import (
	"slices"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

// Grant is a container with all that its token needs.
type Grant struct {
	ID model.ContainerID
	*Shape
	*Site
	Version          int32
	Opportunistic    bool
	Created, Expires time.Time
	Volumes          *Volumes // or nil
}

// Shape is what the containers of one request have in common. They share it, so it never changes.
type Shape struct {
	app       *app
	Size      model.Resources
	Priority  int32
	AM        bool
	Borrowed  bool // it was asked for in the default partition, and runs in another
	RequestID int64
	Tags      []string
	Partition string // of its node
	User      string
	wish      *spareWish // the opportunistic request that it answers, or nil
}

// Site is a node as its containers name it. They share it, so it never changes.
type Site struct {
	Node                            model.NodeID
	NodeName, NodeHTTP, NodeService string
	nodeNumber                      int
}

func (n *node) newSite() *Site {
	return &Site{Node: n.ID, NodeName: n.ID.String(), NodeHTTP: n.HTTPAddress(), NodeService: n.Service, nodeNumber: n.number}
}

// shapeOf reuses the application's latest shape if it can, as grants come in runs.
func (a *app) shapeOf(placed *scheduler.Container) *Shape {
	s := a.latestShape
	if s == nil || s.Size != placed.Size || s.Priority != placed.Priority || s.RequestID != placed.RequestID || s.AM != placed.AM ||
		s.Borrowed != placed.Borrowed || s.Partition != placed.Partition || !slices.Equal(s.Tags, placed.Tags) {
		a.latestShape = &Shape{
			app: a, User: a.User, Size: placed.Size, Priority: placed.Priority, RequestID: placed.RequestID,
			AM: placed.AM, Borrowed: placed.Borrowed, Partition: placed.Partition, Tags: placed.Tags,
		}
	}
	return a.latestShape
}

func (m *Manager) describe(c *container) Grant {
	return Grant{
		ID: c.ID, Shape: c.Shape, Site: c.node.site, Version: c.Version, Opportunistic: c.opportunistic,
		Created: time.UnixMilli(c.created), Expires: m.now.Add(m.settings.AllocationExpiry), Volumes: c.app.volumesOf(c),
	}
}

// handOver starts the time in which the container must be seen on its node.
func (m *Manager) handOver(c *container) Grant {
	m.observeStart(c)
	c.handedOver = true
	c.app.ranOn.add(c.node.number)
	grant := m.describe(c)
	m.expectStart(c, grant.Expires)
	return grant
}

// grants describes those of the containers that still exist.
func (m *Manager) grants(ids []model.ContainerID, describe func(*container) Grant) []Grant {
	grants := make([]Grant, 0, len(ids))
	for _, id := range ids {
		if c := m.container(id); c != nil {
			grants = append(grants, describe(c))
		}
	}
	return grants
}
