package resourcemanager

import (
	"cmp"
	"context"

	"github.com/clew-project/clew/internal/hadoop/ipc"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/protofield"
	"github.com/clew-project/clew/internal/hadoop/token"
	"github.com/clew-project/clew/internal/hadoop/yarn"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
	"github.com/clew-project/clew/internal/scheduler"
	"github.com/clew-project/clew/internal/wire"
)

// The fields of an AllocateResponse that are in every one, or once for each container.
const (
	allocationIDField = 2
	grantedField      = 3
	exitsField        = 4
	headroomField     = 5
	nodeCountField    = 7
	nodeTokensField   = 9
	priorityField     = 13
)

// allocateCall is an answered call, whose containers have yet to be signed.
type allocateCall struct {
	*lifecycle.Allocation
	rm       *ResourceManager
	attempt  model.AttemptID
	loginKey int32
	updates  []*pb.UpdateContainerRequest
	backlog  *pb.EnhancedHeadroom
}

func (rm *ResourceManager) allocate(ctx context.Context, caller ipc.Caller, body []byte) (ipc.Reply, error) {
	request, err := yarn.Allocate.Decode(body)
	if err != nil {
		return nil, err
	}
	return rm.allocateBeside(ctx, caller, request, nil)
}

// allocateBeside also counts the containers that the master's node has granted.
func (rm *ResourceManager) allocateBeside(ctx context.Context, caller ipc.Caller, request *pb.AllocateRequest, distributed []scheduler.Container) (*allocateCall, error) {
	login, badLogin := token.ParseAMRM(caller.TokenIdentifier)
	c := &allocateCall{rm: rm, attempt: wire.AttemptID(login.GetAppAttemptId()), loginKey: login.GetKeyId(), updates: request.GetUpdateRequests()}
	ask, err := rm.readAsk(c.attempt, request)
	if err = cmp.Or(badLogin, err); err != nil {
		return nil, err
	}
	ask.Distributed = distributed
	c.Allocation, err = await(ctx, rm.owner, func(m *lifecycle.Manager, reply func(*lifecycle.Allocation, error)) {
		m.Allocate(ask, func(a *lifecycle.Allocation, err error) {
			c.backlog = rm.backlog(m)
			reply(a, err)
		})
	})
	return c, err
}

// AppendTo implements ipc.Reply.
func (c *allocateCall) AppendTo(b []byte) ([]byte, error) {
	var start int
	holder := c.rm.signer.holder(c.attempt, c.User, c.LogContext)
	b = protofield.AppendNumber(b, allocationIDField, uint64(c.ResponseID))
	for i := range c.Granted {
		b, start = protofield.Open(b, grantedField)
		b = protofield.Close(holder.appendContainerFields(b, &c.Granted[i]), start)
	}
	for _, exit := range c.Exits {
		b = wire.AppendContainerExit(b, exitsField, exit)
	}
	b = protofield.AppendNumber(wire.AppendResources(b, headroomField, c.rm.settings.Types, &c.Headroom), nodeCountField, uint64(c.Nodes))
	for _, g := range c.NewNodes {
		b, start = protofield.Open(b, nodeTokensField)
		b = protofield.Close(holder.appendNodeTokenFields(b, g), start)
	}
	b = wire.AppendPriority(b, priorityField, c.Priority)
	if more := c.rareFields(); more != nil {
		return appendMessage(b, more)
	}
	return b, nil
}

// rareFields returns the rest of the response, or nil if it has no more.
func (c *allocateCall) rareFields() *pb.AllocateResponse {
	rm := c.rm
	collector, renewed := rm.collectorInfo(c.User), rm.signer.renewedMasterToken(c.loginKey, c.attempt)
	if c.Routine() && collector == nil && renewed == nil && c.backlog == nil {
		return nil
	}
	holder := rm.signer.holder(c.attempt, c.User, c.LogContext)
	response := &pb.AllocateResponse{
		ContainersFromPreviousAttempts: wire.Each(c.Inherited, holder.signedContainer),
		UpdatedContainers:              wire.Each(c.Resized, holder.resizedContainer),
		UpdatedNodes:                   wire.Each(c.ChangedNodes, rm.nodeUpdate),
		RejectedSchedulingRequests:     wire.Each(c.Rejected, rejectionPB),
		Preempt:                        rm.preemptionMessage(c.Warned),
		CollectorInfo:                  collector, AmRmToken: renewed, EnhancedHeadroom: c.backlog,
	}
	for _, refused := range c.ResizeErrors {
		if refused.Index < len(c.updates) {
			response.UpdateErrors = append(response.UpdateErrors, &pb.UpdateContainerError{
				Reason: &refused.Reason, UpdateRequest: c.updates[refused.Index], CurrentContainerVersion: &refused.Version,
			})
		}
	}
	return response
}

func (rm *ResourceManager) readAsk(attempt model.AttemptID, request *pb.AllocateRequest) (lifecycle.Ask, error) {
	requests, opportunistic, badRequests := rm.readAsks(request.GetAsk())
	tagged, badTagged := rm.readTaggedRequests(request.GetSchedulingRequests())
	volumes, badVolumes := readVolumes(request.GetSchedulingRequests())
	resizes, badResizes := rm.readResizes(request.GetUpdateRequests())
	return lifecycle.Ask{
		Attempt: attempt, ResponseID: request.GetResponseId(), Progress: request.GetProgress(), TrackingURL: request.GetTrackingUrl(),
		Wait: longPoll(request.GetClewWaitMs()), Requests: requests, Tagged: tagged, Resizes: resizes, Opportunistic: opportunistic, Volumes: volumes,
		Release: wire.Each(request.GetRelease(), wire.ContainerID), Originals: rm.originals(request.GetSchedulingRequests()),
		Blacklist: request.GetBlacklistRequest().GetBlacklistAdditions(), Whitelist: request.GetBlacklistRequest().GetBlacklistRemovals(),
	}, cmp.Or(badRequests, badTagged, badVolumes, badResizes, checkText("tracking URL", request.GetTrackingUrl()))
}

func (h *holder) resizedContainer(r lifecycle.Resized) *pb.UpdatedContainer {
	kind := pb.ContainerUpdateType_DECREASE_RESOURCE
	switch {
	case r.Retyped && r.Opportunistic:
		kind = pb.ContainerUpdateType_DEMOTE_EXECUTION_TYPE
	case r.Retyped:
		kind = pb.ContainerUpdateType_PROMOTE_EXECUTION_TYPE
	case r.Increase:
		kind = pb.ContainerUpdateType_INCREASE_RESOURCE
	}
	return &pb.UpdatedContainer{UpdateType: &kind, Container: h.signedContainer(r.Grant)}
}

func (rm *ResourceManager) nodeUpdate(n lifecycle.NodeView) *pb.NodeReport {
	report := rm.nodeReport(n)
	if report.NodeUpdateType = pb.NodeUpdateType_NODE_UNUSABLE.Enum(); n.State == lifecycle.NodeRunning {
		report.NodeUpdateType = pb.NodeUpdateType_NODE_USABLE.Enum()
	} else if n.State == lifecycle.NodeDecommissioning {
		report.NodeUpdateType = pb.NodeUpdateType_NODE_DECOMMISSIONING.Enum()
	}
	return report
}

// preemptionMessage names the containers that will be killed, and the amounts that the master may free instead.
func (rm *ResourceManager) preemptionMessage(warned []lifecycle.Grant) *pb.PreemptionMessage {
	if len(warned) == 0 {
		return nil
	}
	contract := &pb.PreemptionContract{}
	for _, c := range warned {
		contract.Container = append(contract.Container, &pb.PreemptionContainer{Id: wire.ContainerIDPB(c.ID)})
		contract.Resource = append(contract.Resource, &pb.PreemptionResourceRequest{Resource: &pb.ResourceRequest{
			Priority: wire.PriorityPB(-1), ResourceName: new(scheduler.AnyHost), Capability: wire.ResourcesPB(rm.settings.Types, c.Size), NumContainers: new(int32(1)),
		}})
	}
	return &pb.PreemptionMessage{Contract: contract}
}
