package job

import (
	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/hadoop/pb"
)

// PrepareClient readies in the background what Run and Detach will send. Call it before reading the configuration.
func PrepareClient() {
	go prepare(&pb.GetNewApplicationRequest{}, &pb.GetNewApplicationResponse{}, &pb.AllocateRequest{}, &pb.ResourceRequest{}, &pb.ContainerLaunchContext{},
		&pb.SubmitApplicationRequest{}, &pb.ApplicationSubmissionContext{})
}

func prepareMaster() {
	go prepare(&pb.RegisterApplicationMasterRequest{}, &pb.RegisterApplicationMasterResponse{},
		&pb.AllocateResponse{}, &pb.Container{}, &pb.StartContainersRequest{}, &pb.StartContainersResponse{}, &pb.ContainerStatus{}, &pb.FinishApplicationMasterRequest{})
}

// prepare has protobuf build its tables for these types. It does so at a type's first use, which in a new process
// costs more than the call that needs it.
func prepare(messages ...proto.Message) {
	for _, m := range messages {
		proto.Size(m)
	}
}
