package engine

import (
	"fmt"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
)

// Branch is one way to go on from an if, a pick or a loop. The arms of the first two count from 0.
type Branch struct{ Activity, Arm int }

// The arms of a loop.
const loopAgain, loopDone = 0, 1

func (out *Output) took(a *bpel.Activity, arm int) {
	if out.Branches == nil {
		out.Branches = map[Branch]int64{}
	}
	out.Branches[Branch{a.ID, arm}]++
}

// tested counts the outcome of one of an activity's conditions, if that decides.
func (out *Output) tested(a *bpel.Activity, condition int, holds bool) {
	switch {
	case a.Kind != bpel.If && holds == (a.Kind == bpel.While):
		out.took(a, loopAgain)
	case a.Kind != bpel.If:
		out.took(a, loopDone)
	case holds:
		out.took(a, condition)
	case condition == len(a.Conditions)-1:
		out.took(a, condition+1)
	}
}

// Describe returns the names of a branch's activity and of its arm, and the line of the first.
func (p *Program) Describe(b Branch) (activity, arm string, line int) {
	a := p.Activities[b.Activity]
	switch {
	case a.Kind == bpel.Pick:
		arm = plan.Describe(a.Children[b.Arm])
	case a.Kind != bpel.If:
		arm = []string{loopAgain: "again", loopDone: "done"}[b.Arm]
	case b.Arm == 0:
		arm = "then"
	case b.Arm == len(a.Conditions):
		arm = "else"
	default:
		arm = fmt.Sprint("elseif ", b.Arm)
	}
	return plan.Describe(a), arm, a.Line
}
