package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/clew-project/clew/internal/cli/startup"
	"github.com/clew-project/clew/internal/cluster"
)

func upCommand() *cli.Command {
	return &cli.Command{
		Name:  "up",
		Usage: "run a whole cluster in the foreground, on loopback",
		Description: "Once the cluster is ready, DATA/conf is a HADOOP_CONF_DIR for it. The keys and files of --conf apply on top\n" +
			"of the cluster's own. The same --data brings back the same cluster, with its ports and applications.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "data", Value: "clew-data", TakesFile: true, Usage: "keep state, configuration and logs in `DIR`"},
			&cli.IntFlag{Name: "nodes", DefaultText: "as last time, else 1", Usage: "run `N` nodes, on 127.0.0.1 to 127.0.0.N"},
			&cli.BoolFlag{Name: "free-ports", Usage: "listen on free ports instead of YARN's"},
			logLevelFlag(),
		},
		Action: up,
	}
}

func up(ctx context.Context, cmd *cli.Command) error {
	if cmd.Args().Present() {
		return fmt.Errorf("up takes no argument, but got %q", cmd.Args().First())
	}
	if cmd.IsSet("nodes") && cmd.Int("nodes") < 1 {
		return fmt.Errorf("--nodes is %d; want 1 to %d", cmd.Int("nodes"), cluster.MaxNodes)
	}
	level, err := logLevel(cmd)
	if err != nil {
		return err
	}
	if overlay := confDir(cmd); overlay != "" && !cmd.IsSet("conf") {
		fmt.Fprintf(cmd.Root().ErrWriter, "Using the keys and files of %s, which the environment names.\n", overlay)
	}
	startup.End()
	running, err := cluster.Start(ctx, cluster.Options{
		Data: cmd.String("data"), Overlay: confDir(cmd), Nodes: cmd.Int("nodes"), FreePorts: cmd.Bool("free-ports"), LogLevel: level,
	})
	if err != nil {
		return err
	}
	for _, warning := range running.Warnings {
		fmt.Fprintln(cmd.Root().ErrWriter, warning)
	}
	fmt.Fprintf(cmd.Root().ErrWriter, "The cluster is ready. Nodes: %d. Logs: %s. Stop it with Ctrl-C.\nTo use it from another shell:\n",
		running.Nodes(), running.LogDir())
	fmt.Fprintf(cmd.Root().Writer, "export HADOOP_CONF_DIR=\"%s\"\n", running.ConfDir())
	return serve(ctx, running)
}
