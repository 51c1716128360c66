package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/cmd/internal/rig/faults"
)

func faultsCommand() *cobra.Command {
	var runs int
	var seed uint64
	cmd := command("faults", "Strike 3 clusters of 3 with seeded faults under load, and check every promise", faults.Program,
		func(ctx context.Context, l lab) (any, error) {
			if l.quick {
				runs = min(runs, 3)
			}
			if runs < 1 {
				return nil, errors.New("--runs must be at least 1")
			}
			suite := faults.Suite{Binary: l.binary, Clusters: rig.Clusters(3, 3), Messages: 5000, GoOn: 4, Logf: progress}
			return suite.Run(ctx, faults.Plan(seed, runs))
		})
	cmd.Flags().IntVar(&runs, "runs", 200, "how many runs, each of 5,000 messages or more")
	cmd.Flags().Uint64Var(&seed, "seed", 1, "that of the first run; the others count up from it")
	return cmd
}
