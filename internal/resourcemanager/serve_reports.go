package resourcemanager

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/clew-project/clew/internal/hadoop/ipc"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/yarn"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
	"github.com/clew-project/clew/internal/scheduler"
	"github.com/clew-project/clew/internal/wire"
)

const (
	// pageSize is how many applications or nodes one turn of the owner reads for a list.
	pageSize = 256
	maxWait  = time.Minute
)

// handleReports serves the calls of the client protocol that describe applications.
func (rm *ResourceManager) handleReports(s *ipc.Server) {
	yarn.GetApplicationReport.Handle(s, rm.application)
	yarn.GetApplications.Handle(s, rm.applications)
	yarn.GetApplicationAttemptReport.Handle(s, rm.attempt)
	yarn.GetApplicationAttempts.Handle(s, rm.attempts)
	yarn.GetContainerReport.Handle(s, rm.container)
	yarn.GetContainers.Handle(s, rm.containers)
}

// longPoll reads how long a caller lets its reply be held.
func longPoll(millis int32) time.Duration {
	return min(time.Duration(millis)*time.Millisecond, maxWait)
}

func (rm *ResourceManager) application(ctx context.Context, caller ipc.Caller, request *pb.GetApplicationReportRequest) (*pb.GetApplicationReportResponse, error) {
	id, by := wire.AppID(request.GetApplicationId()), rm.user(caller)
	if wait := longPoll(request.GetClewWaitMs()); wait > 0 {
		changed, _ := query(ctx, rm.owner, func(m *lifecycle.Manager) (<-chan struct{}, error) {
			return m.Changed(id, request.GetClewSeenVersion()), nil
		})
		if changed != nil {
			ipc.Yield(ctx)
			select {
			case <-changed:
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
	}
	view, err := query(ctx, rm.owner, func(m *lifecycle.Manager) (lifecycle.AppView, error) { return m.App(id, by) })
	if err != nil {
		return nil, err
	}
	var failures *pb.ClewFailures
	if request.GetClewWantFailures() && !view.Hidden {
		failures = failuresPB(view)
	}
	response := &pb.GetApplicationReportResponse{
		ClewFailures:      failures,
		ApplicationReport: rm.appReport(view, by), ClewVersion: &view.Version, ClewHidden: &view.Hidden, ClewLocality: view.Granted[:],
		ClewReasons: wire.Each(view.Waits, reasonPB),
	}
	if request.GetClewWantStart() {
		start, err := rm.startOf(ctx, id, by)
		if err != nil {
			return nil, err
		}
		response.ClewStart = startPB(start)
	}
	if request.GetClewLogNodes() && !view.Hidden {
		err = rm.addLogNodes(ctx, id, response)
	}
	return response, err
}

func (rm *ResourceManager) applications(ctx context.Context, caller ipc.Caller, request *pb.GetApplicationsRequest) (*pb.GetApplicationsResponse, error) {
	reports, err := rm.listApps(ctx, rm.user(caller), request)
	return &pb.GetApplicationsResponse{Applications: reports}, err
}

func (rm *ResourceManager) listApps(ctx context.Context, by scheduler.User, request *pb.GetApplicationsRequest) (reports []*pb.ApplicationReport, err error) {
	match, limit := appFilter(request, by), int64(math.MaxInt64)
	if request.Limit != nil {
		limit = request.GetLimit()
	}
	for after, more := (model.AppID{}), true; more; more = after != (model.AppID{}) {
		page, err := query(ctx, rm.owner, func(m *lifecycle.Manager) (page []lifecycle.AppView, _ error) {
			page, after = m.Apps(after, pageSize, by, match)
			return page, nil
		})
		if err != nil {
			return nil, err
		}
		for _, view := range page {
			if int64(len(reports)) >= limit {
				return reports, nil
			}
			if !view.Hidden || !rm.settings.ownListsOnly && request.GetScope() != pb.ApplicationsRequestScope_VIEWABLE {
				reports = append(reports, rm.appReport(view, by))
			}
		}
	}
	return reports, nil
}

// choice is a set of wanted values. An empty one wants all.
type choice[T comparable] map[T]bool

func choiceOf[T comparable](values []T) choice[T] {
	c := choice[T]{}
	for _, value := range values {
		c[value] = true
	}
	return c
}

func (c choice[T]) wants(values ...T) bool {
	return len(c) == 0 || slices.ContainsFunc(values, func(value T) bool { return c[value] })
}

func within(at int64, from, to *int64) bool {
	return (from == nil || at >= *from) && (to == nil || at <= *to)
}

func appFilter(request *pb.GetApplicationsRequest, by scheduler.User) func(*lifecycle.AppRecord) bool {
	types := choiceOf(wire.Each(request.GetApplicationTypes(), strings.ToLower))
	tags := choiceOf(request.GetApplicationTags())
	states, users, queues := choiceOf(request.GetApplicationStates()), choiceOf(request.GetUsers()), choiceOf(request.GetQueues())
	return func(a *lifecycle.AppRecord) bool {
		return states.wants(appStatePB(a.State)) && users.wants(a.User) && types.wants(strings.ToLower(a.Type)) && tags.wants(a.Tags...) &&
			inQueues(queues, a) && (request.Name == nil || request.GetName() == a.Name) &&
			(request.GetScope() != pb.ApplicationsRequestScope_OWN || a.User == by.Name) &&
			within(a.Submitted, request.StartBegin, request.StartEnd) && within(a.Ended, request.FinishBegin, request.FinishEnd)
	}
}

// inQueues matches a queue by its path or its short name. An unfinished application is also in its queue's ancestors.
func inQueues(queues choice[string], a *lifecycle.AppRecord) bool {
	for path := a.Queue; ; {
		dot := strings.LastIndexByte(path, '.')
		if queues.wants(path, path[dot+1:]) {
			return true
		}
		if dot < 0 || a.State.Final() {
			return false
		}
		path = path[:dot]
	}
}

func (rm *ResourceManager) record(ctx context.Context, caller ipc.Caller, id model.AppID) (*lifecycle.AppRecord, error) {
	by := rm.user(caller)
	return query(ctx, rm.owner, func(m *lifecycle.Manager) (*lifecycle.AppRecord, error) { return m.Record(id, by) })
}

func (rm *ResourceManager) attempt(ctx context.Context, caller ipc.Caller, request *pb.GetApplicationAttemptReportRequest) (*pb.GetApplicationAttemptReportResponse, error) {
	id := wire.AttemptID(request.GetApplicationAttemptId())
	app, err := rm.record(ctx, caller, id.App)
	if err != nil {
		return nil, err
	}
	attempt, err := app.Attempt(id)
	if err != nil {
		return nil, javaError(err)
	}
	return &pb.GetApplicationAttemptReportResponse{ApplicationAttemptReport: rm.attemptReport(app, *attempt)}, nil
}

func (rm *ResourceManager) attempts(ctx context.Context, caller ipc.Caller, request *pb.GetApplicationAttemptsRequest) (*pb.GetApplicationAttemptsResponse, error) {
	app, err := rm.record(ctx, caller, wire.AppID(request.GetApplicationId()))
	if err != nil {
		return nil, err
	}
	report := func(at lifecycle.AttemptRecord) *pb.ApplicationAttemptReport { return rm.attemptReport(app, at) }
	return &pb.GetApplicationAttemptsResponse{ApplicationAttempts: wire.Each(app.Attempts, report)}, nil
}

func (rm *ResourceManager) container(ctx context.Context, caller ipc.Caller, request *pb.GetContainerReportRequest) (*pb.GetContainerReportResponse, error) {
	id, by := wire.ContainerID(request.GetContainerId()), rm.user(caller)
	grant, err := query(ctx, rm.owner, func(m *lifecycle.Manager) (lifecycle.Grant, error) { return m.Container(id, by) })
	if err != nil {
		return nil, err
	}
	return &pb.GetContainerReportResponse{ContainerReport: rm.containerReport(grant)}, nil
}

func (rm *ResourceManager) containers(ctx context.Context, caller ipc.Caller, request *pb.GetContainersRequest) (*pb.GetContainersResponse, error) {
	id, by := wire.AttemptID(request.GetApplicationAttemptId()), rm.user(caller)
	grants, err := query(ctx, rm.owner, func(m *lifecycle.Manager) ([]lifecycle.Grant, error) { return m.Containers(id, by) })
	return &pb.GetContainersResponse{Containers: wire.Each(grants, rm.containerReport)}, err
}
