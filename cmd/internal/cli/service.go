package cli

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/wsn/services"
)

func serviceCommand() *cobra.Command {
	cmd := family("service", "Advertise, find and look after web services",
		advertiseCommand(), withdrawCommand(), findCommand(), listServicesCommand(), showServiceCommand(), setTermsCommand(), deleteServiceCommand())
	cmd.Aliases, cmd.Long = []string{"services"}, cmd.Short+".\n\nClients call a service at /services/NAME of any node."
	return cmd
}

var (
	serviceNames = wordsOf(func(s services.Service) []string { return []string{s.Name} }, "/services")
	instanceIDs  = wordsOf(func(i services.Instance) []string { return []string{i.ID} }, "/instances")
)

func servicePath(name string) string { return "/services/" + url.PathEscape(name) }

func listServicesCommand() *cobra.Command {
	view := listView[services.Service]{"There are no services.", "NAME,LIVE,POLICY,ADDRESS", func(s services.Service) []any {
		return []any{s.Name, fmt.Sprint(s.Live, " of ", s.Advertised), s.Terms.Policy, s.Address}
	}}
	cmd := &cobra.Command{Use: "list", Short: "List the services", Args: cobra.NoArgs}
	return operate(cmd, func(o *operator, _ []string) error { return view.list(o, "/services", nil) }).cmd
}

func showServiceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show NAME", Short: "Show a service, its instances and the calls that wait", Args: arguments(1, 1, "a service", "belfry service show quotes")}
	instances := listView[services.Instance]{"No instance is advertised.", "INSTANCE,NODE,ADDRESS,STATE,CALLS,FAILED,IN FLIGHT,MS,LAST ERROR", func(i services.Instance) []any {
		f := i.Figures
		return []any{i.ID, i.Node, whereIs(i), i.State, f.Calls, f.Failures, f.InFlight, f.CallMs, shortened(i.LastError)}
	}}
	mailboxes := listView[services.Mailbox]{"", "PULLPOINT,NAME,NODE,BACKLOG,DEAD", func(m services.Mailbox) []any {
		return []any{m.ID, m.Name, m.Node, m.Backlog, m.DeadLetters}
	}}
	return operate(cmd, func(o *operator, args []string) error {
		var d services.Details
		if err := o.get(servicePath(args[0]), &d); err != nil {
			return err
		}
		return o.show(d, func() error {
			err := errors.Join(o.details(d, append(serviceDetails(d.Service), []any{"Homes that do not answer", d.Unreached})), o.say(""), instances.print(o, d.Instances, nil))
			if len(d.Mailboxes) > 0 {
				err = errors.Join(err, o.say(""), mailboxes.print(o, d.Mailboxes, nil))
			}
			return err
		})
	}).completing(serviceNames)
}

func serviceDetails(s services.Service) [][]any {
	description := "none"
	if s.HasWSDL {
		description = s.Address + "?wsdl"
	}
	return [][]any{
		{"Name", s.Name}, {"Address", s.Address}, {"WSDL", description}, {"Operations", s.Operations}, {"Live instances", fmt.Sprint(s.Live, " of ", s.Advertised)},
		{"Policy", s.Terms.Policy}, {"Time-out", s.Terms.Timeout}, {"Idempotent", s.Terms.Idempotent}, {"Read-only", s.Terms.ReadOnly},
		{"One-way", s.Terms.OneWay},
		{"Cached", pairs(s.Terms.Cache)}, {"Via", s.Terms.Via}, {"Waiting calls at once", s.Terms.Parallel},
	}
}

func pairs(values map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, name+"="+values[name])
	}
	return list
}

func whereIs(i services.Instance) string {
	if i.Address == "" {
		return "a mailbox"
	}
	return shortened(i.Address)
}

func findCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "find [NAME]", Short: "Find the instances that are up, of one service or of all", Args: arguments(0, 1, "one service at most", "belfry service find quotes"),
		Example: `  belfry service find --match '^print' --scope cluster
  belfry service find --filter '/menu/softdrinks[price > 1.80] and $region = "eu"'`,
	}
	query := filters(cmd, map[string]string{
		"match":    "regular `expression` for the service's name, the address, an attribute as NAME=VALUE, or the description",
		"filter":   "`XPath` that must be true of the description, with the attributes as variables",
		"selector": "SQL-92 `condition` that must be true of the attributes",
		"scope":    "`how` far to look: node, cluster or overlay", "node": "only those of this `node`", "cluster": "only those of this `cluster`",
	})
	namespaces, all := cmd.Flags().StringToString("ns", nil, "`PREFIX=URI` for the prefixes in --filter"), cmd.Flags().Bool("all", false, "also those that are not up")
	view := listView[services.Instance]{"None was found.", "ID,SERVICE,NODE,CLUSTER,ADDRESS,STATE,ATTRIBUTES", func(i services.Instance) []any {
		return []any{i.ID, i.Service, i.Node, i.Cluster, whereIs(i), i.State, shortened(textOf(pairs(i.Attributes)))}
	}}
	o := operate(cmd, func(o *operator, args []string) error {
		query := query()
		query["service"], query["all"] = args, []string{fmt.Sprint(*all)}
		for prefix, space := range *namespaces {
			query.Add("ns", prefix+"="+space)
		}
		return view.list(o, "/instances", query)
	})
	o.completeFlag("scope", fixedWords("node", "cluster", "overlay"))
	return o.completing(serviceNames)
}

func withdrawCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "withdraw ID...", Short: "Withdraw instances", Args: arguments(1, -1, "an instance", "belfry service withdraw ID")}
	return operate(cmd, func(o *operator, args []string) error {
		return o.forEach(args, func(id string) (any, string, error) {
			if !resourceID.MatchString(id) {
				return nil, "", exitError{exitNotFound, fmt.Errorf(`%.80q is no id of an instance: see "belfry service find --all"`, id)}
			}
			return map[string]string{"withdrawn": id}, "Withdrew the instance " + id + ".", o.call(http.MethodDelete, "/instances/"+url.PathEscape(id), nil, nil, new(struct{}))
		})
	}).completing(instanceIDs)
}

func deleteServiceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete NAME...", Short: "Remove services and their instances, and discard the calls that wait",
		Args: arguments(1, -1, "a service", "belfry service delete quotes"),
	}
	return operate(cmd, func(o *operator, args []string) error {
		return o.forEach(args, func(name string) (any, string, error) {
			return map[string]string{"deleted": name}, "Deleted the service " + name + ".", o.call(http.MethodDelete, servicePath(name), nil, nil, new(struct{}))
		})
	}).completing(serviceNames)
}
