package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/clew-project/clew/internal/cli/launcher"
	"github.com/clew-project/clew/internal/cli/startup"
	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/daemonlog"
)

// daemon is a server that runs until it is closed or fails.
type daemon interface {
	Done() <-chan struct{}
	Err() error
	Close() error
}

// daemonCommand returns a command that runs a daemon in the foreground, until a signal stops it.
func daemonCommand[D daemon](name, usage string, start func(context.Context, *conf.Config, *slog.Logger) (D, error)) *cli.Command {
	return &cli.Command{
		Name:  name,
		Usage: usage, Category: daemonCategory,
		Description: "clew " + name + " --conf /etc/hadoop/conf\nclew --daemon start " + name,
		Flags:       []cli.Flag{logLevelFlag()},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			if cmd.Args().Present() {
				return fmt.Errorf("%s takes no argument, but got %q", name, cmd.Args().First())
			}
			startup.End()
			config, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			level, err := logLevel(cmd)
			if err != nil {
				return err
			}
			settings, err := daemonlog.Read(config, level)
			if err != nil {
				return err
			}
			logName := name
			logFile, serving := launcher.InBackground()
			if logFile != "" && settings.Dir == "" {
				settings.Dir, logName = filepath.Dir(logFile), strings.TrimSuffix(filepath.Base(logFile), ".log")
			}
			log, err := settings.Open(logName, cmd.Root().ErrWriter)
			if err != nil {
				return err
			}
			defer log.Close()
			running, err := start(ctx, config, log.Logger)
			if err == nil {
				serving()
				err = serve(ctx, running)
			}
			if err != nil && settings.Dir != "" {
				log.Error("stopped", "error", err) // stderr gets it in any case
			}
			return err
		},
	}
}

func serve(ctx context.Context, running daemon) error {
	select {
	case <-ctx.Done():
		return running.Close()
	case <-running.Done():
		failure := running.Err()
		if err := running.Close(); failure == nil {
			return err
		}
		return failure
	}
}

// setGCPercent gives way to the operator's GOGC.
func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

func logLevelFlag() cli.Flag {
	return &cli.StringFlag{Name: "loglevel", Value: "info", Usage: "log at `LEVEL`: debug, info, warn or error"}
}

func logLevel(cmd *cli.Command) (slog.Level, error) {
	var level slog.Level
	name := cmd.String("loglevel")
	if !cmd.IsSet("loglevel") {
		name = cmp.Or(cmd.Root().String("loglevel"), os.Getenv("HADOOP_LOGLEVEL"), name)
	}
	log4jNames := map[string]string{"ALL": "debug", "TRACE": "debug", "FATAL": "error"}
	if err := level.UnmarshalText([]byte(cmp.Or(log4jNames[strings.ToUpper(name)], name))); err != nil {
		return 0, fmt.Errorf("--loglevel is %q; want debug, info, warn or error", name)
	}
	return level, nil
}
