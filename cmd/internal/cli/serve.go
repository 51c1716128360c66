package cli

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/cluster/manager"
)

func serveCommand(env broker.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker",
		Long: `Run a broker until it gets SIGTERM or Ctrl-C. It needs no configuration.

To make a cluster, give each node --peer-listen and --token-file, and all but the
first --join. Or give all of them the same --join and --expect.

A flag marked "stored" stays in force after a restart, and can be changed
through /api/v1. The limits among them take "unlimited".

Every flag is also a variable, as in BELFRY_LOG_LEVEL, and a key in the file of
--config, as in "log-level: debug". A flag wins over a variable, and that over the
file. See "belfry config".`,
		Args: arguments(0, 0, "everything by a flag", "belfry serve --config belfry.yaml"),
	}
	load := addSetup(cmd, false)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := load()
		if err != nil {
			return err
		}
		for _, warning := range s.warnings {
			s.config.Log.Warn(warning)
		}
		if os.Getenv("GOMAXPROCS") == "" {
			// One thread is nearly always inside a sync, and keeps its processor there.
			runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
		}
		return s.explain(serve(cmd.Context(), s.config, env))
	}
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
