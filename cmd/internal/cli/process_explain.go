package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/workflow/plan"
)

func explainProcessCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "explain FILE.bpel [SETTINGS.yaml]", Short: "Check a process, and show how it would be split into agents",
		Long: `Check a process, and show its agents, the edges between them, the classes of its joins, and
the protocols. It needs no broker, and so does not know what advertisements declare read-only.`,
		Args: arguments(1, 2, "a process", "belfry process explain route.bpel"),
	}
	picture := cmd.Flags().String("svg", "", "`file` to draw the graph in")
	files := newProcessFiles(cmd)
	return operate(cmd, func(o *operator, args []string) error {
		_, source, err := files.read(args)
		if err != nil {
			return err
		}
		compiled, e := source.Compile(func(string) []string { return nil })
		if source.SLA != nil {
			if _, err := source.SLA.PinsBy(source.Name, compiled.Agents); err != nil {
				return fmt.Errorf("%s: %w", files.sla, err)
			}
		}
		if *picture != "" {
			err = os.WriteFile(*picture, e.Picture(), 0o644) //nolint:gosec // It is for anybody to see.
		}
		return errors.Join(err, o.show(e, func() error { return printGraph(o, e) }))
	}).takingFiles()
}

func printGraph(o *operator, e *plan.Outline) error {
	at := func(n int) string { return fmt.Sprint(n, " ", e.Stations[n].Agent) }
	number := -1
	stations := listView[plan.Station]{"", "STATION,LINE,DOES,WITH", func(s plan.Station) []any {
		number++
		return []any{at(number), s.Line, s.Name, s.Steps}
	}}
	arrows := listView[plan.Arrow]{"", "FROM,TO,DATA,PROTOCOL", func(a plan.Arrow) []any {
		data, how := a.Label()
		if a.Conditional {
			how = strings.TrimPrefix(how+", if a test says so", ", ")
		}
		return []any{at(a.From), at(a.To), data, how}
	}}
	joins := listView[plan.Join]{"", "JOIN AT,FIRST,SECOND,CLASS", func(j plan.Join) []any { return []any{at(j.Station), at(j.First), at(j.Second), j.Class} }}
	arbiters := listView[plan.Arbiter]{"", "INSTANCE OF,CHOSEN AT,SCHEME", func(a plan.Arbiter) []any { return []any{a.Agent, at(a.Station), a.Scheme} }}
	kept := listView[plan.Kept]{"", "KEPT BY THE COORDINATOR,LINE,SINCE", func(k plan.Kept) []any { return []any{k.Name, k.Line, k.Reason} }}
	return errors.Join(o.say("%s runs as %s: %s.", e.Process, soMany(len(e.Agents), "agent"), strings.Join(e.Agents, ", ")),
		section(o, stations, e.Stations), section(o, arrows, e.Arrows), section(o, joins, e.Joins), section(o, arbiters, e.Arbiters), section(o, kept, e.Kept))
}

func section[T any](o *operator, view listView[T], items []T) error {
	if len(items) == 0 {
		return nil
	}
	return errors.Join(o.say(""), view.print(o, items, nil))
}
