package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/cmd/internal/rig/faults"
)

func faultsCommand() (cmd *cobra.Command) {
	var runs, takeovers int
	var seed uint64
	cmd = command("faults", "Strike 3 clusters of 3 with seeded faults under load, and check every promise", faults.Program,
		func(ctx context.Context, l lab) (any, error) {
			if l.quick {
				runs = min(runs, 1)
			}
			if !cmd.Flags().Changed("takeovers") {
				takeovers = (runs + 19) / 20
			}
			if min(runs, takeovers) < 0 || runs+takeovers == 0 {
				return nil, errors.New("--runs and --takeovers must come to at least 1")
			}
			suite := faults.Suite{Binary: l.binary, Clusters: faults.ThreeOfThree(), Messages: 5000, GoOn: 4, Logf: progress}
			return suite.Run(ctx, append(faults.Plan(seed, runs), faults.PlanTakeovers(seed, takeovers)...))
		})
	cmd.Flags().IntVar(&runs, "runs", 200, "how many runs, each of 5,000 messages or more")
	cmd.Flags().IntVar(&takeovers, "takeovers", 0, "how many more in which outside backups take over (default: one in 20)")
	cmd.Flags().Uint64Var(&seed, "seed", 1, "that of the first run; the others count up from it")
	return cmd
}
