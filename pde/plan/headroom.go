package plan

import (
	"context"
	"math"
	"slices"

	"github.com/belfry-mq/belfry/pde/sched"
)

// Limit is the part of the goal that a class misses first as the rates grow.
type Limit string

// The limits. With Unlimited, the class has met the goal at the highest load that is tried.
const (
	Backlog   Limit = "backlog"
	Deadline  Limit = "deadline"
	Loss      Limit = "loss"
	Unlimited Limit = "none"
)

// search runs a scenario with all its rates multiplied, by one factor after another.
type search struct {
	Scenario
	load float64
	// tried begins with the full run, so that a headroom is below 1 just if that has missed the goal.
	tried map[float64][]outcome
}

// headroom returns the greatest factor at which a class meets the goal, or 0 if it does at none.
func (s search) headroom(ctx context.Context, class int) (float64, Limit) {
	const precision, leastLoad = 1.005, 1e-3
	good, bad, limit := 0.0, never, Unlimited
	for factor := 1.0; bad > good*precision; {
		if missed := s.try(ctx, class, factor); missed == Unlimited {
			good = factor
		} else {
			bad, limit = factor, missed
		}
		switch {
		case good*s.load >= maxLoad/2, good == 0 && bad*s.load < leastLoad:
			return good, limit
		case good == 0:
			factor = bad / 2
		case bad == never:
			factor = max(2*good, 0.5/s.load)
		default:
			factor = math.Sqrt(good * bad)
		}
	}
	return good, limit
}

// try returns what a class misses at a factor.
func (s search) try(ctx context.Context, i int, factor float64) Limit {
	class := s.Classes[i]
	if s.tried[factor] == nil {
		scaled := s.scaled(factor)
		o := scaled.overload(ctx)
		switch { // often there is no need for a run
		case o.growing.Has(sched.Lane(i)):
			return Backlog
		case class.Deadline == 0 && scaled.deepest(scaled.Classes[i]) > float64(scaled.Messages):
			return Unlimited
		}
		s.tried[factor] = scaled.outcomes(ctx, o)
	}
	switch o := s.tried[factor][i]; {
	case o.growing:
		return Backlog
	case o.loss > s.Goal.Loss:
		return Loss
	case o.known && class.Deadline > 0 && o.edor < s.Goal.EDOR:
		return Deadline
	}
	return Unlimited
}

// scaled returns a shorter run at other rates.
func (s search) scaled(factor float64) Scenario {
	scaled := s.Scenario
	scaled.Messages, scaled.Classes = max(s.Messages/16, minMessages), slices.Clone(s.Classes)
	for i := range scaled.Classes {
		scaled.Classes[i].Arrival *= factor
	}
	return scaled
}
