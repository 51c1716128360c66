package cli

import (
	"cmp"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/sdk"
)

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

// signIn runs before every command.
func signIn(*cobra.Command, []string) error { return nil }

func addAccess(*pflag.FlagSet, *broker.Access) {}

func accountCommands() []*cobra.Command { return nil }
