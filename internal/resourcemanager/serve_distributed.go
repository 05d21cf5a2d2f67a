package resourcemanager

import (
	"cmp"
	"context"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/hadoop/ipc"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/yarn"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
	"github.com/clew-project/clew/internal/scheduler"
	"github.com/clew-project/clew/internal/wire"
)

// handleDistributed serves the nodes that grant opportunistic containers to their masters.
func (rm *ResourceManager) handleDistributed(s *ipc.Server) {
	if !rm.settings.Spare.Distributed {
		s.Refuse(yarn.DistributedProtocol, yarn.Exception.Errorf("distributed scheduling is off; set %s on the ResourceManager too", distributedKey),
			"registerApplicationMasterForDistributedScheduling", "allocateForDistributedScheduling", "finishApplicationMaster")
		return
	}
	yarn.RegisterDistributed.Handle(s, rm.registerDistributed)
	yarn.AllocateDistributed.Handle(s, rm.allocateDistributed)
	yarn.FinishDistributed.Handle(s, rm.finishMaster)
}

func remoteNode(n lifecycle.NodeFacts) *pb.RemoteNode {
	return &pb.RemoteNode{NodeId: wire.NodeIDPB(n.ID), HttpAddress: new(n.HTTPAddress()), RackName: &n.Rack, NodePartition: &n.Partition}
}

func (rm *ResourceManager) registerDistributed(ctx context.Context, caller ipc.Caller, request *pb.RegisterApplicationMasterRequest) (*pb.RegisterDistributedSchedulingAMResponse, error) {
	welcome, err := rm.registerMaster(ctx, caller, request)
	if err != nil {
		return nil, err
	}
	return query(ctx, rm.owner, func(m *lifecycle.Manager) (*pb.RegisterDistributedSchedulingAMResponse, error) {
		least, step := m.Scheduler().MinimumAllocation()
		return &pb.RegisterDistributedSchedulingAMResponse{
			RegisterResponse: welcome, MaxContainerResource: welcome.MaximumCapability,
			MinContainerResource: wire.ResourcesPB(rm.settings.Types, least), IncrContainerResource: wire.ResourcesPB(rm.settings.Types, step),
			ContainerTokenExpiryInterval: new(int32(min(rm.settings.AllocationExpiry.Milliseconds(), math.MaxInt32))),
			ContainerIdStart:             new(model.NewContainerID(model.AttemptID{}, m.Epoch(), lifecycle.DistributedIDs).Seq),
			NodesForScheduling:           wire.Each(m.LeastLoaded(), remoteNode),
		}, nil
	})
}

func (rm *ResourceManager) allocateDistributed(ctx context.Context, caller ipc.Caller, request *pb.DistributedSchedulingAllocateRequest) (*pb.DistributedSchedulingAllocateResponse, error) {
	var err error
	granted := wire.Each(request.GetAllocatedContainers(), func(c *pb.Container) scheduler.Container {
		size, badSize := rm.readSize(c.GetResource())
		err = cmp.Or(err, badSize)
		return scheduler.Container{
			ID: wire.ContainerID(c.GetId()), Node: wire.NodeID(c.GetNodeId()), Size: size, Priority: c.GetPriority().GetPriority(), RequestID: c.GetAllocationRequestId(),
		}
	})
	if err != nil {
		return nil, err
	}
	call, err := rm.allocateBeside(ctx, caller, request.GetAllocateRequest(), granted)
	if err != nil {
		return nil, err
	}
	response := new(pb.AllocateResponse)
	encoded, err := call.AppendTo(nil)
	if err = cmp.Or(err, proto.Unmarshal(encoded, response)); err != nil {
		return nil, err
	}
	nodes, err := query(ctx, rm.owner, func(m *lifecycle.Manager) ([]lifecycle.NodeFacts, error) { return m.LeastLoaded(), nil })
	return &pb.DistributedSchedulingAllocateResponse{AllocateResponse: response, NodesForScheduling: wire.Each(nodes, remoteNode)}, err
}
