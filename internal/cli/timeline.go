package cli

import (
	"context"
	"log/slog"

	"github.com/urfave/cli/v3"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/timeline/server"
)

// timelineCommands also has the other names under which YARN starts a part of what is one daemon here.
func timelineCommands() []*cli.Command {
	commands := []*cli.Command{usageCommand()}
	for i, name := range []string{"timelineserver", "timelinereader", "historyserver"} {
		command := daemonCommand(name, "keep the history of applications, for all versions of the timeline service", startTimeline)
		command.Hidden = i > 0
		commands = append(commands, command)
	}
	return commands
}

func startTimeline(ctx context.Context, config *conf.Config, log *slog.Logger) (*server.Server, error) {
	// The server keeps almost nothing in its heap, so at the usual pace it would collect after every few puts.
	setGCPercent(400)
	return server.Start(ctx, config, log)
}
