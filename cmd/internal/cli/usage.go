package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/usage"
)

func usageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Show the storage that subscriptions and PullPoints have taken",
		Long: `Show the byte-seconds that each subscription and PullPoint has held in a period, those
that have ended included. The period is this month, unless --from or --to says
otherwise. Each takes a month, a day or a whole hour, in UTC.`,
		Example: `  belfry usage
  belfry usage --from 2027-01 --to 2027-02 --by-owner --csv`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	from, to := flags.String("from", "", "`time` at which the period begins"), flags.String("to", "", "`time` at which it ends, and which is not part of it")
	byOwner, asCSV := flags.Bool("by-owner", false, "one line for each owner"), flags.Bool("csv", false, "print CSV")
	operate(cmd, func(o *operator, _ []string) error {
		query := url.Values{"from": {*from}, "to": {*to}}
		if *byOwner {
			query.Set("by", "owner")
		}
		var report usage.Report
		if err := o.call(http.MethodGet, "/usage", query, nil, &report); err != nil {
			return err
		}
		return errors.Join(o.show(report, func() error {
			if *asCSV {
				return report.WriteCSV(cmd.OutOrStdout())
			}
			return printUsage(cmd.OutOrStdout(), report)
		}), report.Whole())
	})
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	return cmd
}

func printUsage(w io.Writer, r usage.Report) error {
	fmt.Fprintf(w, "From %s up to %s.\n", r.From.Format(time.RFC3339), r.To.Format(time.RFC3339))
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "OWNER\tKIND\tID\tNAME\tBYTE-SECONDS")
	for _, l := range r.Mailboxes {
		name := ""
		if l.Name != "" {
			name = strconv.Quote(l.Name)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.0f\n", l.Owner, l.Kind, l.ID, name, l.ByteSeconds)
	}
	for _, l := range r.Owners {
		fmt.Fprintf(table, "%s\tall\t\t\t%.0f\n", l.Owner, l.ByteSeconds)
	}
	return table.Flush()
}
