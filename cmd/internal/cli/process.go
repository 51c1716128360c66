package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/workflow"
)

func processCommand() *cobra.Command {
	cmd := family("process", "Explain, deploy and look after WS-BPEL processes",
		explainProcessCommand(), deployCommand(), listProcessesCommand(), showProcessCommand(), slaCommand(), moveAgentCommand(), cancelCommand(), deleteProcessCommand())
	cmd.Aliases, cmd.Long = []string{"processes"}, cmd.Short+".\n\nClients call a process at /processes/NAME of any node."
	return cmd
}

var processNames = wordsOf(func(p workflow.Process) []string { return []string{p.Name} }, "/processes")

func processPath(name string, instance ...string) string {
	if len(instance) > 0 {
		return processPath(name) + "/instances/" + url.PathEscape(instance[0])
	}
	return workflow.Path + url.PathEscape(name)
}

func deployCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "deploy FILE.bpel [SETTINGS.yaml]", Short: "Deploy a process, or a new version of one, and print its address",
		Long: `Deploy a process with the files that it imports, and print its SOAP address. Instances that
are running finish on their own version. The settings are in FILE.yaml, unless another is named.
Without an SLA, the process keeps the one that it has.`,
		Args: arguments(1, 2, "a process", "belfry process deploy route.bpel"),
	}
	files := newProcessFiles(cmd)
	return operate(cmd, func(o *operator, args []string) error {
		upload, source, err := files.read(args)
		if err != nil {
			return err
		}
		var before workflow.SLAReport
		if files.sla != "" {
			_ = o.get(processPath(source.Name)+"/sla", &before) // or it is new
		}
		var p workflow.Process
		if err := o.call(http.MethodPost, "/processes", nil, upload, &p); err != nil {
			return err
		}
		for _, link := range slices.Sorted(maps.Keys(source.Partners)) {
			if service := source.Partners[link].Service; service != "" && o.get(servicePath(service), new(struct{})) != nil {
				o.remark("The service %s is not advertised. Calls to it are tried until their timeout.", service)
			}
		}
		if before.SLA != "" && before.SLA != upload.SLA {
			o.remark("The SLA in %s has replaced another, whose goal was: %s.", files.sla, cmp.Or(before.Goal, "none"))
		} else if !o.json && files.sla != "" {
			o.remark("The SLA in %s is in force.", files.sla)
		}
		if !o.json {
			o.remark("Version %d of %s runs as %s. Add ?wsdl to its address for its description.", p.Version, p.Name, soMany(len(p.Agents), "agent"))
		}
		return o.done(p, "%s", p.Address)
	}).takingFiles()
}

func listProcessesCommand() *cobra.Command {
	processes := listView[workflow.Process]{"No process is deployed.", "NAME,VERSION,NODE,PROTOCOL,AGENTS,ADDRESS", func(p workflow.Process) []any {
		return []any{p.Name, p.Version, p.Node, p.Protocol, len(p.Agents), p.Address}
	}}
	instances := listView[workflow.ProcessInstance]{"No instance is running.", "INSTANCE,VERSION,BEGAN,CORRELATIONS,AT", func(i workflow.ProcessInstance) []any {
		var at []string
		for _, a := range i.Active {
			at = append(at, a.Name)
		}
		return []any{i.ID, i.Version, i.BeganAt, shortened(textOf(pairs(i.Correlations))), shortened(textOf(at))}
	}}
	cmd := &cobra.Command{Use: "list [NAME]", Short: "List the processes, or the running instances of one", Args: arguments(0, 1, "one process at most", "belfry process list route")}
	return operate(cmd, func(o *operator, args []string) error {
		if len(args) == 0 {
			return processes.list(o, "/processes", nil)
		}
		return instances.list(o, processPath(args[0])+"/instances", nil)
	}).completing(processNames)
}

func showProcessCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show NAME [INSTANCE]", Short: "Show a process and its agents, or how far an instance is", Args: arguments(1, 2, "a process", "belfry process show route"),
	}
	return operate(cmd, func(o *operator, args []string) error {
		if len(args) == 2 {
			return showProgress(o, args[0], args[1])
		}
		var d workflow.ProcessDetails
		if err := o.get(processPath(args[0]), &d); err != nil {
			return err
		}
		var running []string
		for _, v := range d.Versions {
			running = append(running, fmt.Sprint(v.Instances, " on version ", v.Number))
		}
		mailboxes := listView[workflow.AgentMailbox]{"", "AGENT,NODE,INSTANCES,BACKLOG,DEAD,PULLPOINT", func(m workflow.AgentMailbox) []any {
			return []any{m.Agent, m.Node, m.Kept, m.Backlog, m.DeadLetters, m.ID}
		}}
		return o.show(d, func() error {
			return errors.Join(o.details(d, [][]any{
				{"Name", d.Name}, {"Address", d.Address}, {"Version", d.Version}, {"Deployed", d.DeployedAt}, {"Node", d.Node},
				{"Protocol", d.Protocol}, {"Goal", d.Goal}, {"Instances", running}, {"Homes that do not answer", d.Unreached},
			}), o.say(""), mailboxes.print(o, d.Mailboxes, nil), o.say(""), printGraph(o, d.Graph))
		})
	}).completing(processNames, fixedWords())
}

func showProgress(o *operator, name, id string) error {
	var p workflow.Progress
	if err := o.get(processPath(name, id), &p); err != nil {
		return err
	}
	active := listView[workflow.Activity]{"", "AT,LINE,AGENT,NODE,LAST ERROR", func(a workflow.Activity) []any { return []any{a.Name, a.Line, a.Agent, a.Node, a.LastError} }}
	facts := [][]any{{"Instance", p.ID}, {"Version", p.Version}, {"Began", p.BeganAt}, {"Times out", p.Deadline}, {"Correlations", pairs(p.Correlations)},
		{"Homes that do not answer", p.Unreached}}
	for _, variable := range slices.Sorted(maps.Keys(p.Variables)) {
		facts = append(facts, []any{"$" + variable, p.Variables[variable]})
	}
	return o.show(p, func() error { return errors.Join(o.details(p, facts), o.say(""), active.print(o, p.Active, nil)) })
}

func cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cancel NAME INSTANCE...", Short: "End instances at once, without their handlers", Args: arguments(2, -1, "a process and an instance", "belfry process cancel route ID"),
	}
	return operate(cmd, func(o *operator, args []string) error {
		return o.forEach(args[1:], func(id string) (any, string, error) {
			return map[string]string{"cancelled": id}, "Cancelled the instance " + id + ".", o.call(http.MethodDelete, processPath(args[0], id), nil, nil, new(struct{}))
		})
	}).completing(processNames, fixedWords())
}

func deleteProcessCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME...", Short: "Remove processes", Args: arguments(1, -1, "a process", "belfry process delete route")}
	force := cmd.Flags().Bool("force", false, "cancel the instances that are running")
	return operate(cmd, func(o *operator, args []string) error {
		return o.forEach(args, func(name string) (any, string, error) {
			err := o.call(http.MethodDelete, processPath(name), url.Values{"force": {fmt.Sprint(*force)}}, nil, new(struct{}))
			return map[string]string{"deleted": name}, "Deleted the process " + name + ".", err
		})
	}).completing(processNames)
}
