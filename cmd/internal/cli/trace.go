package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/topology"
)

func traceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace TOPIC",
		Short: "Show the way that a message on a topic would take",
		Long: `Send a probe where a message published at --url would go, and show each hop: the round
trip from the node before, and the time that its shard takes to commit. No consumer
sees the probe. The exit status is 1 if it has not got everywhere.`,
		Example: `  belfry trace '{urn:shop}orders/created'`,
		Args:    oneArgument("a topic", "belfry trace greetings"),
	}
	return operate(cmd, func(o *operator, args []string) error {
		var visit topology.Visit
		if err := o.call(http.MethodGet, "/trace", url.Values{"topic": args}, nil, &visit); err != nil {
			return err
		}
		return errors.Join(o.show(visit, func() error {
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "HOP\tNODE\tCLUSTER\tROUND TRIP\tCOMMIT\tWAITING\tSUBSCRIPTIONS")
			printVisit(table, visit, "")
			return table.Flush()
		}), failures(visit))
	}).cmd
}

// oneArgument says what is missing, where cobra would only count.
func oneArgument(what, example string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return fmt.Errorf("name %s, as in: %s", what, example)
		}
		return nil
	}
}

func printVisit(w io.Writer, v topology.Visit, indent string) {
	if v.Error != "" {
		fmt.Fprintf(w, "%s%s %s\t-\t%s\tno answer\t\t%d\t\n", indent, v.Kind, v.Shard, v.Cluster, v.Waiting)
		return
	}
	for i, hop := range v.Hops {
		what, stored := "relay", "\t\t"
		if i == len(v.Hops)-1 {
			what, stored = v.Kind+" "+v.Shard, fmt.Sprintf("%.1f ms\t%d\t", v.CommitMs, v.Waiting)
		}
		if strings.HasPrefix(what, "home") {
			stored += fmt.Sprint(v.Subscriptions)
		}
		fmt.Fprintf(w, "%s%s\t%s\t%s\t%.1f ms\t%s\n", indent, what, hop.Node, hop.Cluster, hop.RoundTripMs, stored)
		indent += "  "
	}
	for _, next := range v.Next {
		printVisit(w, next, indent)
	}
}

func failures(v topology.Visit) (err error) {
	if v.Error != "" {
		return errors.New(v.Error)
	}
	for _, next := range v.Next {
		err = errors.Join(err, failures(next))
	}
	return err
}
