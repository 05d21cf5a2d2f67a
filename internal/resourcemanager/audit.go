package resourcemanager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/hadoop/ipc"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/token"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
	"github.com/clew-project/clew/internal/wire"
)

// maxAudited bounds each text in an audit line that the caller controls.
const maxAudited = 1000

func (rm *ResourceManager) audit(user, address, operation, target string, err error) {
	Audit(rm.log, user, address, operation, target, err)
}

// Audit logs a call that changes something, or was meant to. It is a warning if the call failed.
func Audit(log *slog.Logger, user, address, operation, target string, err error) {
	level, result := slog.LevelInfo, []slog.Attr{slog.String("result", "success")}
	if err != nil {
		level, result = slog.LevelWarn, []slog.Attr{slog.String("result", "failure"), slog.String("error", fmt.Sprintf("%.*v", maxAudited, err))}
	}
	log.LogAttrs(context.Background(), level, "audit", append([]slog.Attr{
		slog.String("user", cutAudited(user)), slog.String("address", address),
		slog.String("operation", operation), slog.String("target", cutAudited(target)),
	}, result...)...)
}

func cutAudited(text string) string {
	if len(text) <= maxAudited {
		return text
	}
	return fmt.Sprintf("%.*s", maxAudited, text)
}

// audited serves a call, and logs who made it and how it went.
func audited[Request, Response proto.Message](rm *ResourceManager, s *ipc.Server, method ipc.Method[Request, Response],
	handle func(context.Context, ipc.Caller, Request) (Response, error)) {
	method.Handle(s, withAudit(rm, method.Name, handle))
}

func withAudit[Request, Response proto.Message](rm *ResourceManager, operation string,
	handle func(context.Context, ipc.Caller, Request) (Response, error)) func(context.Context, ipc.Caller, Request) (Response, error) {
	return func(ctx context.Context, caller ipc.Caller, request Request) (Response, error) {
		response, err := handle(ctx, caller, request)
		rm.audit(caller.User, caller.Remote.String(), operation, targetOf(request), err)
		if _, stored := errors.AsType[*storedRejection](err); stored {
			err = nil
		}
		return response, err
	}
}

// storedRejection is a submission that its queue refused. The call succeeds, as in YARN, and the report says why.
type storedRejection struct{ why string }

func (r *storedRejection) Error() string { return r.why }

// submitAndStore waits until the submission is stored. A queue's refusal is a *storedRejection.
func (rm *ResourceManager) submitAndStore(ctx context.Context, s lifecycle.Submission) error {
	record, err := await(ctx, rm.owner, func(m *lifecycle.Manager, reply func(*lifecycle.AppRecord, error)) {
		m.Submit(s, func(err error) {
			record, _ := m.Record(s.ID, s.User) // nil if it was not stored
			reply(record, err)
		})
	})
	if err == nil && record != nil && record.LastAttempt() == nil {
		return &storedRejection{record.Diagnostics}
	}
	return err
}

// targetOf names what a request acts on. For an administrator's call that is the request itself, or else the cluster.
func targetOf(request proto.Message) string {
	switch r := request.(type) {
	case *pb.SubmitApplicationRequest:
		return wire.AppID(r.GetApplicationSubmissionContext().GetApplicationId()).String()
	case interface{ GetApplicationId() *pb.ApplicationId }:
		return wire.AppID(r.GetApplicationId()).String()
	case interface{ GetToken() *pb.Token }: // its password is a secret
		id, _ := token.ParseDelegation(token.KindRM, r.GetToken().GetIdentifier())
		return fmt.Sprintf("token %d of %s", id.GetSequenceNumber(), id.GetOwner())
	case interface{ GetReservationId() *pb.ReservationId }:
		return wire.ReservationID(r.GetReservationId()).String()
	case *pb.FailApplicationAttemptRequest:
		id := wire.AttemptID(r.GetApplicationAttemptId())
		return id.App.String() + "/" + id.String()
	case *pb.SignalContainerRequest:
		id := wire.ContainerID(r.GetContainerId())
		return id.App().String() + "/" + id.String()
	}
	if proto.Size(request) == 0 {
		return "cluster"
	}
	return prototext.MarshalOptions{}.Format(request)
}
