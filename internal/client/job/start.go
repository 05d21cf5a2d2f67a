package job

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/clew-project/clew/internal/client"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/yarn"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/wire"
)

const (
	startsAtOnce  = 16
	startsPerCall = 8
)

// batch is the containers of one call to one node, and what became of them.
type batch struct {
	node       model.NodeID
	containers []*pb.Container
	failed     []*pb.ContainerExceptionMap
	err        error
}

// start launches the containers. One that does not start has failed, and is released.
func (m *master) start(ctx context.Context, containers []*pb.Container) {
	byNode := map[model.NodeID][]*pb.Container{}
	for _, c := range containers {
		node := wire.NodeID(c.GetNodeId())
		byNode[node] = append(byNode[node], c)
	}
	var batches []*batch
	var calls errgroup.Group
	calls.SetLimit(startsAtOnce)
	for node, onNode := range byNode {
		for some := range slices.Chunk(onNode, startsPerCall) {
			b := &batch{node: node, containers: some}
			batches = append(batches, b)
			calls.Go(func() error {
				b.failed, b.err = m.send(ctx, b)
				return nil
			})
		}
	}
	_ = calls.Wait() // each batch holds its own error

	for _, b := range batches {
		for _, c := range b.containers {
			id := wire.ContainerID(c.GetId())
			if err := b.failure(id); err != nil {
				m.release = append(m.release, c.GetId())
				m.end(model.ContainerExit{ID: id, Status: model.ExitAborted, Diagnostics: fmt.Sprintf("it did not start: %v", err)})
				continue
			}
			m.log.Info("a container started", "container", id, "node", b.node)
			m.feed.publish(event{Container: new(*m.granted[id]), Logs: c.GetNodeHttpAddress(), Lacks: lacking(m.asks[0].GetCapability(), c.GetResource())})
		}
	}
}

func (b *batch) failure(id model.ContainerID) error {
	if i := slices.IndexFunc(b.failed, func(f *pb.ContainerExceptionMap) bool { return wire.ContainerID(f.GetContainerId()) == id }); i >= 0 {
		return yarn.FirstFailure(b.failed[i:])
	}
	return b.err
}

func (m *master) send(ctx context.Context, b *batch) ([]*pb.ContainerExceptionMap, error) {
	node := yarn.DialNode(b.node.Address(), m.nmTokens[b.node], m.plan.Scheduler.Protection...)
	defer node.Close()
	launch := yarn.Launch{Node: node, IDs: wire.Each(b.containers, (*pb.Container).GetId)}
	for _, c := range b.containers {
		launch.Starts = append(launch.Starts, &pb.StartContainerRequest{ContainerLaunchContext: m.launch, ContainerToken: c.GetContainerToken()})
	}
	return client.StartContainers(ctx, launch)
}
