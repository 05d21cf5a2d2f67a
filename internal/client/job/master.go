package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/net/netutil"
	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/client"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/token"
	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/wire"
)

const (
	// heartbeat is the longest that the master leaves the ResourceManager without a call.
	heartbeat = time.Second
	// maxDiagnostics bounds what is kept of one container's diagnostics, so that the master's memory stays small.
	maxDiagnostics = 2 << 10
	failuresNamed  = 5
)

// master is the state of the ApplicationMaster. One goroutine owns it.
type master struct {
	plan   plan
	asks   []*pb.ResourceRequest
	launch *pb.ContainerLaunchContext
	rm     *client.Master
	feed   *feed
	log    *slog.Logger

	nmTokens map[model.NodeID]*pb.Token
	granted  map[model.ContainerID]*Container
	ended    int
	failed   []*Container
	release  []*pb.ContainerId
	surplus  bool // the ResourceManager's counts are too high and must be sent again
}

// RunMaster is the ApplicationMaster of a job. It runs in the container that Run or Detach submitted.
func RunMaster(ctx context.Context, log *slog.Logger) error {
	prepareMaster()
	credentials, err := client.ContainerCredentials()
	if err != nil {
		return err
	}
	m := &master{log: log, nmTokens: map[model.NodeID]*pb.Token{}, granted: map[model.ContainerID]*Container{}}
	if m.plan, m.asks, m.launch, err = readPlan(credentials); err != nil {
		return err
	}
	m.feed = newFeed(m.plan.FeedSecret)
	host := os.Getenv("NM_HOST")
	registration := &pb.RegisterApplicationMasterRequest{Host: &host, RpcPort: new(int32(-1)), TrackingUrl: new("")}
	if m.plan.FeedSecret != "" {
		listener, err := listenForClient(host, m.plan.Scheduler)
		if err != nil {
			return err
		}
		defer listener.Close()
		go m.feed.serve(netutil.LimitListener(listener, maxFeedConns))
		registration.RpcPort = new(int32(listener.Addr().(*net.TCPAddr).Port))
	}
	m.rm = client.NewMaster(m.plan.Scheduler, credentials.OfKind(token.KindAMRM), registration, func(err error) {
		log.Warn("waiting for the ResourceManager", "error", err)
	})
	defer m.rm.Close()
	return m.run(ctx)
}

// listenForClient stays on loopback if the cluster does. Elsewhere the node's name may mean loopback only to itself.
func listenForClient(host string, scheduler client.Target) (net.Listener, error) {
	if rm, err := net.ResolveTCPAddr("tcp", scheduler.Addresses[0]); err != nil || !rm.IP.IsLoopback() {
		host = ""
	}
	return net.Listen("tcp", net.JoinHostPort(host, "0"))
}

func (m *master) run(ctx context.Context) error {
	err := m.runContainers(ctx)
	if _, unreachable := errors.AsType[*client.UnreachableError](err); unreachable || ctx.Err() != nil {
		return err
	}
	if err != nil {
		// The request was refused, as too large for instance. Unregistering puts the reason in the report.
		return errors.Join(err, m.rm.Finish(ctx, pb.FinalApplicationStatus_APP_FAILED, err.Error()))
	}
	m.feed.publish(event{Last: true})
	for !m.feed.awaitReader(ctx, heartbeat) {
		if _, err := m.rm.Allocate(ctx, m.request); err != nil {
			return err
		}
	}
	if len(m.failed) > 0 {
		return m.rm.Finish(ctx, pb.FinalApplicationStatus_APP_FAILED, m.summary())
	}
	return m.rm.Finish(ctx, pb.FinalApplicationStatus_APP_SUCCEEDED, "")
}

func (m *master) runContainers(ctx context.Context) error {
	for pace := client.NewPace(); m.ended < m.plan.Containers; {
		response, err := m.rm.Allocate(ctx, m.request)
		if err != nil {
			return err
		}
		m.release, m.surplus = nil, false
		for _, nm := range response.GetNmTokens() {
			m.nmTokens[wire.NodeID(nm.GetNodeId())] = nm.GetToken()
		}
		m.start(ctx, m.accept(response.GetAllocatedContainers()))
		for _, status := range response.GetCompletedContainerStatuses() {
			m.end(wire.ContainerExit(status))
		}
		if len(response.AllocatedContainers)+len(response.CompletedContainerStatuses) > 0 {
			pace.Reset()
		} else if !m.plan.LongPoll {
			pace.Pause(ctx)
		}
	}
	return nil
}

// request builds the next call. The ResourceManager counts the asks down as it grants, so they are sent once.
func (m *master) request(afresh bool) *pb.AllocateRequest {
	request := &pb.AllocateRequest{Release: m.release, Progress: new(float32(m.ended) / float32(m.plan.Containers))}
	if m.ended < m.plan.Containers {
		request.ClewWaitMs = new(int32(heartbeat.Milliseconds()))
	}
	if afresh || m.surplus {
		for _, template := range m.asks {
			ask := proto.CloneOf(template)
			ask.NumContainers = new(int32(m.plan.Containers - len(m.granted)))
			request.Ask = append(request.Ask, ask)
		}
	}
	return request
}

// accept returns the containers that the job still needs, and releases the rest.
func (m *master) accept(offered []*pb.Container) (needed []*pb.Container) {
	for _, container := range offered {
		switch id := wire.ContainerID(container.GetId()); {
		case m.granted[id] != nil:
		case len(m.granted) == m.plan.Containers:
			m.release, m.surplus = append(m.release, container.GetId()), true
		default:
			m.granted[id] = &Container{ID: id, Node: wire.NodeID(container.GetNodeId()), ExitCode: model.ExitInvalid}
			needed = append(needed, container)
		}
	}
	return needed
}

// end records a container's end. It may be reported again after a restart, or be that of a released container.
func (m *master) end(exit model.ContainerExit) {
	c := m.granted[exit.ID]
	if c == nil || c.ExitCode != model.ExitInvalid {
		return
	}
	if c.ExitCode = exit.Status; c.ExitCode == model.ExitInvalid {
		c.ExitCode = model.ExitAborted // a stock node's status for a container that it could not localize
	}
	if c.ExitCode != model.ExitSuccess {
		c.Diagnostics = tidy(exit.Diagnostics)
		m.failed = append(m.failed, c)
	}
	m.ended++
	m.log.Info("a container ended", "container", c.ID, "node", c.Node, "status", c.ExitCode)
	m.feed.publish(event{Container: new(*c), Ended: true})
}

// tidy drops the excerpts of stderr that a node appends, since the user has seen it whole, and blank lines.
func tidy(diagnostics string) string {
	if head, excerpts, found := strings.Cut(diagnostics, "Error file: prelaunch.err."); found && quietLaunch().MatchString(excerpts) {
		diagnostics = head
	}
	lines := strings.FieldsFunc(diagnostics[:min(len(diagnostics), maxDiagnostics)], func(r rune) bool { return r == '\n' })
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func (m *master) summary() string {
	lines := []string{fmt.Sprintf("%d of %d containers failed.", len(m.failed), m.plan.Containers)}
	for _, c := range m.failed[:min(len(m.failed), failuresNamed)] {
		lines = append(lines, strings.TrimSuffix(c.failure()+": "+c.Diagnostics, ": "))
	}
	return strings.Join(lines, "\n")
}

// quietLaunch matches the excerpt of an empty prelaunch.err. One that is not empty is shown nowhere else.
var quietLaunch = lazy.Regexp(`^\s*Last \d+ bytes of prelaunch.err :\s*(Last \d+ bytes of |\[|$)`)
