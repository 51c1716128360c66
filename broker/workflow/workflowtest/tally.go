package workflowtest

import (
	"fmt"

	"github.com/belfry-mq/belfry/broker/workflow/plan"
)

const split = "three agents beside the coordinator"

// Tally counts what a plan has.
func Tally(seen map[string]uint64, e *plan.Outline) {
	if e.Protocol == plan.Auto && len(e.Agents) > 3 {
		seen[split]++
	}
	for _, j := range e.Joins {
		seen[string(j.Class)]++
	}
	for _, a := range e.Arrows {
		if seen[string(a.Protocol)]++; a.Modified {
			seen["modified"]++
		}
	}
	for _, a := range e.Arbiters {
		seen[string(a.Scheme)]++
	}
}

// CheckTally says what the plans of so many processes have left untried.
func CheckTally(seen map[string]uint64, processes uint64) error {
	for _, wanted := range []any{
		plan.NoConcurrency, plan.Alpha, plan.Alpha1, plan.Alpha2, plan.Beta, plan.Beta1, plan.Beta2,
		plan.Direct, "modified", plan.RequestResponse, plan.Combined, plan.Pipeline, plan.Early, plan.FirstProposal, plan.Sender,
	} {
		if seen[fmt.Sprint(wanted)] == 0 {
			return fmt.Errorf("no plan has %s: %v", wanted, seen)
		}
	}
	if 2*seen[split] < processes {
		return fmt.Errorf("only %d of %d processes have %s", seen[split], processes, split)
	}
	return nil
}
