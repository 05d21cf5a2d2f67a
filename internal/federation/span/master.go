package span

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/federation"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/yarn"
	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/wire"
)

const (
	maxWishes = 1_000_000
	// newsPatience is how long a reply waits for the other sub-clusters. What comes later goes with the next.
	newsPatience = 100 * time.Millisecond
)

// Home makes a call in the master's own sub-cluster.
type Home func(context.Context, *pb.AllocateRequest) (*pb.AllocateResponse, error)

// Master divides one master's requests among the sub-clusters, and joins their answers. One call at a time uses it.
type Master struct {
	node       *Node
	log        *slog.Logger
	attempt    model.AttemptID
	homeEpoch  int64
	user       string
	queue      string
	submission *pb.ApplicationSubmissionContext // as the other sub-clusters get it; nil until it is read
	terms      *pb.RegisterApplicationMasterResponse
	// resumed is true if the master ran before this node restarted, and so knows the containers that are found.
	resumed, keeps bool
	surveyed       bool

	demand    demand
	blacklist map[string]bool
	legs      []*leg // the home first
	outcomes  chan outcome
	news      *pb.AllocateResponse // not yet given to the master
	last      *pb.AllocateResponse

	calls  context.Context
	cancel context.CancelFunc
}

// NewMaster is for a master that its home has given these terms. Call Restart before Allocate.
func (n *Node) NewMaster(container model.ContainerID, user string, terms *pb.RegisterApplicationMasterResponse, resumed bool) *Master {
	attempt := container.Attempt
	m := &Master{
		node: n, log: n.log.With("application", attempt.App), attempt: attempt, user: user, queue: terms.GetQueue(), terms: terms, resumed: resumed,
		homeEpoch: container.Epoch(), legs: []*leg{newLeg(n.home)}, outcomes: make(chan outcome), news: &pb.AllocateResponse{},
	}
	m.calls, m.cancel = context.WithCancel(context.Background())
	m.legs[0].hold(terms.GetContainersFromPreviousAttempts())
	return m
}

// Restart is for a master that has registered again, and will send all its requests.
// If the home did not count that as a registration, it still expects a response id that may be unknown.
func (m *Master) Restart(homeUnchanged bool) {
	m.demand, m.blacklist, m.last = demand{wishes: map[need]map[string]*wish{}, version: m.demand.version}, map[string]bool{}, nil
	home := m.legs[0]
	if home.startAfresh(); homeUnchanged {
		home.responseID = math.MaxInt32 / 2
	}
	home.usable, home.headroom = true, math.MaxInt32
}

// Allocate answers the master's call. The home's errors are the master's; those of others only move the requests elsewhere.
func (m *Master) Allocate(ctx context.Context, request *pb.AllocateRequest, callHome Home) (*pb.AllocateResponse, error) {
	next := (request.GetResponseId() + 1) & math.MaxInt32
	if m.last != nil && m.last.GetResponseId() == next {
		return m.last, nil
	}
	if err := m.note(request); err != nil {
		return nil, err
	}
	m.collect(ctx, 0)
	members, policy := m.survey(ctx)
	policy, nowhere := m.node.selector.narrow(policy, members, m.node.home)
	split(&m.demand, m.legs, policy, m.node.places, m.node.selector)
	if nowhere != nil && len(m.legs[0].wanted) > 0 {
		return nil, nowhere
	}
	m.callGuests(ctx, members, request.GetProgress())
	response, err := m.askHome(ctx, request, callHome)
	if err != nil {
		return nil, err
	}
	m.collect(ctx, newsPatience)
	m.join(response)
	if wait := min(time.Duration(request.GetClewWaitMs())*time.Millisecond, newsPatience); len(response.AllocatedContainers)+len(response.CompletedContainerStatuses) == 0 {
		time.Sleep(wait) // a master that counts on a long poll would spin
	}
	response.ResponseId, m.last = &next, response
	return response, nil
}

// note may be given the same request again, after an error.
func (m *Master) note(request *pb.AllocateRequest) error {
	if m.demand.size+len(request.GetAsk())+len(m.blacklist)+len(request.GetBlacklistRequest().GetBlacklistAdditions()) > maxWishes {
		return yarn.InvalidResourceRequest.Errorf("the application has over %d open requests and blacklisted places", maxWishes)
	}
	for _, ask := range request.GetAsk() {
		m.demand.set(ask)
	}
	for _, name := range request.GetBlacklistRequest().GetBlacklistAdditions() {
		m.blacklist[name] = true
	}
	for _, name := range request.GetBlacklistRequest().GetBlacklistRemovals() {
		delete(m.blacklist, name)
	}
	for _, id := range request.GetRelease() {
		outbox := m.holder(id).outbox
		outbox.Release = append(outbox.Release, id)
	}
	for _, update := range request.GetUpdateRequests() {
		outbox := m.holder(update.GetContainerId()).outbox
		outbox.UpdateRequests = append(outbox.UpdateRequests, update)
	}
	// Constraints are between containers that one scheduler knows.
	m.legs[0].outbox.SchedulingRequests, m.legs[0].outbox.TrackingUrl = request.GetSchedulingRequests(), request.TrackingUrl
	return nil
}

func (m *Master) holder(id *pb.ContainerId) *leg {
	return m.legs[max(slices.IndexFunc(m.legs, func(l *leg) bool { return l.containers[wire.ContainerID(id)] }), 0)]
}

func (m *Master) askHome(ctx context.Context, from *pb.AllocateRequest, call Home) (*pb.AllocateResponse, error) {
	home := m.legs[0]
	request := home.request(from.GetProgress(), m.blacklist)
	response, err := call(ctx, request)
	if expected, told := expectedResponseID(err); told {
		request.ResponseId = &expected
		response, err = call(ctx, request)
	}
	if err == nil {
		home.answered(response, &m.demand)
	} else if !federation.Unanswered(err) {
		home.takeBack()
	}
	return response, err
}

var expectation = lazy.Regexp(`expect responseId to be (\d+)`)

// expectedResponseID reads the number from the message, as Hadoop's own clients do.
func expectedResponseID(err error) (id int32, found bool) {
	if !errors.Is(err, yarn.InvalidApplicationMasterRequest) {
		return 0, false
	}
	match := expectation().FindStringSubmatch(err.Error())
	if match != nil {
		_, err = fmt.Sscan(match[1], &id)
	}
	return id, err == nil
}

// join adds the news from elsewhere to the home's response.
func (m *Master) join(response *pb.AllocateResponse) {
	proto.Merge(response, m.news)
	m.news = &pb.AllocateResponse{}
	for _, l := range m.legs[1:] {
		if !l.usable || !l.entered {
			continue
		}
		response.NumClusterNodes = new(response.GetNumClusterNodes() + l.nodes)
		addRoom(response.GetLimit(), l.limit)
	}
}

// addRoom adds up the headrooms, which have memory and vcores twice: in fields of their own, and in a list.
func addRoom(sum, more *pb.Resource) {
	if sum == nil {
		return
	}
	sum.Memory, sum.VirtualCores = new(sum.GetMemory()+more.GetMemory()), new(sum.GetVirtualCores()+more.GetVirtualCores())
	for _, total := range sum.GetResourceValueMap() {
		for _, part := range more.GetResourceValueMap() {
			if part.GetKey() == total.GetKey() && part.GetUnits() == total.GetUnits() {
				total.Value = new(total.GetValue() + part.GetValue())
			}
		}
	}
}
