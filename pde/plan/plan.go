// Package plan predicts what each class will see in one mailbox, by simulating the broker's own
// scheduler in front of a consumer. It is Belfry's own, and no part of the offered API.
package plan

import (
	"context"

	"github.com/belfry-mq/belfry/pde/sched"
)

// Report has a value for each class in each list. A value is nil where there is none to give.
type Report struct {
	Classes []string  `json:"classes"`
	Arrival []float64 `json:"arrival"`
	// DelayMean and DelayP99 are seconds from publication to the consumer's answer. A class
	// has none if its backlog grows, or if nothing of it was delivered.
	DelayMean []*float64 `json:"delay_mean"`
	DelayP99  []*float64 `json:"delay_p99"`
	// DelayError is how far chance may have moved DelayMean, as a share of it, at 95% confidence.
	DelayError []*float64 `json:"delay_error"`
	// Loss is the share that expires or is evicted.
	Loss []*float64 `json:"loss"`
	// EDOR is the share that is delivered on time.
	EDOR []*float64 `json:"edor"`
	// Growing says that the backlog grows for as long as the simulation could follow it.
	Growing []bool `json:"growing"`
	// Growth is by how many messages a second it does.
	Growth []float64 `json:"growth"`
	// FullAfter is the seconds until a growing backlog meets the room or its lifetime, if it has either.
	FullAfter []*float64 `json:"full_after"`

	// Load is the work that arrives, as a share of what the consumer can do with its largest batches.
	Load float64 `json:"load"`
	// Headroom is the least of ClassHeadroom, and LimitedBy the class that has it.
	Headroom  float64 `json:"headroom"`
	LimitedBy string  `json:"limited_by"`
	// ClassHeadroom is the factor by which all rates can grow while a class meets the goal, and ClassLimit what ends that.
	ClassHeadroom []*float64 `json:"class_headroom"`
	ClassLimit    []Limit    `json:"class_limit"`
}

// Run simulates a scenario, and then the same at other rates to find its headroom.
func Run(ctx context.Context, s Scenario) (Report, error) {
	if err := s.check(); err != nil {
		return Report{}, err
	}
	load := s.load(ctx)
	if err := checkLoad(load); err != nil {
		return Report{}, err
	}
	r, outcomes := Report{Load: load}, s.outcomes(ctx, s.overload(ctx))
	for i, class := range s.Classes {
		r.add(class, outcomes[i])
	}
	search := search{Scenario: s, load: load, tried: map[float64][]outcome{1: outcomes}}
	for i, class := range s.Classes {
		if class.Arrival == 0 {
			r.ClassHeadroom, r.ClassLimit = append(r.ClassHeadroom, nil), append(r.ClassLimit, "")
			continue
		}
		factor, limit := search.headroom(ctx, i)
		r.ClassHeadroom, r.ClassLimit = append(r.ClassHeadroom, &factor), append(r.ClassLimit, limit)
		if r.LimitedBy == "" || factor <= r.Headroom {
			r.Headroom, r.LimitedBy = factor, class.Name
		}
	}
	return r, ctx.Err()
}

func (r *Report) add(class Class, o outcome) {
	r.Classes, r.Arrival = append(r.Classes, class.Name), append(r.Arrival, class.Arrival)
	r.DelayMean = append(r.DelayMean, given(o.delayMean, o.delivered > 0))
	r.DelayP99 = append(r.DelayP99, given(o.delayP99, o.delivered > 0))
	r.DelayError = append(r.DelayError, given(o.delayError, o.delivered > 1))
	r.Loss = append(r.Loss, given(o.loss, o.known))
	r.EDOR = append(r.EDOR, given(o.edor, o.known))
	r.Growing, r.Growth = append(r.Growing, o.growing), append(r.Growth, o.growth)
	r.FullAfter = append(r.FullAfter, given(o.fullAfter, o.fullAfter > 0))
}

func given(value float64, known bool) *float64 {
	if !known {
		return nil
	}
	return &value
}

// outcome is what becomes of a class in the long run.
type outcome struct {
	// known is false if the run has seen none of its messages.
	known      bool
	loss, edor float64

	delivered                       int
	delayMean, delayP99, delayError float64

	growing           bool
	growth, fullAfter float64
}

// outcomes simulates the classes that have a steady state, and works out the others.
func (s Scenario) outcomes(ctx context.Context, o overload) []outcome {
	m := s.simulate(ctx, o, s.Messages)
	outcomes := make([]outcome, len(s.Classes))
	for i, class := range s.Classes {
		if o.growing.Has(sched.Lane(i)) {
			outcomes[i] = s.overflow(class, o.growth[i])
		} else {
			outcomes[i] = m.lanes[i].outcome()
		}
	}
	return outcomes
}
