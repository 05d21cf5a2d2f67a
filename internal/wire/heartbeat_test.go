package wire

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/model"
)

// cutDecoded is Heartbeat.Cut by generated code. It leaves the rest in the request.
func cutDecoded(request *pb.NodeHeartbeatRequest) Heartbeat {
	use := func(m *pb.ResourceUtilization) Use { return Use{m.GetPmem(), m.GetVmem(), m.GetCpu()} }
	key := func(m *pb.MasterKey) KnownKey { return KnownKey{m != nil, m.GetKeyId()} }
	status := request.GetNodeStatus()
	health := status.GetNodeHealthStatus()
	h := Heartbeat{
		Node: NodeID(status.GetNodeId()), ResponseID: status.GetResponseId(), NodeUse: use(status.GetNodeUtilization()), ContainersUse: use(status.GetContainersUtilization()),
		Unhealthy: health != nil && !health.GetIsNodeHealthy(), HealthReport: health.GetHealthReport(), HealthChecked: health.GetLastHealthReportTime(),
		ContainerKey: key(request.LastKnownContainerTokenMasterKey), NodeKey: key(request.LastKnownNmTokenMasterKey),
	}
	for _, container := range status.GetContainersStatuses() {
		if container.GetState() == pb.ContainerState_C_COMPLETE {
			h.Finished = append(h.Finished, ContainerExit(container))
		} else {
			h.Running = append(h.Running, ContainerID(container.GetContainerId()))
		}
	}
	request.LastKnownContainerTokenMasterKey, request.LastKnownNmTokenMasterKey = nil, nil
	if status != nil {
		status.NodeId, status.ResponseId, status.ContainersStatuses, status.NodeHealthStatus = nil, nil, nil, nil
		status.NodeUtilization, status.ContainersUtilization = nil, nil
	}
	if proto.Size(status) == 0 {
		request.NodeStatus = nil
	}
	return h
}

func sampleHeartbeat(random *rand.Rand, containers int) *pb.NodeHeartbeatRequest {
	status := &pb.NodeStatus{ResponseId: new(int32(containers)), NodeId: NodeIDPB(model.NodeID{Host: "n", Port: 1})}
	for i := range containers {
		reported := ContainerExitPB(randomExit(random))
		if i%3 == 0 {
			reported.State = pb.ContainerState_C_RUNNING.Enum()
		} else if i%5 == 0 {
			reported.Diagnostics, reported.ExitStatus = nil, nil
		}
		status.ContainersStatuses = append(status.ContainersStatuses, reported)
	}
	request := &pb.NodeHeartbeatRequest{NodeStatus: status}
	for _, add := range []func(){
		func() { request.ClewWaitMs = new(int32(5)) },
		func() {
			request.LastKnownNmTokenMasterKey = &pb.MasterKey{KeyId: new(-random.Int32()), Bytes: []byte("key")}
		},
		func() { request.LastKnownContainerTokenMasterKey = &pb.MasterKey{} },
		func() { status.KeepAliveApplications = []*pb.ApplicationId{AppIDPB(model.AppID{Cluster: 1, Seq: 2})} },
		func() { status.NodeHealthStatus = &pb.NodeHealthStatus{} },
		func() {
			status.NodeHealthStatus = &pb.NodeHealthStatus{IsNodeHealthy: new(true), HealthReport: new("well"), LastHealthReportTime: new(random.Int64())}
		},
		func() {
			status.NodeUtilization = &pb.ResourceUtilization{Pmem: new(int32(1)), Vmem: new(int32(-2)), Cpu: new(random.Float32())}
		},
		func() { status.ContainersUtilization = &pb.ResourceUtilization{Pmem: new(int32(3))} },
	} {
		if random.IntN(2) == 0 {
			add()
		}
	}
	return request
}

func FuzzCutHeartbeat(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4))
	for containers := range 30 {
		request := encode(f, sampleHeartbeat(random, containers))
		f.Add(request)
		f.Add(request[:len(request)/2])
	}
	var got Heartbeat // is used again, as the ResourceManager does
	f.Fuzz(func(t *testing.T, request []byte) {
		rest, err := got.Cut(request)
		var whole, cut pb.NodeHeartbeatRequest
		// Only what an encoder writes is compared: generated code merges a field that comes twice, and keeps one of the wrong type.
		known := proto.UnmarshalOptions{DiscardUnknown: true}
		if known.Unmarshal(request, &whole) != nil || !bytes.Equal(encode(t, &whole), request) {
			return
		}
		want := cutDecoded(&whole)
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) || proto.Unmarshal(rest, &cut) != nil || !proto.Equal(&cut, &whole) {
			t.Errorf("got %.500v and %v, %v; want %.500v and %v", got, &cut, err, want, &whole)
		}
	})
}
