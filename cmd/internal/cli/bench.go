package cli

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/cmd/internal/bench"
	"github.com/belfry-mq/belfry/sdk"
)

func benchCommand() *cobra.Command {
	var config bench.Config
	var asJSON bool
	broker := &bench.SOAP{Topic: bench.NewTopic()}
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure any WS-Notification broker, end to end",
		Long: `Publish to a broker and receive from it as a push consumer, checking each message.
The exit status is 1 if a message was lost or damaged, or none arrived.`,
		Example: `  belfry bench
  belfry bench --rate 2000 --duration 10s --json
  belfry bench --url http://127.0.0.1:9000/wsn/NotificationBroker`,
		Args: cobra.NoArgs,
	}
	connect, flags := addURL(cmd), cmd.Flags()
	flags.SortFlags = false
	durationFlag(flags, &config.Duration, "duration", 30*time.Second, "how long to count")
	durationFlag(flags, &config.Warmup, "warmup", 2*time.Second, "how long to publish before counting")
	durationFlag(flags, &config.Drain, "drain", 30*time.Second, "how long nothing may arrive, at the end, before the rest is lost")
	flags.IntVar(&config.Connections, "connections", 32, "publishers, each with one request under way")
	flags.IntVar(&config.Size, "size", 1024, "bytes in a payload")
	flags.IntVar(&config.Batch, "batch", 1, "messages in a request")
	flags.Float64Var(&config.Rate, "rate", 0, "messages a second; 0 is as fast as the broker answers")
	flags.IntVar(&config.Consumers, "consumers", 1, "subscriptions, which each get every message")
	flags.BoolVar(&broker.SOAP12, "soap12", false, "speak SOAP 1.2, and not 1.1")
	flags.StringVar(&broker.Listen, "listen", "127.0.0.1:0", "`HOST:PORT` of the consumer")
	flags.StringVar(&broker.ConsumerURL, "consumer-url", "", "`URL` at which the broker reaches the consumer, if not at --listen")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var options []sdk.Option
		if broker.SOAP12 {
			options = append(options, sdk.WithSOAP12())
		}
		if broker.Subscribing, err = connect(options...); err != nil {
			return err
		}
		s := rest.TransportOf(cmd.Context()).(*signer) // as connect has seen to
		broker.Publishing = bench.Endpoint{URL: broker.Subscribing.Endpoint(), Authorization: s.authorization(), TLS: s.TLSClientConfig}
		config.Broker, config.Progress = broker, cmd.ErrOrStderr()
		report, err := bench.Run(cmd.Context(), config)
		if err != nil {
			return err
		}
		if asJSON {
			err = json.NewEncoder(cmd.OutOrStdout()).Encode(report)
		} else {
			_, err = fmt.Fprint(cmd.OutOrStdout(), report)
		}
		if err != nil {
			return err
		}
		return report.Err()
	}
	return cmd
}
