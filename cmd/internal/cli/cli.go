// Package cli has the commands of the belfry program.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/sdk"
)

// Main runs the command that args name, and returns the program's exit status.
// A broker that it serves runs in env.
func Main(args []string, env broker.Env, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal kills

	// The live heap is tiny beside what passes through it, and would be collected
	// sixty times a second. The ballast is never touched, so it takes no memory itself.
	defer runtime.KeepAlive(make([]byte, 48<<20))

	root := &cobra.Command{
		Use:   "belfry",
		Short: "A durable WS-Notification broker",
		Example: `  belfry serve
  belfry sub greetings
  belfry pub greetings "Hello, world"`,
		Version: broker.Version(), SilenceUsage: true, SilenceErrors: true,
	}
	root.AddCommand(serveCommand(env), pubCommand(), subCommand(), traceCommand(), clusterCommand(), managerCommand(),
		priorityCommand(), usageCommand(), planCommand(), benchCommand(), demoCommand())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
	})
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(stderr, "belfry:", err)
		return 1
	}
	return 0
}

// addURL gives a command the flag --url, and returns what makes its client.
func addURL(cmd *cobra.Command) func(...sdk.Option) (*sdk.Client, error) {
	url := cmd.Flags().String("url", cmp.Or(os.Getenv("BELFRY_URL"), "http://127.0.0.1:8470"),
		"the broker's root or its NotificationBroker endpoint; also $BELFRY_URL")
	return func(options ...sdk.Option) (*sdk.Client, error) {
		log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		return sdk.New(*url, append(options, sdk.WithLogger(log))...)
	}
}

// addRoot is addURL for a command that calls the admin API.
func addRoot(cmd *cobra.Command) func() (string, error) {
	connect := addURL(cmd)
	return func() (string, error) {
		client, err := connect()
		if err != nil {
			return "", err
		}
		return strings.TrimSuffix(client.Endpoint(), "/wsn/NotificationBroker"), nil
	}
}
