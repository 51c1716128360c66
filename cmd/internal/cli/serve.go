package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/wsn/units"
)

func serveCommand(env broker.Env) *cobra.Command {
	config := broker.Config{Overlay: broker.DefaultOverlay(), Limits: broker.DefaultLimits(), Settings: map[string]string{}, Aggregates: map[string]string{}}
	var logLevel slog.Level
	var logFormat, tokenFile string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker",
		Long: `Run a broker until it gets SIGTERM or Ctrl-C. It needs no configuration.

To make a cluster, give each node --peer-listen and --token-file, and all but the
first --join. Or give all of them the same --join and --expect.

A flag marked "stored" stays in force after a restart, and can be changed
through /api/v1. The limits among them take "unlimited".`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Log, err = newLogger(cmd.ErrOrStderr(), logFormat, logLevel); err != nil {
				return err
			}
			for _, s := range broker.Settings() {
				if flag := cmd.Flags().Lookup(s.Name); flag.Changed {
					config.Settings[s.Name] = flag.Value.String()
				}
			}
			if os.Getenv("GOMAXPROCS") == "" {
				// One thread is nearly always inside a sync, and keeps its processor there.
				runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
			}
			if config.Overlay.Token, err = readToken(tokenFile); err != nil {
				return err
			}
			if token := config.Overlay.Token; token != "" && len(token) < 16 {
				config.Log.Warn("the join token is short enough to be guessed: use a long random one")
			}
			if !cmd.Flags().Changed("outbound-only") {
				config.Overlay.OutboundOnly = config.Overlay.PeerProxy != ""
			}
			if len(config.Overlay.Roles) == 0 {
				return errors.New("--roles is empty: give any of access, routing and manager")
			}
			return serve(cmd.Context(), config, env)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&config.Listen, "listen", "127.0.0.1:8470", "`HOST:PORT` for SOAP, the admin API and metrics")
	flags.StringVar(&config.DataDir, "data", "belfry-data", "`folder` that holds the broker's state")
	flags.TextVar(&logLevel, "log-level", slog.LevelInfo, "least `level` that is logged: debug, info, warn or error")
	flags.StringVar(&logFormat, "log-format", "text", "`format` of the log: text or json")
	addOverlay(flags, &config.Overlay, &tokenFile)
	for _, s := range broker.Settings() {
		if s.Default == "false" {
			flags.Bool(s.Name, false, s.Help+" (stored)")
		} else {
			flags.String(s.Name, s.Default, s.Help+" (stored)")
		}
	}
	flags.StringArrayVar(&config.TopicFiles, "topics", nil, "topic namespace `file`, or a folder of them, to load (stored)")
	flags.Func("aggregate", "`NAME=TOPICS`: one name for a union of topics (stored)", func(text string) error {
		match := aggregateFlag.FindStringSubmatch(text)
		if match == nil {
			return errors.New("write NAME=TOPICS, as in alarms='{urn:fire}alarm//.|{urn:gas}leak'")
		}
		config.Aggregates[match[1]] = match[2]
		return nil
	})
	flags.StringVar(&config.PriorityFile, "priorities", "", "`file` of priority rules to load (stored)")
	flags.StringVar(&config.AdvertiseURL, "advertise-url", "", "`URL` that begins every address handed out, behind a proxy or NAT")
	flags.StringArrayVar(&config.BrokerPaths, "broker-path", nil, "a further `path` for the NotificationBroker endpoint")
	flags.StringArrayVar(&config.PullPointPaths, "pullpoint-path", nil, "a further `path` for the CreatePullPoint endpoint")
	flags.BoolVar(&config.Strict, "strict", false, "refuse the departures from the standards that are otherwise tolerated")
	addAccess(flags, &config.Access)
	addLimits(flags, &config.Limits)
	return cmd
}

func serve(ctx context.Context, config broker.Config, env broker.Env) error {
	env.Damaged = func(err error) { startOver(config, err) }
	b, err := broker.StartContext(ctx, config, env)
	if ctx.Err() != nil && err != nil {
		return nil //nolint:nilerr // It was told to stop, and has.
	} else if err != nil {
		return err
	}
	about := []any{"url", b.URL(), "data", config.DataDir, "version", broker.Version()}
	if b.PeerAddress() != "" {
		about = append(about, "peer_address", b.PeerAddress())
	}
	for ready, slow := b.Ready(), time.After(3*time.Second); ; {
		select {
		case <-ready:
			config.Log.Info("ready", about...)
			ready, slow = nil, nil
		case <-slow:
			config.Log.Info("started, and not serving yet: /readyz says why", about...)
		case <-b.Removed():
			config.Log.Info("stopping: the node has been removed from the overlay")
			if ready != nil {
				return cmp.Or(b.Close(), error(manager.ErrRemoved))
			}
			return b.Close()
		case <-ctx.Done():
			config.Log.Info("stopping")
			return b.Close()
		}
	}
}

// startOver replaces the process, whose store cannot even be closed, with one that
// the other nodes will refill.
func startOver(config broker.Config, damage error) {
	config.Log.Error("stopping", "cause", damage)
	if program, err := os.Executable(); err == nil && config.Overlay.PeerListen != "" {
		_ = syscall.Exec(program, os.Args, os.Environ()) // or that is left to a supervisor
	}
	os.Exit(1)
}

// aggregateFlag splits at the first "=" that is not part of a namespace.
var aggregateFlag = regexp.MustCompile(`(?s)^((?:\{[^}]*\}|[^={])+)=(.*)$`)

func addLimits(flags *pflag.FlagSet, l *broker.Limits) {
	flags.Var((*units.Bytes)(&l.RequestBytes), "max-request", "largest request")
	flags.IntVar(&l.Messages, "max-messages", l.Messages, "most messages in a request")
	flags.IntVar(&l.Depth, "max-depth", l.Depth, "deepest nesting of XML")
	flags.IntVar(&l.Attributes, "max-attributes", l.Attributes, "most attributes of an element")
	flags.IntVar(&l.Namespaces, "max-namespaces", l.Namespaces, "most namespace declarations in scope")
	flags.IntVar(&l.ExpressionBytes, "max-expression", l.ExpressionBytes, "most bytes in an expression")
	flags.Var((*units.Bytes)(&l.BytesInFlight), "max-bytes-in-flight", "memory for requests, and as much for replies")
	flags.IntVar(&l.Connections, "max-connections", l.Connections, "most connections from clients")
	flags.Var((*units.Bytes)(&l.FreeDiskBytes), "min-free-disk", "free disk below which publishers get 503")
	flags.DurationVar(&l.HeaderTimeout, "header-timeout", l.HeaderTimeout, "time for a request's headers to arrive")
	flags.DurationVar(&l.BodyTimeout, "body-timeout", l.BodyTimeout, "time for a whole request to arrive, and for a reply to leave")
	flags.DurationVar(&l.PushTimeout, "push-timeout", l.PushTimeout, "time for a consumer to answer")
	flags.DurationVar(&l.RetryMax, "retry-max", l.RetryMax, "longest pause between tries of a consumer")
}

func newLogger(w io.Writer, format string, level slog.Level) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: level}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("--log-format is %q, and neither text nor json", format)
}
