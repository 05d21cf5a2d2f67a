package wire

import (
	"cmp"
	"math"

	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/protofield"
	"github.com/clew-project/clew/internal/model"
)

// Heartbeat is what every NodeHeartbeatRequest has. Generated code would allocate some thirty times for it.
type Heartbeat struct {
	Node       model.NodeID
	ResponseID int32

	Unhealthy              bool
	HealthReport           string
	HealthChecked          int64
	NodeUse, ContainersUse Use

	ContainerKey, NodeKey KnownKey

	Running  []model.ContainerID
	Finished []model.ContainerExit

	err error
}

// Use is a ResourceUtilization.
type Use struct {
	PhysicalMB, VirtualMB int32
	Cores                 float32
}

// KnownKey is the master key that a node says it has.
type KnownKey struct {
	Any bool
	ID  int32
}

// Cut reads an encoded NodeHeartbeatRequest, and returns the request without what it has read. That is usually empty.
// It writes over the lists that the heartbeat had.
func (h *Heartbeat) Cut(request []byte) (rest []byte, _ error) {
	*h = Heartbeat{Running: h.Running[:0], Finished: h.Finished[:0]}
	h.each(request, func(f protofield.Field) {
		switch {
		case f.Tag == 1 && f.Data != nil:
			if other := h.cutStatus(f.Data); other != nil {
				rest = protofield.AppendBytes(rest, 1, other)
			}
		case f.Tag == 2 && f.Data != nil:
			h.ContainerKey = h.key(f.Data)
		case f.Tag == 3 && f.Data != nil:
			h.NodeKey = h.key(f.Data)
		default:
			rest = append(rest, f.Raw...)
		}
	})
	return rest, h.err
}

func (h *Heartbeat) cutStatus(status []byte) (rest []byte) {
	h.each(status, func(f protofield.Field) {
		switch {
		case f.Tag == 2:
			h.ResponseID = int32(f.Number)
		case f.Data == nil:
			rest = append(rest, f.Raw...)
		case f.Tag == 1:
			h.readNode(f.Data)
		case f.Tag == 3:
			h.add(f.Data)
		case f.Tag == 4:
			h.readHealth(f.Data)
		case f.Tag == 6:
			h.ContainersUse = h.use(f.Data)
		case f.Tag == 7:
			h.NodeUse = h.use(f.Data)
		default:
			rest = append(rest, f.Raw...)
		}
	})
	return rest
}

func (h *Heartbeat) readNode(id []byte) {
	h.each(id, func(f protofield.Field) {
		switch f.Tag {
		case 1:
			h.Node.Host = string(f.Data)
		case 2:
			h.Node.Port = int32(f.Number)
		}
	})
}

func (h *Heartbeat) readHealth(health []byte) {
	h.Unhealthy = true
	h.each(health, func(f protofield.Field) {
		switch f.Tag {
		case 1:
			h.Unhealthy = f.Number == 0
		case 2:
			h.HealthReport = string(f.Data)
		case 3:
			h.HealthChecked = int64(f.Number)
		}
	})
}

func (h *Heartbeat) use(utilization []byte) (u Use) {
	h.each(utilization, func(f protofield.Field) {
		switch f.Tag {
		case 1:
			u.PhysicalMB = int32(f.Number)
		case 2:
			u.VirtualMB = int32(f.Number)
		case 3:
			u.Cores = math.Float32frombits(uint32(f.Number))
		}
	})
	return u
}

func (h *Heartbeat) key(masterKey []byte) KnownKey {
	known := KnownKey{Any: true}
	h.each(masterKey, func(f protofield.Field) {
		if f.Tag == 1 {
			known.ID = int32(f.Number)
		}
	})
	return known
}

func (h *Heartbeat) each(message []byte, visit func(protofield.Field)) {
	err := protofield.Each(message, visit)
	h.err = cmp.Or(h.err, err)
}

func (h *Heartbeat) add(status []byte) {
	exit := model.ContainerExit{Status: model.ExitStatus(pb.Default_ContainerStatus_ExitStatus)}
	complete, diagnostics := false, []byte(nil)
	h.each(status, func(f protofield.Field) {
		switch f.Tag {
		case 1:
			exit.ID = h.containerID(f.Data)
		case 2:
			complete = f.Number == uint64(pb.ContainerState_C_COMPLETE)
		case 3:
			diagnostics = f.Data
		case 4:
			exit.Status = model.ExitStatus(int32(f.Number))
		}
	})
	if !complete {
		h.Running = append(h.Running, exit.ID)
		return
	}
	if exit.Diagnostics = string(diagnostics); diagnostics == nil {
		exit.Diagnostics = pb.Default_ContainerStatus_Diagnostics
	}
	h.Finished = append(h.Finished, exit)
}

func (h *Heartbeat) containerID(message []byte) (id model.ContainerID) {
	var attempt, app []byte
	h.each(message, func(f protofield.Field) {
		switch f.Tag {
		case 2:
			attempt = f.Data
		case 3:
			id.Seq = int64(f.Number)
		}
	})
	h.each(attempt, func(f protofield.Field) {
		switch f.Tag {
		case 1:
			app = f.Data
		case 2:
			id.Attempt.Seq = int32(f.Number)
		}
	})
	h.each(app, func(f protofield.Field) {
		switch f.Tag {
		case 1:
			id.Attempt.App.Seq = int32(f.Number)
		case 2:
			id.Attempt.App.Cluster = int64(f.Number)
		}
	})
	return id
}
