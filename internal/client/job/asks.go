package job

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/clew-project/clew/internal/hadoop/ipc"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/yarn"
	"github.com/clew-project/clew/internal/wire"
)

const (
	anyHost     = "*"
	defaultRack = "/default-rack"
)

// asks returns the job's request as YARN wants it: one ask for each host, for each of their racks, and for any host.
func (j Job) asks(ctx context.Context, rm ipc.Invoker, warn func(string)) ([]*pb.ResourceRequest, error) {
	size, err := j.size(ctx, rm)
	if err != nil {
		return nil, err
	}
	hosts, racks, err := j.locate(ctx, rm, warn)
	if err != nil {
		return nil, err
	}
	var asks []*pb.ResourceRequest
	for i, place := range slices.Concat(hosts, racks, []string{anyHost}) {
		ask := &pb.ResourceRequest{
			Priority: wire.PriorityPB(1), ResourceName: &place, Capability: size, AllocationRequestId: new(int64(0)),
			RelaxLocality:        new(i < len(hosts) || !j.Strict),
			ExecutionTypeRequest: &pb.ExecutionTypeRequest{ExecutionType: pb.ExecutionType_GUARANTEED.Enum()},
		}
		if j.Gang {
			ask.ClewGang = new(true)
		}
		asks = append(asks, ask)
	}
	return asks, nil
}

// size checks the resource types here, because a stock ResourceManager silently drops those that it does not know.
func (j Job) size(ctx context.Context, rm ipc.Invoker) (*pb.Resource, error) {
	size := &pb.Resource{Memory: &j.MemoryMB, VirtualCores: new(int32(j.VCores))}
	if len(j.Resources) == 0 {
		return size, nil
	}
	response, err := yarn.GetResourceTypeInfo.Call(ctx, rm, &pb.GetAllResourceTypeInfoRequest{})
	if err != nil {
		return nil, err
	}
	types := response.GetResourceTypeInfo()
	for _, amount := range j.Resources {
		i := slices.IndexFunc(types, func(t *pb.ResourceTypeInfo) bool { return t.GetName() == amount.Name })
		if i < 0 {
			return nil, fmt.Errorf("--resource %s: the cluster has no such type, only %s (yarn.resource-types)",
				amount.Name, strings.Join(wire.Each(types, (*pb.ResourceTypeInfo).GetName), ", "))
		}
		if amount.Unit == "" {
			amount.Unit = types[i].GetUnits()
		}
		size.ResourceValueMap = append(size.ResourceValueMap, &pb.ResourceInformation{
			Key: &amount.Name, Value: &amount.Value, Units: &amount.Unit, Type: pb.ResourceTypes_COUNTABLE.Enum(),
		})
	}
	return size, nil
}

// locate returns the job's hosts, spelled as the cluster does, and their racks. A host may join later, so one
// that is not there is only warned of.
func (j Job) locate(ctx context.Context, rm ipc.Invoker, warn func(string)) (hosts, racks []string, err error) {
	if len(j.Hosts) == 0 {
		return nil, nil, nil
	}
	response, err := yarn.GetClusterNodes.Call(ctx, rm, &pb.GetClusterNodesRequest{NodeStates: []pb.NodeState{pb.NodeState_NS_RUNNING}})
	if err != nil {
		return nil, nil, err
	}
	nodes := map[string]*pb.NodeReport{}
	for _, node := range response.GetNodeReports() {
		nodes[strings.ToLower(node.GetNodeId().GetHost())] = node
	}
	for _, host := range j.Hosts {
		rack := defaultRack
		if node := nodes[strings.ToLower(host)]; node != nil {
			host, rack = node.GetNodeId().GetHost(), node.GetRackName()
		} else {
			warn(fmt.Sprintf("--hosts: no running node is called %q", host))
		}
		hosts, racks = append(hosts, host), append(racks, rack)
	}
	slices.Sort(hosts)
	slices.Sort(racks)
	return slices.Compact(hosts), slices.Compact(racks), nil
}

// lacking names a type that a grant has dropped, as a scheduler does that counts only memory. It is empty if there is none.
func lacking(asked, granted *pb.Resource) string {
	for _, wanted := range asked.GetResourceValueMap() {
		has := func(r *pb.ResourceInformation) bool { return r.GetKey() == wanted.GetKey() && r.GetValue() > 0 }
		if has(wanted) && !slices.ContainsFunc(granted.GetResourceValueMap(), has) {
			return wanted.GetKey()
		}
	}
	return ""
}
