// Package cli has the commands of the belfry program.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/cmd/internal/collector"
)

// Main runs the command that args name, and returns the program's exit status.
// A broker that it serves runs in env.
func Main(args []string, env broker.Env, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal kills

	collector.Pace()

	root := rootCommand(env)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		exit = exitError{exitUsage, err}
	}
	if exit.error != nil {
		fmt.Fprintln(stderr, "belfry:", printableLines(exit.Error()))
	}
	return exit.code
}

func rootCommand(env broker.Env) *cobra.Command {
	root := &cobra.Command{
		Use:   "belfry",
		Short: "A durable WS-Notification broker",
		Long: `A durable WS-Notification broker.

The exit status is 0 for success, 2 for a wrong command line, 3 if something was not found,
4 if the broker has refused the account, 5 if it cannot be reached, and 1 for other failures.`,
		Example: `  belfry serve
  belfry sub greetings
  belfry pub greetings "Hello, world"`,
		Version: broker.Version(), SilenceUsage: true, SilenceErrors: true, PersistentPreRunE: signIn,
	}
	root.AddCommand(serveCommand(env), pubCommand(), subCommand(), traceCommand(), clusterCommand(), managerCommand(),
		priorityCommand(), usageCommand(), planCommand(), benchCommand(), demoCommand(), versionCommand())
	root.AddCommand(subscriptionCommand(), pullPointCommand(), deadLetterCommand(), registrationCommand(),
		settingCommand(), topicCommand(), aggregateCommand(), nodeCommand(), shardCommand(), linkCommand(), tableCommand())
	root.AddCommand(sourceCommand(), archiveCommand(), policyCommand(), serviceCommand(), processCommand(), accountCommand(), configCommand(), statusCommand(), backupCommand(), restoreCommand())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if words := cmd.Flags().Args(); cmd.HasSubCommands() && len(words) > 0 { // the flag is that of the command which was meant
			return noOtherCommand(cmd, words)
		}
		return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
	})
	groupCommands(root)
	classifyErrors(root)
	return root
}
