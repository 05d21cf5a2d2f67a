package resourcemanager

import (
	"errors"
	"fmt"
	"testing"

	"github.com/clew-project/clew/internal/hadoop/ipc"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/yarn"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/wire"
)

func TestAContainerIsDescribedOrSaidToBeUnknown(t *testing.T) {
	r := start(t, t.TempDir(), patientNodes)
	r.register(&pb.RegisterNodeManagerRequest{Resource: size(8192)})
	live := wire.ContainerID(r.newMaster().allocate(1, 1024).AllocatedContainers[0].Id)
	noContainer, noAttempt, noApp := live, live, live
	noContainer.Seq, noAttempt.Attempt.Seq, noApp.Attempt.App.Seq = 99, 99, 99
	for id, want := range map[model.ContainerID]ipc.Class{
		live: "", noContainer: yarn.ContainerNotFound, noAttempt: yarn.ApplicationAttemptNotFound, noApp: yarn.ApplicationNotFound,
	} {
		route := fmt.Sprintf("GET /ws/v1/cluster/apps/%s/appattempts/%s/containers/%s", id.App(), id.Attempt, id)
		reply, err := yarn.GetContainerReport.Call(t.Context(), r.as("ann", clientAddressKey), &pb.GetContainerReportRequest{ContainerId: wire.ContainerIDPB(id)})
		if id == live {
			if r.expectREST(route, "", 200, id.String()); err != nil || reply.GetContainerReport().GetResource().GetMemory() != 1024 {
				t.Errorf("got %v, %v", reply, err)
			}
		} else if r.expectREST(route, "", 404); !errors.Is(err, want) {
			t.Errorf("%s: got %v; want %s", id, err, want)
		}
	}
}
