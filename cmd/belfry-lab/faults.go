package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/cmd/internal/rig/faults"
)

func faultsCommand() (cmd *cobra.Command) {
	var runs, takeovers, moves int
	var seed uint64
	cmd = command("faults", "Strike 3 clusters of 3 with seeded faults under load, and check every promise", faults.Program,
		func(ctx context.Context, l lab) (any, error) {
			if l.quick {
				runs = min(runs, 1)
			}
			if !cmd.Flags().Changed("takeovers") {
				takeovers = (runs + 19) / 20
			}
			if !cmd.Flags().Changed("moves") {
				moves = runs / 50
			}
			if min(runs, takeovers, moves) < 0 || runs+takeovers+moves == 0 {
				return nil, errors.New("--runs, --takeovers and --moves must come to at least 1")
			}
			suite := faults.Suite{Binary: l.binary, Clusters: faults.ThreeOfThree(), Messages: 5000, GoOn: 4, Logf: progress}
			return suite.Run(ctx, slices.Concat(faults.Plan(seed, runs), faults.PlanTakeovers(seed, takeovers), faults.PlanMoves(seed, moves)))
		})
	cmd.Flags().IntVar(&runs, "runs", 200, "how many runs, each of 5,000 messages or more")
	cmd.Flags().IntVar(&takeovers, "takeovers", 0, "how many more in which outside backups take over (default: one in 20)")
	cmd.Flags().IntVar(&moves, "moves", 0, "how many more in which a node is killed at each step of an agent's move (default: one in 50)")
	cmd.Flags().Uint64Var(&seed, "seed", 1, "that of the first run; the others count up from it")
	return cmd
}
