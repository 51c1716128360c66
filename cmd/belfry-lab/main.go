// Belfry-lab runs experiments against the real binary, which it builds itself.
// The last line that each prints is JSON. Run it in its own folder:
//
//	go run . NAME [--quick]
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/cmd/internal/collector"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
)

// belfry is the program that most experiments run.
const belfry = "./cmd/belfry"

// lab is what an experiment is given.
type lab struct {
	binary string
	quick  bool
}

// experiment returns its result, and an error too if that breaks a promise.
type experiment func(context.Context, lab) (result any, err error)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	collector.Pace()
	root := &cobra.Command{Use: "belfry-lab", Short: "Experiments against the real binary", SilenceUsage: true}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(failoverCommand(), headsCommand(), catchupCommand(), paperCommand(), faultsCommand(),
		pdeCommand(), edorCommand(), planCommand(), peersCommand(), scaleCommand(), servicesCommand(), instanceCommand(), bpelCommand(), protocolsCommand(), placementCommand(),
		matchingCommand(), bigfileCommand(), camerasCommand())
	err := root.ExecuteContext(ctx)
	if stop(); err != nil {
		os.Exit(1)
	}
}

// command builds program for the experiment, unless it is empty.
func command(name, about, program string, run experiment) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: about, Args: cobra.NoArgs}
	quick := cmd.Flags().Bool("quick", false, "run at a smaller size")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := os.MkdirTemp("", "belfry-lab-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		l := lab{filepath.Join(dir, "belfry"), *quick}
		if program != "" {
			if err := rig.Build(cmd.Context(), program, l.binary); err != nil {
				return err
			}
		}
		result, err := run(cmd.Context(), l)
		if result != nil {
			err = errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(result))
		}
		return err
	}
	return cmd
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
