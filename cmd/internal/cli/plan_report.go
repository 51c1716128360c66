package cli

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"

	"github.com/belfry-mq/belfry/pde/plan"
)

func printPlan(w io.Writer, s plan.Scenario, r plan.Report) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CLASS\tARRIVAL\tSERVICE\tWEIGHT\tDEADLINE\tMEAN DELAY\t99% WITHIN\tLOSS\tEDOR\tHEADROOM")
	for i, class := range s.Classes {
		deadline, mean, headroom := "-", cell(r.DelayMean[i], timeText), cell(r.ClassHeadroom[i], factorText)
		if class.Deadline > 0 {
			deadline = class.Deadline.String()
		}
		if r.Growing[i] {
			mean = "grows"
		}
		if limit := r.ClassLimit[i]; limit == plan.Unlimited {
			headroom = "over " + headroom
		} else if limit != "" {
			headroom += " (" + string(limit) + ")"
		}
		fmt.Fprintf(table, "%s\t%s/s\t%s/s\t%d\t%s\t%s\t%s\t%s\t%s\t%s\n", class.Name, figure(class.Arrival), figure(class.Service), class.Weight,
			deadline, mean, cell(r.DelayP99[i], timeText), cell(r.Loss[i], percent), cell(r.EDOR[i], percent), headroom)
	}
	fmt.Fprintf(table, "\nThe load is %s of what the consumer can take", percent(r.Load))
	if s.Overhead > 0 {
		fmt.Fprintf(table, ", with %s for each request of at most %d", timeText(s.Overhead), s.Batch)
	}
	fmt.Fprintf(table, ".\n%s\n", headroomText(s.Goal, r))
	for i := range s.Classes {
		if note := classNote(r, i); note != "" {
			fmt.Fprintln(table, note)
		}
	}
	return table.Flush()
}

func cell(value *float64, text func(float64) string) string {
	if value == nil {
		return "-"
	}
	return text(*value)
}

// factorText rounds down, so that a goal that is missed never shows as 1.00.
func factorText(factor float64) string {
	if factor >= 0.1 {
		factor = math.Floor(100*factor) / 100
		return fmt.Sprintf("%.2fx", factor)
	}
	return figure(factor) + "x"
}

func headroomText(goal plan.Goal, r plan.Report) string {
	limit := r.ClassLimit[slices.Index(r.Classes, r.LimitedBy)]
	missed := map[plan.Limit]string{
		plan.Backlog:  fmt.Sprintf("the backlog of %s grows", r.LimitedBy),
		plan.Deadline: fmt.Sprintf("%s has less than %.6g%% on time", r.LimitedBy, 100*goal.EDOR),
		plan.Loss:     fmt.Sprintf("%s loses more than %.6g%%", r.LimitedBy, 100*goal.Loss),
	}[limit]
	switch {
	case limit == plan.Unlimited:
		return fmt.Sprintf("The goal is still met at %s these rates.", factorText(r.Headroom))
	case r.Headroom == 0:
		return fmt.Sprintf("No rates are low enough: even with a consumer that is nearly idle, %s.", missed)
	case r.Headroom < 1:
		return fmt.Sprintf("There is no headroom: all rates must fall to %s these, or %s.", factorText(r.Headroom), missed)
	}
	return fmt.Sprintf("All rates can grow to %s these; beyond that, %s.", factorText(r.Headroom), missed)
}

// classNote says what the table's row for a class cannot, if anything.
func classNote(r plan.Report, i int) string {
	const rough, few = 0.05, "The run has too few messages of %s to go by; more --messages would help."
	switch name := r.Classes[i]; {
	case r.FullAfter[i] != nil:
		return fmt.Sprintf("The backlog of %s grows by %s messages a second. Within %s it is at the mailbox's limit or its lifetime, and the loss begins.",
			name, figure(r.Growth[i]), timeText(*r.FullAfter[i]))
	case r.Growing[i] && r.Growth[i] < 1e-6*r.Arrival[i]:
		return fmt.Sprintf("The backlog of %s grows without bound: its share is only just what arrives, so it never catches up for good.", name)
	case r.Growing[i]:
		return fmt.Sprintf("The backlog of %s grows without bound, by %s messages a second.", name, figure(r.Growth[i]))
	case r.Arrival[i] > 0 && r.DelayError[i] == nil && (r.Loss[i] == nil || *r.Loss[i] < 1):
		return fmt.Sprintf(few, name)
	case r.DelayError[i] != nil && *r.DelayError[i] > rough:
		return fmt.Sprintf("The mean delay of %s may be off by %.0f%%; more --messages would help.", name, 100**r.DelayError[i])
	}
	return ""
}
