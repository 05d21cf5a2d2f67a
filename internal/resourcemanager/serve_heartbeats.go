package resourcemanager

import (
	"context"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/hadoop/ipc"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/protofield"
	"github.com/clew-project/clew/internal/hadoop/yarn"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
	"github.com/clew-project/clew/internal/wire"
)

// The fields that every NodeHeartbeatResponse has, and its containers_to_be_removed_from_nm.
const (
	beatIDField             = 1
	beatActionField         = 4
	beatIntervalField       = 7
	beatForgetField         = 9
	labelsAcceptedField     = 11
	attributesAcceptedField = 18
)

// beatCall is a heartbeat from its decoding to its response. One that has been answered is used again, with its lists.
type beatCall struct {
	beatFacts
	beat     wire.Heartbeat
	awaited  awaited[lifecycle.Orders]
	command  command
	onOrders func(lifecycle.Orders)
}

type beatFacts struct {
	rm             *ResourceManager
	rest           *pb.NodeHeartbeatRequest // what wire.Heartbeat lacks; usually nil
	claims         nodeClaims
	badClaims      error
	logReports     []lifecycle.LogReport
	labelsAccepted bool
	orders         lifecycle.Orders
}

var beatCalls = sync.Pool{New: func() any {
	c := &beatCall{awaited: newAwaited[lifecycle.Orders]()}
	c.command.apply, c.onOrders = c.apply, func(orders lifecycle.Orders) { c.awaited.reply(orders, nil) }
	return c
}}

func (rm *ResourceManager) heartbeat(ctx context.Context, _ ipc.Caller, body []byte) (ipc.Reply, error) {
	c := beatCalls.Get().(*beatCall)
	c.rm = rm
	rest, err := c.beat.Cut(body)
	if err == nil && len(rest) > 0 {
		c.rest, err = yarn.NodeHeartbeat.Decode(rest)
		c.claims, c.badClaims = readClaims(c.rest.GetNodeLabels(), c.rest.GetNodeAttributes())
		c.logReports = wire.Each(c.rest.GetLogAggregationReportsForApps(), readLogReport)
	}
	if err == nil {
		c.orders, err = c.awaited.send(ctx, rm.owner, c.command)
	}
	return c, err
}

func (c *beatCall) apply(m *lifecycle.Manager) {
	beat := &c.beat
	if c.claims.partition != nil || c.claims.attributes != nil {
		c.labelsAccepted = c.rm.labelling.claim(beat.Node, c.claims)
		partition, attributes := c.rm.labelling.of(beat.Node)
		m.Relabel(beat.Node, partition, attributes)
	}
	m.ReportLogs(beat.Node, c.logReports)
	m.Heartbeat(lifecycle.Heartbeat{
		Node: beat.Node, ResponseID: beat.ResponseID, Wait: longPoll(c.rest.GetClewWaitMs()), Running: beat.Running, Finished: beat.Finished,
		Health: lifecycle.Health{
			Unhealthy: beat.Unhealthy, Report: beat.HealthReport[:min(len(beat.HealthReport), maxHealthReport)], Checked: beat.HealthChecked,
			Node: lifecycle.Utilization(beat.NodeUse), Containers: lifecycle.Utilization(beat.ContainersUse),
			Spare: readSpareStatus(c.rest.GetNodeStatus().GetOpportunisticContainersStatus()),
		},
	}, c.onOrders)
}

// AppendTo implements ipc.Reply.
func (c *beatCall) AppendTo(b []byte) ([]byte, error) {
	defer c.recycle()
	orders := &c.orders
	if orders.Shutdown != "" {
		return appendMessage(b, &pb.NodeHeartbeatResponse{NodeAction: pb.NodeAction_SHUTDOWN.Enum(), DiagnosticsMessage: &orders.Shutdown})
	}
	if orders.Resync != "" {
		return appendMessage(b, &pb.NodeHeartbeatResponse{NodeAction: pb.NodeAction_RESYNC.Enum(), DiagnosticsMessage: &orders.Resync})
	}
	b = protofield.AppendNumber(b, beatIDField, uint64(orders.ResponseID))
	b = protofield.AppendNumber(b, beatActionField, uint64(pb.NodeAction_NORMAL))
	b = protofield.AppendNumber(b, beatIntervalField, uint64(orders.Interval.Milliseconds()))
	for _, id := range orders.Forget {
		b = wire.AppendContainerID(b, beatForgetField, id)
	}
	b = protofield.AppendNumber(b, labelsAcceptedField, protowire.EncodeBool(c.labelsAccepted))
	b = protofield.AppendNumber(b, attributesAcceptedField, protowire.EncodeBool(c.claims.attributes != nil))
	if more := c.rareFields(); more != nil {
		return appendMessage(b, more)
	}
	return b, nil
}

// rareFields returns the rest of the response, or nil if it has no more.
func (c *beatCall) rareFields() *pb.NodeHeartbeatResponse {
	rm, orders := c.rm, &c.orders
	containerKey, nodeKey := rm.signer.container.ifNew(c.beat.ContainerKey), rm.signer.node.ifNew(c.beat.NodeKey)
	verdict := claimsVerdict(c.claims, c.labelsAccepted, c.badClaims)
	if orders.Routine() && containerKey == nil && nodeKey == nil && verdict == nil && rm.renewer == nil {
		return nil
	}
	response := &pb.NodeHeartbeatResponse{
		ContainersToCleanup:   wire.Each(orders.Stop, wire.ContainerIDPB),
		ApplicationsToCleanup: wire.Each(orders.CleanApps, wire.AppIDPB), ClewVerdicts: wire.Each(orders.Verdicts, verdictPB),
		ContainersToSignal: wire.Each(orders.Signals, func(s lifecycle.Signal) *pb.SignalContainerRequest {
			return &pb.SignalContainerRequest{ContainerId: wire.ContainerIDPB(s.Container), Command: pb.SignalContainerCommand(s.Command).Enum()}
		}),
		ContainersToUpdate: wire.Each(orders.Updates, func(u lifecycle.Update) *pb.Container {
			return rm.signer.holder(u.ID.Attempt, u.User, u.LogContext).signedContainer(u.Grant)
		}),
		DiagnosticsMessage: verdict, ContainerTokenMasterKey: containerKey, NmTokenMasterKey: nodeKey, ContainerQueuingLimit: queueLimitPB(orders.Queuing),
	}
	rm.exchangeTokens(c.rest, response)
	if orders.Capacity != nil {
		response.Resource = wire.ResourcesPB(rm.settings.Types, *orders.Capacity)
	}
	return response
}

// recycle is not called after an error, when the owner may yet apply the call or answer it.
func (c *beatCall) recycle() {
	c.beatFacts = beatFacts{}
	beatCalls.Put(c)
}

// appendMessage adds fields to an encoded message, which protobuf allows in any order.
func appendMessage(b []byte, fields proto.Message) ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend(b, fields)
}
