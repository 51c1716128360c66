package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/priority"
	"github.com/belfry-mq/belfry/pde"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/wsn/units"
)

func priorityCommand() *cobra.Command {
	return family("priority", "Set and try the rules that say which messages are urgent",
		checkRulesCommand(), applyRulesCommand(), showRulesCommand(), clearRulesCommand(), explainCommand())
}

func readRules(name string, stdin io.Reader) (*pde.Rules, error) {
	document, err := readInput(name, stdin)
	if err != nil {
		return nil, err
	}
	rules, err := pde.Parse(document)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return rules, nil
}

func checkRulesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check FILE",
		Short: "Check a file of rules, without a broker",
		Args:  oneArgument("a file of rules", "belfry priority check rules.yaml"),
		RunE: func(cmd *cobra.Command, args []string) error {
			rules, err := readRules(args[0], cmd.InOrStdin())
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The file is valid. Rules: %d, groups: %d, fields: %d, signatures: %d, summary: %s\n",
				rules.Count, rules.Groups(), len(rules.Fields()), rules.Signatures, roundedSize(rules.SummaryBytes()))
			lifetime := func(lane sched.Lane) time.Duration { return rules.Classes.Of(lane).Lifetime }
			classes := priority.Describe(&rules.Classes, lifetime)
			return printClasses(cmd.OutOrStdout(), classes, rules.Warnings, func(i int) bool { return rules.Classes.List[i].Lifetime == 0 })
		},
	}
}

func applyRulesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Replace the rules of the whole overlay",
		Long:  "Store FILE as the next version of the rules. A file with an error changes nothing.",
		Args:  oneArgument("a file of rules", "belfry priority apply rules.yaml"),
	}
	return operate(cmd, func(o *operator, args []string) error {
		document, err := readInput(args[0], cmd.InOrStdin())
		if err != nil {
			return err
		}
		var stored priority.Rules
		if err := o.call(http.MethodPut, "/priorities", nil, document, &stored); err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		return o.show(stored, func() error {
			return cmp.Or(o.say("Stored as version %d. Signatures: %d, summary: %s", stored.Version, stored.Signatures, roundedSize(stored.SummaryBytes)),
				printClasses(cmd.OutOrStdout(), stored.Classes, stored.Warnings, nil))
		})
	}).takingFiles()
}

func showRulesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show",
		Short:   "Print the rules, as a file that can be applied again",
		Example: "  belfry priority show --version 3 | belfry priority apply -",
		Args:    cobra.NoArgs,
	}
	query := filters(cmd, map[string]string{"version": "print the version with this `number` (default: the latest)"})
	return operate(cmd, func(o *operator, _ []string) error {
		var stored priority.Rules
		if err := o.call(http.MethodGet, "/priorities", query(), nil, &stored); err != nil {
			return err
		}
		return o.show(stored, func() error {
			_, err := fmt.Fprint(cmd.OutOrStdout(), cmp.Or(stored.Document, "# There are no rules.\nrules: []\n"))
			return err
		})
	}).cmd
}

func clearRulesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "clear", Short: "Remove the rules, and go back to the default classes", Args: cobra.NoArgs}
	return operate(cmd, func(o *operator, _ []string) error {
		var stored priority.Rules
		if err := o.call(http.MethodDelete, "/priorities", nil, nil, &stored); err != nil {
			return err
		}
		return o.done(stored, "There are no rules as of version %d.", stored.Version)
	}).cmd
}

// printClasses is told which lifetimes follow a setting whose value is not known, if any do.
func printClasses(w io.Writer, classes []priority.Class, warnings []string, followsSetting func(index int) bool) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CLASS\tWEIGHT\tDEADLINE\tLIFETIME\tUSED BY")
	for i, c := range classes {
		lifetime, use := durationOr(c.LifetimeSeconds, "unlimited"), "nothing"
		if followsSetting != nil && followsSetting(i) {
			lifetime = "as set"
		}
		if c.Default {
			use = "default"
		} else if c.Used {
			use = "rules"
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", c.Name, c.Weight, durationOr(c.DeadlineSeconds, "none"), lifetime, use)
	}
	err := table.Flush()
	for _, warning := range warnings {
		_, failed := fmt.Fprintln(w, "warning:", warning)
		err = errors.Join(err, failed)
	}
	return err
}

func durationOr(seconds float64, none string) string {
	const day = 24 * time.Hour
	switch d := time.Duration(seconds * float64(time.Second)).Round(time.Microsecond); {
	case d == 0:
		return none
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	default:
		return d.String()
	}
}

func roundedSize(bytes int) string { return units.Bytes((bytes + 1023) &^ 1023).String() }
