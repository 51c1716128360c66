package cli

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/resource"
)

func registrationCommand() *cobra.Command {
	cmd := family("registration", "List and end the registrations of publishers",
		listRegistrationsCommand(), showRegistrationCommand(), registrationNoun.deleteCommand("End registrations"))
	cmd.Aliases = []string{"registrations"}
	return cmd
}

func listRegistrationsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the registrations", Args: cobra.NoArgs}
	query := registrationNoun.filters(cmd)
	view := listView[resource.Registration]{"There are no registrations.", "ID,OWNER,PUBLISHER,TOPICS,DEMAND,UPSTREAM", func(r resource.Registration) []any {
		return []any{r.ID, r.Owner, shortened(r.Publisher), shortened(textOf(r.Topics)), r.Demand, shortened(upstreamsOf(r))}
	}}
	return operate(cmd, func(o *operator, _ []string) error { return view.list(o, registrationNoun.path, query()) }).cmd
}

func showRegistrationCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show all about a registration", Args: registrationNoun.one("show")}
	return operate(cmd, func(o *operator, args []string) error {
		var r resource.Registration
		if err := registrationNoun.call(o, http.MethodGet, args[0], "", nil, &r); err != nil {
			return err
		}
		return o.details(r, [][]any{
			{"ID", r.ID}, {"Owner", r.Owner}, {"Address", r.Address}, {"Created", r.CreatedAt}, {"Ends", r.EndsAt},
			{"Publisher", r.Publisher}, {"Topics", r.Topics}, {"On demand", r.Demand}, {"Upstream", upstreamsOf(r)},
		})
	}).completing(idsAndNames(registrationNoun.path))
}

func upstreamsOf(r resource.Registration) string {
	var states []string
	for _, u := range r.Upstreams {
		states = append(states, strings.TrimSuffix(u.State+": "+u.LastError, ": "))
	}
	return textOf(states)
}
