package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/clew-project/clew/internal/cli/output"
	"github.com/clew-project/clew/internal/client/job"
	"github.com/clew-project/clew/internal/cluster"
	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/model"
)

// The exit codes that a shell gives to a command that SIGINT or SIGPIPE ended.
const (
	exitInterrupted = 130
	exitBrokenPipe  = 141
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run a command in containers and show its output",
		ArgsUsage: "-- COMMAND [ARGUMENT...]",
		Description: "The arguments reach the command byte for byte, with no shell in between. The exit code is that of the first\n" +
			"container to fail. Ctrl-C kills the application. With no configuration, a cluster is started for the run.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "queue", Value: "default", Usage: "submit to `QUEUE`"},
			&cli.StringFlag{Name: "reservation", Usage: "run under the reservation `ID`"},
			&cli.StringFlag{Name: "name", DefaultText: "the command's", Usage: "the application's `NAME`"},
			&cli.StringSliceFlag{Name: "tags", Usage: "give the application the tags `A,B`"},
			&cli.IntFlag{Name: "containers", Value: 1, Usage: "run the command in `N` containers"},
			&cli.StringFlag{Name: "memory", Value: "512m", Usage: "the memory of each container: a `SIZE` such as 512m or 4g"},
			&cli.IntFlag{Name: "vcores", Value: 1, Usage: "give each container `N` virtual cores"},
			&cli.StringSliceFlag{Name: "resource", Usage: "give each container `NAME=N` of another resource type"},
			&cli.StringSliceFlag{Name: "file", TakesFile: true, Usage: "copy `PATH` into each container's working directory"},
			&cli.StringSliceFlag{Name: "env", Usage: "set `NAME=VALUE` in the command's environment"},
			&cli.StringSliceFlag{Name: "hosts", Usage: "prefer the hosts `A,B`"},
			&cli.BoolFlag{Name: "strict", Usage: "run only on --hosts"},
			&cli.BoolFlag{Name: "gang", Usage: "start all containers together, or none"},
			&cli.StringFlag{Name: "image", Usage: "run in `IMAGE`: a name in a registry, a saved .tar file, or docker://NAME to have Docker run it"},
			&cli.StringSliceFlag{Name: "time", Usage: "kill it `LIMIT` after its first container, such as 30m; it may then be backfilled"},
			&cli.BoolFlag{Name: "no-backfill", Usage: "with --time, keep off held nodes, where it could be stopped and started again"},
			&cli.StringSliceFlag{Name: "after", Usage: "start once the applications `A,B` have succeeded, and fail if one does not"},
			&cli.StringSliceFlag{Name: "after-any", Usage: "start once the applications `A,B` have ended in any way"},
			&cli.BoolFlag{Name: "dry-run", Usage: "submit nothing, and say whether it would start now (exit 0), wait (2) or be refused (1)"},
			&cli.BoolFlag{Name: "detach", Usage: "print the application's id and leave it running"},
			&cli.StringFlag{Name: "am-binary", TakesFile: true, Usage: "use the Linux build of clew at `PATH` as the ApplicationMaster"},
			&cli.BoolFlag{Name: "json", Usage: "print a final report as JSON; the containers' stdout then goes to stderr"},
		},
		DisableSliceFlagSeparator: true,
		HideHelpCommand:           true,
		StopOnNthArg:              new(1),
		Action:                    run,
	}
}

func masterCommand() *cli.Command {
	return &cli.Command{
		Name:   job.MasterCommand,
		Usage:  "the ApplicationMaster of clew run",
		Hidden: true,
		Action: func(ctx context.Context, cmd *cli.Command) error {
			return job.RunMaster(ctx, slog.New(slog.NewTextHandler(cmd.Root().ErrWriter, nil)))
		},
	}
}

func run(ctx context.Context, cmd *cli.Command) error {
	job.PrepareClient()
	j, err := jobOf(cmd)
	if err != nil {
		return err
	}
	// A closed pipe must be an error and not the end of the process, so that the application is killed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err = withCluster(ctx, cmd, j, func(config *conf.Config) error {
		if cmd.Bool("dry-run") {
			return dryRun(ctx, cmd, config, j)
		}
		if cmd.Bool("detach") {
			return detach(ctx, cmd, config, j)
		}
		return runAttached(ctx, cmd, config, j)
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return cli.Exit(err, exitInterrupted)
	case errors.Is(err, syscall.EPIPE):
		return cli.Exit(err, exitBrokenPipe)
	}
	return err
}

// withCluster passes use the configuration of the user's cluster, or of one that lasts as long as the call.
func withCluster(ctx context.Context, cmd *cli.Command, j job.Job, use func(*conf.Config) error) error {
	if confDir(cmd) != "" {
		config, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		return use(config)
	}
	if cmd.Bool("detach") {
		return errors.New("--detach needs a cluster that stays up; start one with `clew up`, and give --conf or HADOOP_CONF_DIR")
	}
	// The cluster outlives an interrupt, so that the application can be killed in order.
	embedded, err := cluster.StartEmbedded(context.WithoutCancel(ctx), cluster.Embedded{
		Containers: j.Containers, Gang: j.Gang, Images: j.Image != "", Size: model.Resources{model.Memory: j.MemoryMB, model.VCores: int64(j.VCores)},
	})
	if err != nil {
		return fmt.Errorf("cannot start a cluster for this run: %w", err)
	}
	return errors.Join(use(embedded.Config()), embedded.Close())
}

func detach(ctx context.Context, cmd *cli.Command, config *conf.Config, j job.Job) error {
	id, err := job.Detach(ctx, config, j, cmd.Root().ErrWriter)
	if err != nil {
		return err
	}
	if cmd.Bool("json") {
		return output.JSON(cmd.Root().Writer, struct {
			Application model.AppID `json:"application"`
		}{id})
	}
	_, err = fmt.Fprintln(cmd.Root().Writer, id)
	return err
}

func runAttached(ctx context.Context, cmd *cli.Command, config *conf.Config, j job.Job) error {
	stdout, stderr := cmd.Root().Writer, cmd.Root().ErrWriter
	if cmd.Bool("json") {
		stdout = stderr
	}
	report, err := job.Run(ctx, config, j, stdout, stderr)
	if err == nil && cmd.Bool("json") {
		err = output.JSON(cmd.Root().Writer, report)
	}
	if err == nil && report.ExitCode != 0 {
		if report.FinalStatus == "SUCCEEDED" { // and its output was lost
			return cli.Exit("", report.ExitCode)
		}
		return cli.Exit(diagnoseHint(cmd, report.Application), report.ExitCode)
	}
	return err
}

// words returns a flag's values, which commas or spaces part.
func words(cmd *cli.Command, flag string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(cmd.StringSlice(flag), " "), ",", " "))
}

func jobOf(cmd *cli.Command) (j job.Job, err error) {
	j = job.Job{
		Name:    cmp.Or(cmd.String("name"), strings.ToValidUTF8(filepath.Base(cmd.Args().First()), "?")),
		Queue:   cmd.String("queue"),
		Command: cmd.Args().Slice(), Env: cmd.StringSlice("env"), Files: cmd.StringSlice("file"),
		Containers: cmd.Int("containers"), VCores: cmd.Int("vcores"),
		Hosts: words(cmd, "hosts"), Tags: words(cmd, "tags"),
		Strict: cmd.Bool("strict"), Gang: cmd.Bool("gang"),
		MasterBinary: cmd.String("am-binary"), Image: cmd.String("image"),
	}
	terms, err := termTags(cmd)
	if err != nil {
		return j, err
	}
	j.Tags = append(j.Tags, terms...)
	if j.MemoryMB, err = job.ParseMemory(cmd.String("memory")); err != nil {
		return j, err
	}
	if cmd.IsSet("reservation") {
		if j.Reservation, err = model.ParseReservationID(strings.TrimSpace(cmd.String("reservation"))); err != nil {
			return j, err
		}
	}
	if j.Resources, err = job.ParseAmounts(cmd.StringSlice("resource")); err != nil {
		return j, err
	}
	return j, j.Check()
}
