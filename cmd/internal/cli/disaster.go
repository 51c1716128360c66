package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/salvage"
	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cluster/manager"
)

func clusterCommand() *cobra.Command {
	return family("cluster", "Go on after the loss of a whole cluster", loseCommand(), salvageCommand())
}

func managerCommand() *cobra.Command {
	return family("manager", "Go on after the loss of most managers", recoverCommand())
}

func loseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lose CLUSTER",
		Short: "Declare a cluster lost, and promote its outside backups",
		Long: `Declare a cluster lost. Its nodes are locked out for good, and each of its shards goes
on in another cluster, from its outside backup, with the same addresses.

What the backups lacked is missing from then on, until it is salvaged. A cluster that is
only cut off goes on serving its own clients, so stop it first if you can.`,
		Args: oneArgument("a cluster", "belfry cluster lose east"),
	}
	force := cmd.Flags().Bool("force", false, "give up the shards that have no backup, with all that they hold")
	return operate(cmd, func(o *operator, args []string) error {
		err := succeed(o, fmt.Sprintf("/clusters/%s/lose?force=%t", url.PathEscape(args[0]), *force))
		if err == nil && !o.json {
			err = o.say(`If its data folders turn up, "belfry cluster salvage" brings back what the backups lacked.`)
		}
		return err
	}).cmd
}

func recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Have the manager go on from a minority of its replicas",
		Long: `Have the manager go on from the furthest of its replicas that answer, with the latest state
that any node knows. Do so only if the others are gone for good: whatever they go on
to decide is undone. Then remove their nodes, or declare their cluster lost.`,
		Args: cobra.NoArgs,
	}
	return operate(cmd, func(o *operator, _ []string) error { return succeed(o, "/manager/recover") }).cmd
}

func succeed(o *operator, path string) error {
	var succession topology.Succession
	if err := o.call(http.MethodPost, path, nil, nil, &succession); err != nil {
		return err
	}
	return o.show(succession, func() error { printSuccession(o.cmd.OutOrStdout(), succession); return nil })
}

func printSuccession(w io.Writer, succession topology.Succession) {
	for _, s := range succession.Shards {
		switch s.Outcome {
		case "promoted":
			fmt.Fprintf(w, "The %s %s goes on from its replica on %s, in %s.\n", s.Kind, s.Name, s.Node, s.Cluster)
		case "kept":
			fmt.Fprintf(w, "The %s %s has kept its majority, and lives in %s.\n", s.Kind, s.Name, s.Cluster)
		default:
			fmt.Fprintf(w, "The %s %s has been %s.\n", s.Kind, s.Name, s.Outcome)
		}
	}
	if len(succession.Shards) == 0 {
		fmt.Fprintln(w, "It has no nodes and no shards left: it has been declared lost before.")
	}
}

func salvageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "salvage FOLDER...",
		Short: "Hand what a lost cluster's nodes still hold to the successors",
		Long: `Read the data folders of nodes whose cluster was declared lost, and give the overlay at --url
the messages, subscriptions and PullPoints that the promoted backups lack. The nodes must be
stopped. Nothing is deleted from the folders.

Name all folders at once if you can, or else run it for each. Within a day, nothing is salvaged twice.`,
		Args: func(cmd *cobra.Command, args []string) error {
			return oneArgument("a node's data folder", "belfry cluster salvage /var/lib/belfry")(cmd, args[:min(len(args), 1)])
		},
	}
	root := addRoot(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		url, err := root()
		if err != nil {
			return err
		}
		table, shards, stranded := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0), 0, int64(0)
		fmt.Fprintln(table, "SHARD\tRESOURCES RESTORED\tMESSAGES SALVAGED\tKNOWN ALREADY\tUNWANTED\tSTRANDED")
		err = salvage.Folders(cmd.Context(), args, url, func(g *manager.Group, t *salvage.Tally) {
			shards, stranded = shards+1, stranded+t.Stranded
			fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\n", g.Describe(), t.Resources, t.Salvaged, t.Known, t.Unwanted, t.Stranded)
		})
		switch {
		case err != nil:
			return err
		case shards == 0:
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "Every shard there has kept its majority, so there is nothing to salvage.")
			return err
		case stranded > 0:
			err = fmt.Errorf("some messages stay in the folder, since the homes that they were for have been given up: %d", stranded)
		}
		return errors.Join(table.Flush(), err)
	}
	return cmd
}
