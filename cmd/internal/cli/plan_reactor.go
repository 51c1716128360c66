package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/pde/plan/reactor"
)

const usualSweep = "arrival1"

func planReactorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reactor",
		Short: "Solve the Markov model of a reactor that serves classes in snapshots",
		Long: `Solve the stochastic reward net of Gokhale, Gokhale and Gray. A reactor takes one event
of each class that has any, serves them in order, and starts over. Each list has a value
for each class, the most urgent first; the defaults are the paper's case.

This is not how Belfry schedules: for that, see "belfry plan broker".`,
		Example: `  belfry plan reactor --arrival 0.4,0.4 --service 2,2 --buffer 5,5
  belfry plan reactor --sweep arrival1=0.4:2.0:0.1 --svg curves.svg
  belfry plan reactor --arrival 1,2,3 --service 9,9,9 --buffer 5,5,5 --sweep buffer3=1:20`,
	}
	arrival, service := perClass[float64]{[]float64{0.4, 0.4}, parseRate}, perClass[float64]{[]float64{2, 2}, parseRate}
	buffer, flags := perClass[int]{[]int{5, 5}, parseCount}, cmd.Flags()
	flags.SortFlags = false
	flags.Var(&arrival, "arrival", "events that arrive in a second")
	flags.Var(&service, "service", "events that can be served in a second")
	flags.Var(&buffer, "buffer", "events that may wait")
	sweep := flags.String("sweep", "", "vary a class's arrival, service or buffer: `NAME=FROM:TO:STEP`, or only the name")
	svg := flags.String("svg", "", "draw the curves of the sweep in this `file`")
	asJSON := flags.Bool("json", false, "print the result as JSON")

	// --sweep may stand alone, and so its value is an argument unless "=" joins the two.
	flags.Lookup("sweep").NoOptDefVal = usualSweep
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 1 && *sweep == usualSweep {
			*sweep = args[0]
		} else if len(args) > 0 {
			return fmt.Errorf("%q belongs to no flag: write values without spaces, as in --arrival 0.4,0.4 --sweep arrival1=0.4:2.0:0.1", args[len(args)-1])
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		model := reactor.Model{Arrival: arrival.values, Service: service.values, Buffer: buffer.values}
		if flags.Changed("sweep") || *svg != "" {
			return sweepReactor(cmd, model, cmp.Or(*sweep, usualSweep), *svg, *asJSON)
		}
		result, err := reactor.Solve(cmd.Context(), model)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
		}
		return printReactor(cmd.OutOrStdout(), model, result)
	}
	return cmd
}

func sweepReactor(cmd *cobra.Command, model reactor.Model, text, svg string, asJSON bool) error {
	sweep, err := reactor.ParseSweep(text, model)
	if err != nil {
		return err
	}
	curves, err := sweep.Run(cmd.Context(), model)
	if err != nil {
		return err
	}
	if svg != "" {
		if err := os.WriteFile(svg, curves.SVG(), 0o666); err != nil {
			return fmt.Errorf("write the curves: %w", err)
		}
	}
	if asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(curves)
	}
	return printCurves(cmd.OutOrStdout(), curves)
}

func printReactor(w io.Writer, m reactor.Model, r reactor.Result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CLASS\tARRIVAL\tSERVICE\tBUFFER\tRESPONSE (PAPER)\tRESPONSE (MEAN)\tLOSS")
	for i, buffer := range m.Buffer {
		fmt.Fprintf(table, "%d\t%v/s\t%v/s\t%d\t%s s\t%s s\t%s\n",
			i+1, m.Arrival[i], m.Service[i], buffer, figure(r.ResponsePaper[i]), figure(r.ResponseMean[i]), percent(r.Loss[i]))
	}
	warnOfLoss(table, r)
	return table.Flush()
}

func printCurves(w io.Writer, c reactor.Curves) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, strings.ToUpper(c.String()))
	for _, heading := range []string{"PAPER", "MEAN", "LOSS"} {
		for class := range c.Results[0].Loss {
			fmt.Fprintf(table, "\t%s %d", heading, class+1)
		}
	}
	for i, r := range c.Results {
		fmt.Fprint(table, "\n", c.Values[i])
		for _, seconds := range slices.Concat(r.ResponsePaper, r.ResponseMean) {
			fmt.Fprintf(table, "\t%s s", figure(seconds))
		}
		for _, loss := range r.Loss {
			fmt.Fprint(table, "\t", percent(loss))
		}
	}
	fmt.Fprint(table, "\n\n")
	for _, x := range c.Crossings {
		fmt.Fprintf(table, "The curves of %s cross near %s = %s: above that, class %d is slower than class %d.\n", x.Measure, c, figure(x.At), x.Slower, x.Faster)
	}
	if len(c.Crossings) == 0 {
		fmt.Fprintln(table, "No curves of response times cross.")
	}
	warnOfLoss(table, c.Results...)
	return table.Flush()
}

func warnOfLoss(w io.Writer, results ...reactor.Result) {
	if slices.ContainsFunc(results, func(r reactor.Result) bool { return slices.Max(r.Loss) > 0.01 }) {
		fmt.Fprintln(w, "\nThe paper's rewards score a refused event as zero, so they mislead where events are lost: go by the mean.")
	}
}
