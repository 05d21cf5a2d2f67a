package resourcemanager

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/clew-project/clew/internal/hadoop/ipc"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/token"
	"github.com/clew-project/clew/internal/hadoop/yarn"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
	"github.com/clew-project/clew/internal/scheduler"
	"github.com/clew-project/clew/internal/wire"
)

// handleMasters serves the ApplicationMaster protocol.
func (rm *ResourceManager) handleMasters(s *ipc.Server) {
	yarn.RegisterApplicationMaster.Handle(s, rm.registerMaster)
	yarn.Allocate.HandlePromptly(s, rm.allocate)
	yarn.FinishApplicationMaster.Handle(s, rm.finishMaster)
	rm.handleDistributed(s)
	rm.handleServiceMasters(s)
}

// callingAttempt is the attempt whose token the connection logged in with. A request has no say in it.
func callingAttempt(caller ipc.Caller) (model.AttemptID, error) {
	id, err := token.ParseAMRM(caller.TokenIdentifier)
	return wire.AttemptID(id.GetAppAttemptId()), err
}

func (rm *ResourceManager) registerMaster(ctx context.Context, caller ipc.Caller, request *pb.RegisterApplicationMasterRequest) (*pb.RegisterApplicationMasterResponse, error) {
	attempt, err := callingAttempt(caller)
	constraints, badConstraints := rm.readTagConstraints(request.GetPlacementConstraints())
	if err := cmp.Or(err, badConstraints, checkText("host", request.GetHost()), checkText("tracking URL", request.GetTrackingUrl())); err != nil {
		return nil, err
	}
	welcome, err := await(ctx, rm.owner, func(m *lifecycle.Manager, reply func(lifecycle.Welcome, error)) {
		welcome, err := m.Register(lifecycle.Registration{
			Attempt: attempt, Host: request.GetHost(), RPCPort: request.GetRpcPort(), TrackingURL: request.GetTrackingUrl(), Constraints: constraints,
		})
		if err != nil {
			reply(welcome, err)
			return
		}
		// A failing store does not hold up work that has started.
		m.WhenSaved(attempt.App, func(error) { reply(welcome, nil) })
	})
	if err != nil {
		return nil, err
	}
	holder := rm.signer.holder(attempt, welcome.App.User, nil)
	response := &pb.RegisterApplicationMasterResponse{
		MaximumCapability: wire.ResourcesPB(rm.settings.Types, welcome.Maximum), Queue: &welcome.App.Queue,
		ApplicationAcls: []*pb.ApplicationACLMap{
			{AccessType: pb.ApplicationAccessType_APPACCESS_VIEW_APP.Enum(), Acl: new(cmp.Or(welcome.App.ViewACL, " "))},
			{AccessType: pb.ApplicationAccessType_APPACCESS_MODIFY_APP.Enum(), Acl: new(cmp.Or(welcome.App.ModifyACL, " "))},
		},
		ContainersFromPreviousAttempts: wire.Each(welcome.Inherited, holder.signedContainer),
		NmTokensFromPreviousAttempts:   wire.Each(welcome.NewNodes, holder.nodeToken),
		SchedulerResourceTypes:         []pb.SchedulerResourceTypes{pb.SchedulerResourceTypes_MEMORY},
		ResourceTypes:                  wire.ResourceTypesPB(rm.settings.Types),
		ResourceProfiles:               rm.profilesPB(),
	}
	if rm.identity.Kerberos {
		response.ClientToAmTokenMasterKey = rm.signer.clientKey(attempt).Secret
	}
	if rm.queues.Load().Calculator == scheduler.Dominant {
		response.SchedulerResourceTypes = append(response.SchedulerResourceTypes, pb.SchedulerResourceTypes_CPU)
	}
	return response, nil
}

func (rm *ResourceManager) finishMaster(ctx context.Context, caller ipc.Caller, request *pb.FinishApplicationMasterRequest) (*pb.FinishApplicationMasterResponse, error) {
	attempt, err := callingAttempt(caller)
	if err := cmp.Or(err, checkText("tracking URL", request.GetTrackingUrl())); err != nil {
		return nil, err
	}
	farewell := lifecycle.Farewell{
		Attempt: attempt, Diagnostics: request.GetDiagnostics(), TrackingURL: request.GetTrackingUrl(),
		Outcome: lifecycle.Outcome(strings.TrimPrefix(request.GetFinalApplicationStatus().String(), "APP_")),
	}
	err = awaitStored(ctx, rm.owner, func(m *lifecycle.Manager, done func(error)) { m.Unregister(farewell, done) })
	if errors.Is(err, lifecycle.ErrNotStored) {
		return &pb.FinishApplicationMasterResponse{IsUnregistered: new(false)}, nil // the master asks again until it is
	}
	return &pb.FinishApplicationMasterResponse{IsUnregistered: new(true)}, err
}
