package resourcemanager

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/hadoop/ipc"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/yarn"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
	"github.com/clew-project/clew/internal/scheduler"
	"github.com/clew-project/clew/internal/version"
	"github.com/clew-project/clew/internal/wire"
)

// handleApplications serves the calls of the client protocol that change an application.
func (rm *ResourceManager) handleApplications(s *ipc.Server) {
	yarn.GetNewApplication.Handle(s, rm.newApplication)
	audited(rm, s, yarn.SubmitApplication.DecodedBy(wire.DecodeSubmission), rm.submit)
	audited(rm, s, yarn.ForceKillApplication, rm.kill)
	audited(rm, s, yarn.FailApplicationAttempt, rm.failAttempt)
	audited(rm, s, yarn.MoveApplicationAcrossQueues, rm.move)
	audited(rm, s, yarn.UpdateApplicationPriority, rm.setPriority)
	audited(rm, s, yarn.UpdateApplicationTimeouts, rm.setTimeouts)
	audited(rm, s, yarn.SignalToContainer, rm.signal)
}

func (rm *ResourceManager) newApplication(ctx context.Context, caller ipc.Caller, request *pb.GetNewApplicationRequest) (*pb.GetNewApplicationResponse, error) {
	if asked := request.GetClewDryRun(); asked != nil {
		verdict, err := rm.dryRun(ctx, caller, asked)
		return &pb.GetNewApplicationResponse{ClewVersion: new(version.Clew()), ClewTrial: verdict}, err
	}
	maximum, err := query(ctx, rm.owner, func(m *lifecycle.Manager) (model.Resources, error) { return m.Scheduler().MaximumAllocation(""), nil })
	return &pb.GetNewApplicationResponse{
		ApplicationId:     wire.AppIDPB(model.AppID{Cluster: rm.started, Seq: rm.lastApp.Add(1)}),
		MaximumCapability: wire.ResourcesPB(rm.settings.Types, maximum),
		ClewVersion:       new(version.Clew()),
	}, err
}

func (rm *ResourceManager) submit(ctx context.Context, caller ipc.Caller, request *pb.SubmitApplicationRequest) (*pb.SubmitApplicationResponse, error) {
	submission, err := rm.accept(ctx, caller, request.GetApplicationSubmissionContext())
	if err != nil {
		return nil, err
	}
	if terms, _ := scheduler.ReadTerms(submission.Tags); terms.DryRun { // a malformed tag is refused either way
		return nil, rm.refuseAsDryRun(ctx, submission)
	}
	return &pb.SubmitApplicationResponse{}, rm.submitAndStore(ctx, submission)
}

// accept checks and reads a submission, as far as that needs nothing of the owner.
func (rm *ResourceManager) accept(ctx context.Context, caller ipc.Caller, submitted *pb.ApplicationSubmissionContext) (submission lifecycle.Submission, _ error) {
	if err := rm.checkSubmission(submitted); err != nil {
		return submission, err
	}
	rm.preprocess(ctx, caller, submitted)
	encoded, err := proto.Marshal(submitted)
	if err == nil {
		err = rm.settings.checkSize(encoded)
	}
	if err != nil {
		return submission, err
	}
	if submission, err = rm.readSubmission(submitted, encoded); err != nil {
		return submission, err
	}
	submission.User, submission.TagUserGroups = rm.user(caller), rm.tagUserGroups(caller, submission.Tags)
	err = rm.placeInReservation(ctx, &submission, submitted.GetReservationId())
	return submission, err
}

func (rm *ResourceManager) kill(ctx context.Context, caller ipc.Caller, request *pb.KillApplicationRequest) (*pb.KillApplicationResponse, error) {
	id, by := wire.AppID(request.GetApplicationId()), rm.user(caller)
	from, _, _ := net.SplitHostPort(caller.Remote.String())
	why := fmt.Sprintf("Application %s was killed by user %s at %s", id, by.Name, from)
	if remark := strings.TrimSpace(request.GetDiagnostics()); remark != "" {
		why += " with diagnostic message: " + remark
	}
	err := awaitStored(ctx, rm.owner, func(m *lifecycle.Manager, done func(error)) { m.Kill(id, by, why, done) })
	return &pb.KillApplicationResponse{IsKillCompleted: new(true)}, err
}

func (rm *ResourceManager) failAttempt(ctx context.Context, caller ipc.Caller, request *pb.FailApplicationAttemptRequest) (*pb.FailApplicationAttemptResponse, error) {
	id, by := wire.AttemptID(request.GetApplicationAttemptId()), rm.user(caller)
	return &pb.FailApplicationAttemptResponse{}, awaitStored(ctx, rm.owner, func(m *lifecycle.Manager, done func(error)) { m.FailAttempt(id, by, done) })
}

func (rm *ResourceManager) move(ctx context.Context, caller ipc.Caller, request *pb.MoveApplicationAcrossQueuesRequest) (*pb.MoveApplicationAcrossQueuesResponse, error) {
	id, by := wire.AppID(request.GetApplicationId()), rm.user(caller)
	return &pb.MoveApplicationAcrossQueuesResponse{}, awaitStored(ctx, rm.owner, func(m *lifecycle.Manager, done func(error)) {
		m.Move(id, by, request.GetTargetQueue(), done)
	})
}

func (rm *ResourceManager) setPriority(ctx context.Context, caller ipc.Caller, request *pb.UpdateApplicationPriorityRequest) (*pb.UpdateApplicationPriorityResponse, error) {
	id, by := wire.AppID(request.GetApplicationId()), rm.user(caller)
	app, err := rm.changeApp(ctx, id, func(m *lifecycle.Manager, done func(error)) {
		m.SetPriority(id, by, request.GetApplicationPriority().GetPriority(), done)
	})
	if err != nil {
		return nil, err
	}
	return &pb.UpdateApplicationPriorityResponse{ApplicationPriority: wire.PriorityPB(app.Priority)}, nil
}

func (rm *ResourceManager) setTimeouts(ctx context.Context, caller ipc.Caller, request *pb.UpdateApplicationTimeoutsRequest) (*pb.UpdateApplicationTimeoutsResponse, error) {
	id, by, timeouts := wire.AppID(request.GetApplicationId()), rm.user(caller), request.GetApplicationTimeouts()
	if len(timeouts) != 1 {
		return nil, yarn.Exception.Errorf("the request has %d timeouts; want one, of type LIFETIME", len(timeouts))
	}
	deadline, err := time.Parse(model.ISOTimeLayout, timeouts[0].GetExpireTime())
	if err != nil {
		return nil, yarn.Exception.Errorf("the expiry time is %q; want one like 2030-01-31T23:59:59.000+0000", timeouts[0].GetExpireTime())
	}
	app, err := rm.changeApp(ctx, id, func(m *lifecycle.Manager, done func(error)) { m.SetDeadline(id, by, deadline, done) })
	if err != nil {
		return nil, err
	}
	if !app.State.Final() {
		// The command compares the text with what it sent, so the zone must be the caller's.
		timeouts[0].ExpireTime = new(time.UnixMilli(app.Deadline).In(deadline.Location()).Format(model.ISOTimeLayout))
	}
	return &pb.UpdateApplicationTimeoutsResponse{ApplicationTimeouts: timeouts}, nil
}

// changeApp returns the application's record as it is once the change is stored.
func (rm *ResourceManager) changeApp(ctx context.Context, id model.AppID, change func(*lifecycle.Manager, func(error))) (*lifecycle.AppRecord, error) {
	return await(ctx, rm.owner, func(m *lifecycle.Manager, reply func(*lifecycle.AppRecord, error)) {
		change(m, func(err error) {
			if err != nil {
				reply(nil, err)
				return
			}
			view, err := m.App(id, scheduler.User{})
			reply(view.AppRecord, err)
		})
	})
}

func (rm *ResourceManager) signal(ctx context.Context, caller ipc.Caller, request *pb.SignalContainerRequest) (*pb.SignalContainerResponse, error) {
	signal, by := lifecycle.Signal{Container: wire.ContainerID(request.GetContainerId()), Command: int32(request.GetCommand())}, rm.user(caller)
	return &pb.SignalContainerResponse{}, do(ctx, rm.owner, func(m *lifecycle.Manager) error { return m.Signal(signal, by) })
}
