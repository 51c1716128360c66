package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/resource"
)

const policiesPath = "/topic-policies"

func policyCommand() *cobra.Command {
	apply := &cobra.Command{
		Use: "apply FILE", Short: "Replace the policies of the whole overlay", Args: oneArgument("a file", "belfry policy apply policies.yaml"),
		Long: `Replace the policies of the whole overlay. A file with an error changes nothing.

  policies:
    - topics: "orders//."
      archive: {age: 30d, size: 10GiB}
      properties: {total: number(total)}
    - topics: "positions/*"
      delivery: latest`,
	}
	operate(apply, func(o *operator, args []string) error {
		var stored resource.Policies
		doc, err := readInput(args[0], apply.InOrStdin())
		if err != nil {
			return err
		} else if err := o.call(http.MethodPut, policiesPath, nil, doc, &stored); err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		return o.done(stored, "Stored the policies.")
	})
	apply.ValidArgsFunction = nil // which offers files
	show := operate(&cobra.Command{Use: "show", Short: "Print the policies in force", Args: cobra.NoArgs}, func(o *operator, _ []string) error {
		var stored resource.Policies
		if err := o.get(policiesPath, &stored); err != nil {
			return err
		}
		return o.show(stored, func() error {
			_, err := fmt.Fprintln(o.cmd.OutOrStdout(), printableLines(cmp.Or(strings.TrimSpace(stored.Document), "There are no policies.")))
			return err
		})
	})
	remove := operate(&cobra.Command{Use: "clear", Short: "Remove the policies", Args: cobra.NoArgs}, func(o *operator, _ []string) error {
		var stored resource.Policies
		if err := o.call(http.MethodDelete, policiesPath, nil, nil, &stored); err != nil {
			return err
		}
		return o.done(stored, "Removed the policies. What is archived stays until its age is over.")
	})
	return family("policy", "Say which topics are archived or best-effort, and which fields become properties", apply, show.cmd, remove.cmd)
}
