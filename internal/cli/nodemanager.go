package cli

import (
	"context"
	"log/slog"

	"github.com/urfave/cli/v3"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/nodemanager"
)

func nodeManagerCommand() *cli.Command {
	return daemonCommand("nodemanager", "run containers on this machine", startNodeManager)
}

func startNodeManager(ctx context.Context, config *conf.Config, log *slog.Logger) (*nodemanager.NodeManager, error) {
	// A node's heap is small and quick to collect, and what it does not take is the containers'.
	setGCPercent(33)
	return nodemanager.Start(ctx, config, log)
}
