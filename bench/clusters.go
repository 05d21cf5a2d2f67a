package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clew-project/clew/internal/client"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/yarn"
	"github.com/clew-project/clew/test/harness"
)

// settling lets a node finish its clean-up after the last container, so that the next run does not pay for it.
const settling = 200 * time.Millisecond

// uncacheBinary has clew read from the disk, as after a boot. The kernel may keep a file that has just been written in
// pieces of 2 MB, each resident whole once it is touched, so that memory would depend on how the binary came to be there.
func uncacheBinary() error {
	path, err := harness.Binary()
	if err != nil {
		return err
	}
	binary, err := os.Open(path)
	if err != nil {
		return err
	}
	defer binary.Close()
	return errors.Join(binary.Sync(), unix.Fadvise(int(binary.Fd()), 0, 0, unix.FADV_DONTNEED))
}

// withCluster lends a fresh cluster, and leaves nothing of it.
func withCluster(ctx context.Context, options harness.Options, use func(*harness.Cluster) error) (err error) {
	dir, err := os.MkdirTemp("", "clew-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, harness.RemoveAll(dir)) }()
	cluster, err := harness.Launch(ctx, dir, options)
	if err != nil {
		return err
	}
	return errors.Join(use(cluster), cluster.Close())
}

// awaitIdle returns once the cluster runs no container.
func awaitIdle(ctx context.Context, cluster *harness.Cluster) error {
	config, err := cluster.Config()
	if err != nil {
		return err
	}
	rm, err := client.ConnectAsUser(config, client.ClientAddressKey)
	if err != nil {
		return err
	}
	defer rm.Close()
	for pace := client.NewPace(); pace.Elapsed() < time.Minute; pace.Pause(ctx) {
		response, err := yarn.GetClusterNodes.Call(ctx, rm, &pb.GetClusterNodesRequest{NodeStates: []pb.NodeState{pb.NodeState_NS_RUNNING}})
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(response.GetNodeReports(), func(node *pb.NodeReport) bool { return node.GetNumContainers() > 0 }) {
			time.Sleep(settling)
			return nil
		}
	}
	return errors.New("containers are still running a minute after their application ended")
}
