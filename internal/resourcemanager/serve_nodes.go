package resourcemanager

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/clew-project/clew/internal/hadoop/ipc"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/yarn"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
	"github.com/clew-project/clew/internal/scheduler"
	"github.com/clew-project/clew/internal/security"
	"github.com/clew-project/clew/internal/version"
	"github.com/clew-project/clew/internal/wire"
)

const (
	maxHostLength   = 255
	maxHealthReport = 4096

	nodeAddressCheckKey = "yarn.resourcemanager.resource-tracker.nm.ip-hostname-check"
)

// handleNodes serves the ResourceTracker protocol.
func (rm *ResourceManager) handleNodes(s *ipc.Server) {
	yarn.RegisterNodeManager.Handle(s, rm.registerNode)
	yarn.NodeHeartbeat.HandlePromptly(s, rm.heartbeat)
	yarn.UnRegisterNodeManager.Handle(s, rm.unregisterNode)
}

func (rm *ResourceManager) registerNode(ctx context.Context, caller ipc.Caller, request *pb.RegisterNodeManagerRequest) (*pb.RegisterNodeManagerResponse, error) {
	from := security.AddressOf(caller.Remote)
	registration, err := rm.readRegistration(ctx, from, request)
	if err == nil && rm.settings.checkNodeAddress && !security.ResolvesTo(registration.ID.Host, from) {
		err = fmt.Errorf("node %s registers from %s, which is not an address of that host (%s)", registration.ID, from, nodeAddressCheckKey)
	}
	if err != nil {
		rm.owner.post(func(m *lifecycle.Manager) { m.RefuseNode(registration.ID, err) })
		return &pb.RegisterNodeManagerResponse{NodeAction: pb.NodeAction_SHUTDOWN.Enum(), DiagnosticsMessage: new(err.Error())}, nil
	}
	claims, badClaims := readClaims(request.GetNodeLabels(), request.GetNodeAttributes())
	var barred error
	accepted, err := await(ctx, rm.owner, func(m *lifecycle.Manager, reply func(bool, error)) {
		delete(rm.labelling.reported, registration.ID)
		accepted := rm.labelling.claim(registration.ID, claims)
		registration.Partition, registration.Attributes = rm.labelling.of(registration.ID)
		barred = m.AdmitNode(registration)
		reply(accepted, nil)
	})
	if err == nil && barred != nil {
		return &pb.RegisterNodeManagerResponse{NodeAction: pb.NodeAction_SHUTDOWN.Enum(), DiagnosticsMessage: new(barred.Error())}, nil
	}
	return &pb.RegisterNodeManagerResponse{
		NodeAction: pb.NodeAction_NORMAL.Enum(), ContainerTokenMasterKey: rm.signer.container.current().PB(), NmTokenMasterKey: rm.signer.node.current().PB(),
		RmIdentifier: &rm.started, RmVersion: new(version.Hadoop), ClewLongPoll: new(true), Resource: rm.overriddenSize(registration.NodeFacts),
		AreNodeLabelsAcceptedByRm: &accepted, AreNodeAttributesAcceptedByRm: new(claims.attributes != nil),
		DiagnosticsMessage: claimsVerdict(claims, accepted, badClaims),
	}, err
}

func (rm *ResourceManager) overriddenSize(node lifecycle.NodeFacts) *pb.Resource {
	if _, listed := (*rm.nodeSizes.Load())[node.ID]; !listed {
		return nil
	}
	return wire.ResourcesPB(rm.settings.Types, node.Capacity)
}

// claimsVerdict tells a node why its label or attributes do not count, or is nil.
func claimsVerdict(claims nodeClaims, accepted bool, malformed error) *string {
	if malformed != nil {
		return new(malformed.Error())
	}
	if claims.partition != nil && !accepted {
		return new(fmt.Sprintf("label %.300q does not count: it must be one of the cluster's, and yarn.node-labels.configuration-type must be distributed", *claims.partition))
	}
	return nil
}

func (rm *ResourceManager) readRegistration(ctx context.Context, from netip.Addr, request *pb.RegisterNodeManagerRequest) (r lifecycle.NodeRegistration, err error) {
	r.ID, r.HTTPPort, r.Version = wire.NodeID(request.GetNodeId()), request.GetHttpPort(), request.GetNmVersion()
	r.MachineMB, r.MachineCores = request.GetPhysicalResource().GetMemory(), int64(request.GetPhysicalResource().GetVirtualCores())
	if r.ID.Host == "" || r.ID.Host[0] == '-' || len(r.ID.Host) > maxHostLength || r.ID.Port <= 0 || r.ID.Port > math.MaxUint16 {
		return r, fmt.Errorf("the node's id is %.300q; want host:port", r.ID)
	}
	if version.Older(r.Version, rm.settings.oldestNode) {
		return r, fmt.Errorf("node %s has version %.50q, and %s is %s", r.ID, r.Version, oldestNodeKey, rm.settings.oldestNode)
	}
	// As in YARN, a type that only the node knows is passed over.
	if r.Capacity, err = wire.Resources(rm.settings.Types, request.GetResource()); err != nil {
		rm.log.Warn("a node's resource is not counted", "node", r.ID, "error", err)
	}
	r.Capacity = rm.nodeSizes.Load().of(r.ID, r.Capacity)
	if err := rm.checkNodeSize(r.ID, r.Capacity); err != nil {
		return r, err
	}
	// Hadoop's clients look up a node's token by its IP address, or by its name if that has none.
	ip := rm.nodeAddresses.of(ctx, r.ID.Host, from)
	if r.Service = r.ID.String(); ip != nil {
		r.Service = model.NodeID{Host: ip.String(), Port: r.ID.Port}.String()
	}
	if r.Rack, err = rm.racks.Rack(ctx, r.ID.Host, ip); err != nil {
		rm.log.Warn("a node is put in the default rack", "node", r.ID, "error", err)
	}
	r.Health = readHealth(request.GetNodeStatus())
	r.Apps, r.Remembers = wire.Each(request.GetRunningApplications(), wire.AppID), request.GetClewRemembers()
	for _, status := range request.GetContainerStatuses() {
		id := wire.ContainerID(status.GetContainerId())
		if status.GetContainerState() == pb.ContainerState_C_COMPLETE {
			r.Finished = append(r.Finished, model.ContainerExit{ID: id, Status: model.ExitStatus(status.GetContainerExitStatus()), Diagnostics: status.GetDiagnostics()})
			continue
		}
		size, _ := wire.Resources(rm.settings.Types, status.GetResource()) // it runs, whatever it holds of a type that is gone
		r.Running = append(r.Running, lifecycle.RunningContainer{
			Container: scheduler.Container{
				ID: id, Size: size, Priority: status.GetPriority().GetPriority(), RequestID: status.GetAllocationRequestId(),
				Tags: status.GetAllocationTags(), Version: status.GetVersion(),
			},
			Created: time.UnixMilli(status.GetCreationTime()), Opportunistic: status.GetExecutionType() == pb.ExecutionType_OPPORTUNISTIC,
		})
	}
	return r, nil
}

func (rm *ResourceManager) checkNodeSize(id model.NodeID, capacity model.Resources) error {
	types, minimum := rm.settings.Types, rm.queues.Load().Minimum
	if !minimum.Within(capacity) {
		return fmt.Errorf("node %s offers %s, less than the minimum allocation %s (yarn.scheduler.minimum-allocation-mb and -vcores)",
			id, types.Format(capacity), types.Format(minimum))
	}
	if slices.Max(capacity[:]) > lifecycle.MaxNodeAmount {
		return fmt.Errorf("node %s offers %s, and the limit is %d of each type", id, types.Format(capacity), lifecycle.MaxNodeAmount)
	}
	return nil
}

func readHealth(status *pb.NodeStatus) lifecycle.Health {
	utilization := func(m *pb.ResourceUtilization) lifecycle.Utilization {
		return lifecycle.Utilization{PhysicalMB: m.GetPmem(), VirtualMB: m.GetVmem(), Cores: m.GetCpu()}
	}
	health := status.GetNodeHealthStatus()
	report := health.GetHealthReport()
	return lifecycle.Health{
		Unhealthy: health != nil && !health.GetIsNodeHealthy(), Report: report[:min(len(report), maxHealthReport)], Checked: health.GetLastHealthReportTime(),
		Node: utilization(status.GetNodeUtilization()), Containers: utilization(status.GetContainersUtilization()),
		Spare: readSpareStatus(status.GetOpportunisticContainersStatus()),
	}
}

func (rm *ResourceManager) unregisterNode(ctx context.Context, caller ipc.Caller, request *pb.UnRegisterNodeManagerRequest) (*pb.UnRegisterNodeManagerResponse, error) {
	return &pb.UnRegisterNodeManagerResponse{}, do(ctx, rm.owner, func(m *lifecycle.Manager) error {
		m.UnregisterNode(wire.NodeID(request.GetNodeId()))
		return nil
	})
}
