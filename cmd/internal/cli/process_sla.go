package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/sla"
)

func slaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "sla NAME [FILE.yaml]", Short: "Show how a process does by its goal, or give it another",
		Long: `Show how a process does by its goal, where its agents are and why, and which branches it takes.
With a file, or - for standard input, give it that SLA while it runs. One line will do:

  goal: response time under 3 s`,
		Args: arguments(1, 2, "a process", "belfry process sla route"),
	}
	remove, text := cmd.Flags().Bool("remove", false, "take its SLA away"), cmd.Flags().Bool("text", false, "print only the SLA, as it was written")
	return operate(cmd, func(o *operator, args []string) error {
		path := processPath(args[0]) + "/sla"
		switch {
		case *remove && *text, len(args) == 2 && (*remove || *text):
			return exitError{exitUsage, errors.New("give only one of a file, --remove and --text")}
		case *remove:
			if err := o.call(http.MethodDelete, path, nil, nil, new(struct{})); err != nil {
				return err
			}
			return o.done(map[string]string{"removed": args[0]}, "The process %s has no SLA. Its agents stay where they are.", args[0])
		case len(args) == 2:
			if err := putSLA(cmd, o, path, args[1]); err != nil {
				return err
			}
		}
		var r workflow.SLAReport
		if err := o.get(path, &r); err != nil {
			return err
		} else if *text && r.SLA == "" {
			return exitError{exitNotFound, fmt.Errorf("the process %s has no SLA", args[0])}
		} else if *text {
			return o.show(workflow.SLAFile{SLA: r.SLA}, func() error {
				_, err := fmt.Fprint(cmd.OutOrStdout(), r.SLA)
				return err
			})
		}
		return o.show(r, func() error { return printSLA(o, r) })
	}).takingFiles()
}

func putSLA(cmd *cobra.Command, o *operator, path, name string) error {
	file, err := readInput(name, cmd.InOrStdin())
	if err != nil {
		return err
	}
	text, err := sla.Decode(file)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return o.call(http.MethodPut, path, nil, workflow.SLAFile{SLA: text}, new(struct{}))
}

func printSLA(o *operator, r workflow.SLAReport) error {
	facts := [][]any{{"Process", r.Process}, {"Goal", cmp.Or(r.Goal, "none")}, {"State", r.State}, {"Since", r.Since}, {"Homes that do not answer", r.Unreached}}
	if r.Cost != nil {
		facts = append(facts, []any{"An instance", r.Cost.Text})
	}
	var notes []string
	for _, a := range r.Agents {
		if m := a.LastMove; m != nil && m.Detail != "" {
			notes = append(notes, fmt.Sprintf("When %s last moved: %s.", a.Agent, m.Detail))
		}
		if a.Hindrance != "" {
			notes = append(notes, fmt.Sprintf("%s would move, but %s.", a.Agent, a.Hindrance))
		}
	}
	agents := listView[workflow.AgentPlace]{"", "AGENT,NODE,BEGAN AT,PIN,OWN COST,MOVED,FROM,CAUSE", func(a workflow.AgentPlace) []any {
		var costs []string
		for _, c := range a.Candidates {
			costs = append(costs, c.Cost.Text+" at "+c.Node)
		}
		m := cmp.Or(a.LastMove, new(workflow.AgentMove))
		return []any{a.Agent, a.Node, a.Origin, a.Pin, shortened(textOf(costs)), m.At, m.From, m.Cause}
	}}
	err := errors.Join(o.details(r, facts), o.say(""), agents.print(o, r.Agents, nil))
	for _, note := range notes {
		err = errors.Join(err, o.say("%s", note))
	}
	if len(r.Branches) == 0 {
		return err
	}
	branches := listView[workflow.Branch]{"", "LINE,ACTIVITY,BRANCH,TAKEN", func(b workflow.Branch) []any { return []any{b.Line, b.Activity, b.Arm, b.Taken} }}
	return errors.Join(err, o.say(""), branches.print(o, r.Branches, nil))
}

func moveAgentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "move NAME AGENT NODE", Short: "Move an agent to a node, with its instances",
		Long: `Move an agent to a node, with its instances and their timers. AGENT is a partner link, or
"coordinator". If the process has a goal, the agent may move on after its rest: a pin keeps it.`,
		Args: arguments(3, 3, "a process, an agent and a node", "belfry process move route coordinator n2"),
	}
	return operate(cmd, func(o *operator, args []string) error {
		var moved workflow.Moved
		if err := o.call(http.MethodPost, processPath(args[0])+"/agents/"+url.PathEscape(args[1])+"/move", url.Values{"to": {args[2]}}, nil, &moved); err != nil {
			return err
		} else if len(moved.From) == 0 {
			return o.done(moved, "The agent %s is at %s already.", args[1], args[2])
		}
		return o.done(moved, "Moved the agent %s from %s to %s.", args[1], strings.Join(moved.From, " and "), args[2])
	}).completing(processNames, fixedWords(sla.Coordinator), nodeNames)
}
