package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/hadoop/ipc"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/yarn"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/wire"
)

// Client is one user's connection to the client port.
type Client struct {
	*ipc.Client
	cluster *Cluster
}

// Client connects at its first call.
func (c *Cluster) Client(user string) Client {
	return Client{c.dial("address", ipc.ClientConfig{User: user}), c}
}

// Invoke tries again when the ResourceManager pushes back, as Hadoop's client does.
func (c Client) Invoke(ctx context.Context, protocol ipc.Protocol, method string, request, response proto.Message) error {
	for tries := 1; ; tries++ {
		err := c.Client.Invoke(ctx, protocol, method, request, response)
		if !errors.Is(err, ipc.Retriable) || tries == maxTries || c.cluster.Wait(waitingPoll) != nil {
			return err
		}
	}
}

const maxTries = 10

// Submit returns the first report that is ready. It looks at once, and then at intervals that grow from 1 ms.
func (c Client) Submit(app *pb.ApplicationSubmissionContext, ready func(*pb.ApplicationReport) bool) (*pb.ApplicationReport, error) {
	ctx := c.cluster.running
	fresh, err := yarn.GetNewApplication.Call(ctx, c, &pb.GetNewApplicationRequest{})
	if app.ApplicationId = fresh.GetApplicationId(); err == nil {
		_, err = yarn.SubmitApplication.Call(ctx, c, &pb.SubmitApplicationRequest{ApplicationSubmissionContext: app})
	}
	for pause, deadline := time.Millisecond, time.Now().Add(2*time.Minute); err == nil; pause = min(2*pause, waitingPoll) {
		var reply *pb.GetApplicationReportResponse
		if reply, err = yarn.GetApplicationReport.Call(ctx, c, &pb.GetApplicationReportRequest{ApplicationId: app.ApplicationId}); err != nil {
			break
		}
		report := reply.GetApplicationReport()
		if ready(report) {
			return report, nil
		} else if report.GetFinishTime() > 0 || time.Now().After(deadline) {
			return nil, fmt.Errorf("%s is %s: %s", wire.AppID(app.ApplicationId), report.GetYarnApplicationState(), report.GetDiagnostics())
		}
		err = c.cluster.Wait(pause)
	}
	return nil, err
}

// jobLaunch has about 2 KB, as that of a Spark job has.
var jobLaunch = sync.OnceValue(func() *pb.ContainerLaunchContext {
	launch := &pb.ContainerLaunchContext{Command: []string{fmt.Sprintf("java %0500d", 0)}}
	for i := range 15 {
		launch.Environment = append(launch.Environment, &pb.StringStringMap{Key: new(fmt.Sprint("VARIABLE_", i)), Value: new(fmt.Sprintf("%085d", i))})
	}
	return launch
})

func (c Client) submitJob(queue string) (*pb.ApplicationReport, error) {
	return c.Submit(&pb.ApplicationSubmissionContext{Queue: &queue, ApplicationName: new("job"), AmContainerSpec: jobLaunch(), Resource: resource(model.Resources{1024, 1})},
		func(r *pb.ApplicationReport) bool {
			return r.GetYarnApplicationState() == pb.YarnApplicationState_ACCEPTED
		})
}

// SubmitJob waits until the job is ACCEPTED.
func (c Client) SubmitJob(queue string) error {
	_, err := c.submitJob(queue)
	return err
}

// SubmitAndKill is SubmitJob, and then waits until the job is killed.
func (c Client) SubmitAndKill(queue string) error {
	report, err := c.submitJob(queue)
	for pause := time.Millisecond; err == nil; pause = min(2*pause, waitingPoll) {
		var reply *pb.KillApplicationResponse
		reply, err = yarn.ForceKillApplication.Call(c.cluster.running, c, &pb.KillApplicationRequest{ApplicationId: report.GetApplicationId()})
		if reply.GetIsKillCompleted() || errors.Is(err, yarn.ApplicationNotFound) { // it may be forgotten already
			return nil
		}
		err = cmp.Or(err, c.cluster.Wait(pause))
	}
	return err
}

// AddPartitions makes exclusive partitions, for nodes to name when they register.
func (c *Cluster) AddPartitions(names ...string) error {
	admin := c.dial("admin.address", ipc.ClientConfig{User: "yarn"})
	defer admin.Close()
	labels := wire.Each(names, func(name string) *pb.NodeLabel { return &pb.NodeLabel{Name: &name, IsExclusive: new(true)} })
	_, err := yarn.AddToClusterNodeLabels.Call(c.running, admin, &pb.AddToClusterNodeLabelsRequest{NodeLabels: labels})
	return err
}
