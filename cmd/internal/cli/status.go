package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/status"
)

// The exit statuses of a broker that has answered, and is not well.
const (
	exitWarnings = 6
	exitErrors   = 7
)

// screenful is how many problems fit on one.
const screenful = 7

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say what is wrong, and what to do",
		Long: `Say what is wrong in the whole overlay, the worst first, and what to do about it.

The exit status is 0 if all is well, 6 if there are only warnings, and 7 if there are errors.
Any other means that the broker has not said, as 5 does that it cannot be reached.`,
		Example: `  belfry status
  belfry status --json | jq -r '.problems[].what'`,
		Args: cobra.NoArgs,
	}
	all := cmd.Flags().Bool("all", false, "print more problems than fit on a screen")
	return operate(cmd, func(o *operator, _ []string) error {
		var s status.Status
		if err := o.get("/status", &s); err != nil {
			return err
		}
		return cmp.Or(o.show(s, func() error {
			printStatus(cmd.OutOrStdout(), s, *all)
			return nil
		}), verdictOn(s))
	}).cmd
}

func verdictOn(s status.Status) error {
	switch {
	case len(s.Problems) == 0:
		return nil
	case s.Problems[0].Severity == status.Warning:
		return exitError{code: exitWarnings}
	}
	return exitError{code: exitErrors}
}

func printStatus(w io.Writer, s status.Status, all bool) {
	c := s.Counts
	fmt.Fprintf(w, "%s: %d of %s up, in %s.\n", headline(s), c.NodesAlive, soMany(c.Nodes, "node"), soMany(c.Clusters, "cluster"))
	fmt.Fprintf(w, "%s, %s, %s; %s waiting, %s.\n", soMany(c.Subscriptions, "subscription"), soMany(c.PullPoints, "PullPoint"),
		soMany(c.Registrations, "registration"), soMany(c.Backlog, "message"), soMany(c.DeadLetters, "dead letter"))
	shown := s.Problems
	if !all {
		shown = oneScreen(s.Problems)
	}
	if len(shown) > 0 {
		fmt.Fprintln(w)
	}
	for i, p := range shown {
		fmt.Fprintf(w, "%-8s %s\n", strings.ToUpper(printable(p.Severity)), printable(p.What))
		if i+1 == len(shown) || shown[i+1].Advice != p.Advice {
			fmt.Fprintf(w, "%8s %s\n", "->", printable(p.Advice))
		}
	}
	if hidden := len(s.Problems) - len(shown); hidden > 0 {
		fmt.Fprintf(w, "\n%d more: add --all.\n", hidden)
	}
}

// oneScreen gives each kind of problem a line before it gives any a second.
func oneScreen(problems []status.Problem) (shown []status.Problem) {
	first := func(i int) bool { return i == 0 || problems[i].Kind != problems[i-1].Kind }
	spare := screenful
	for i := range problems {
		if first(i) {
			spare--
		}
	}
	for i, p := range problems {
		if !first(i) {
			spare--
		}
		if len(shown) < screenful && (first(i) || spare >= 0) {
			shown = append(shown, p)
		}
	}
	return shown
}

func headline(s status.Status) string {
	switch {
	case len(s.Problems) == 0:
		return "All is well"
	case s.Problems[0].Severity == status.Warning:
		return "Working, with warnings"
	}
	return "Not well"
}

func soMany[N int | int64](count N, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
