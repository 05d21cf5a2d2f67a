// Package cli holds clew's commands: flags in, text or JSON out.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/clew-project/clew/internal/cli/output"
	"github.com/clew-project/clew/internal/cli/yarncmd"
	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/version"
)

func commands() []*cli.Command {
	return slices.Concat(
		[]*cli.Command{runCommand(), explainCommand(), eventsCommand(), diagnoseCommand(), logsCommand(), reservationCommand()},
		yarncmd.Commands(loadConfig), javaCommands(), timelineCommands(), sharedCacheCommands(), federationCommands(), serviceCommands(), completionCommands(),
		[]*cli.Command{fs2csCommand(), simulateCommand(), upCommand(), resourceManagerCommand(), nodeManagerCommand(), proxyServerCommand(), storeCommand(), configCommand(), versionCommand(), masterCommand()},
	)
}

// commandsFor spares the two processes of every `clew run` the setting up of all other commands.
func commandsFor(args []string) []*cli.Command {
	if i := subcommandIndex(rootOf(nil), args); i < len(args) {
		for _, command := range []*cli.Command{runCommand(), masterCommand()} {
			if command.Name == args[i] {
				return []*cli.Command{command}
			}
		}
	}
	return commands()
}

// Main runs the command line and returns the exit code. The first SIGINT, SIGTERM or SIGHUP cancels the
// command's context so that it can clean up; a second ends the process.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // and not on return: that waits for two other threads, in a process that is about to end

	root := rootOf(commandsFor(args))
	if calledYarn(args) {
		standInForYarn(root)
	}
	err := root.Run(ctx, normalize(root, args))
	if err == nil {
		return 0
	}
	if err.Error() != "" {
		fmt.Fprintln(os.Stderr, "clew:", err)
	}
	if coder, ok := errors.AsType[cli.ExitCoder](err); ok {
		return coder.ExitCode()
	}
	return 1
}

// Root returns the tree of commands.
func Root() *cli.Command { return rootOf(commands()) }

func rootOf(commands []*cli.Command) *cli.Command {
	root := &cli.Command{
		Name:    "clew",
		Usage:   "a cluster resource manager that replaces Apache Hadoop YARN",
		Version: version.Clew(),
		Flags: append([]cli.Flag{&cli.StringFlag{
			Name: "conf", Aliases: []string{"config"}, TakesFile: true,
			Usage: "read the configuration in `DIR` (default: $YARN_CONF_DIR, else $HADOOP_CONF_DIR)",
		}}, shellOptions()...),
		Description:    "clew run -- echo hello\nclew application -list\nclew explain application_1700000000000_0001\n\nEach command has its own --help.",
		Before:         applyShellOptions,
		Commands:       commands,
		Suggest:        true,
		Action:         noCommand,
		StopOnNthArg:   new(1), // so that an unknown command is reported, and not its flags
		ExitErrHandler: func(context.Context, *cli.Command, error) {},
	}
	reportUsageBriefly(root)
	return root
}

func noCommand(ctx context.Context, cmd *cli.Command) error {
	if name := cmd.Args().First(); strings.Contains(name, ".") && !strings.Contains(name, "/") {
		return runJava(cmd, name, cmd.Args().Tail()...) // as in `yarn org.example.Main`
	} else if cmd.Args().Present() {
		return noSubcommand(ctx, cmd)
	}
	return cli.ShowRootCommandHelp(cmd)
}

func noSubcommand(_ context.Context, cmd *cli.Command) error {
	name := cmd.Args().First()
	if name == "" {
		return cli.ShowSubcommandHelp(cmd)
	}
	hint := ""
	if nearest := cli.SuggestCommand(cmd.VisibleCommands(), name); nearest != "" {
		hint = "; the nearest is " + nearest
	}
	return fmt.Errorf("there is no command %q%s; `%s --help` lists them", name, hint, cmd.FullName())
}

// reportUsageBriefly keeps the help text, which goes to stdout, out of the report of a bad flag.
func reportUsageBriefly(cmd *cli.Command) {
	if cmd.OnUsageError == nil {
		cmd.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error {
			return output.Misuse(cmd, err, "--")
		}
	}
	if cmd.Action == nil {
		cmd.Action = noSubcommand
	}
	for _, sub := range cmd.Commands {
		reportUsageBriefly(sub)
	}
}

// confDir returns the configuration directory that the user chose, or "" if there is none.
func confDir(cmd *cli.Command) string {
	return cmp.Or(cmd.String("conf"), os.Getenv("YARN_CONF_DIR"), os.Getenv("HADOOP_CONF_DIR"))
}

func loadConfig(cmd *cli.Command) (*conf.Config, error) {
	config, err := conf.Load(confDir(cmd))
	if err != nil {
		return nil, err
	}
	return yarncmd.ApplyGenericFlags(cmd, config)
}
