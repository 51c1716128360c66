package sla

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// Engine is what the estimators say of a home. What the goal does not need is zero.
type Engine struct {
	Home string
	// Load counts the instances that its agents have, and Busy is the share of its processors that its node uses.
	Load, Busy float64
	// These are the seconds that it takes for a commit, and for one piece of work that is the same everywhere.
	Commit, Effort float64
	// Trips has the round trips to homes and to URLs. One that is missing cannot be reached.
	Trips map[string]float64
	// Ahead says how far the clocks of those homes are ahead of its own. Only a home's own estimate has it.
	Ahead map[string]float64
}

// Then returns a running average after another estimate.
func (e Engine) Then(next Engine) Engine {
	if e.Home == "" {
		return next
	}
	mean := func(a, b float64) float64 { return (a + b) / 2 }
	after := Engine{e.Home, mean(e.Load, next.Load), mean(e.Busy, next.Busy), mean(e.Commit, next.Commit), mean(e.Effort, next.Effort), map[string]float64{}, next.Ahead}
	for to, trip := range next.Trips {
		after.Trips[to] = mean(cmp.Or(e.Trips[to], trip), trip)
	}
	return after
}

// Trip returns that to a home or a URL, which may be infinite.
func (e Engine) Trip(to string) float64 {
	if trip, ok := e.Trips[to]; ok || to == e.Home {
		return trip
	}
	return math.Inf(1)
}

// IsURL tells the two kinds of service apart.
func IsURL(party string) bool { return strings.Contains(party, "://") }

// Situation is all that an agent knows when it chooses.
type Situation struct {
	Work
	// Homes says where each of its neighbours is, and Kept how much of the load of Here is its own.
	Homes map[string]string
	Kept  float64
	Here  Engine
}

// handover is what a message takes beyond half a round trip, since the receiver's home commits it once more.
const handover = 0.002

// like returns our own estimate in place of another's that differs by no more than noise could.
func like(ours, theirs, noise, share float64) float64 {
	if math.Abs(ours-theirs) <= noise+share*min(ours, theirs) {
		return ours
	}
	return theirs
}

// costs returns those of one run, if the agent were at an engine.
func (s *Situation) costs(e Engine) (c Costs) {
	here := s.Here
	trip := func(to string) float64 { return like(here.Trip(to), e.Trip(to), 0.003, 0.2) }
	cross := func(f Flow) { c[MessageRate], c[MessageSize] = c[MessageRate]+f.Messages, c[MessageSize]+f.Bytes }
	for neighbour, f := range s.Agents {
		if at := s.Homes[neighbour]; at != e.Home {
			cross(f)
			c[MessageLatency] += f.Messages * (trip(at)/2 + handover)
		}
	}
	c[ServiceExecution] = s.Calling
	for at, f := range s.Services {
		if calls := f.Messages / 2; IsURL(at) || at != e.Home {
			c[ServiceLatency] += calls * trip(at)
		}
		if own := here.Trip(at); !math.IsInf(own, 0) {
			c[ServiceExecution] = max(0, c[ServiceExecution]-f.Messages/2*own)
		}
		if !IsURL(at) && at != e.Home {
			cross(f)
		}
	}
	slowness := 1.0
	if here.Effort > 0 && e.Effort > 0 {
		slowness = like(here.Effort, e.Effort, 0, 1) / here.Effort
	}
	c[TaskComplexity] = s.Computing*slowness + s.Steps*like(here.Commit, e.Commit, 0.005, 0.5)
	c[Marshalling], c[Price] = s.Marshalling*slowness, s.Price
	for i := range c {
		c[i] /= max(s.Runs, 1)
	}
	if c[EngineLoad], c[EngineResources] = here.Load, here.Busy; e.Home != here.Home { // to which it would bring its own
		c[EngineLoad] = like(here.Load, e.Load+s.Kept, 1, 0.1)
		c[EngineResources] = like(here.Busy, e.Busy+here.Busy*min(1, s.Kept/max(here.Load, 1)), 0.1, 0)
	}
	return c
}

// Choice is the local cost of one run at an engine.
type Choice struct {
	Home string
	Cost float64
}

// Rank returns the engines at which the agent could do its work, the best first.
func (g Goal) Rank(s *Situation, engines []Engine) (ranked []Choice) {
	for _, e := range engines {
		if cost := g.Weights.Weigh(s.costs(e)); !math.IsInf(cost, 0) && !math.IsNaN(cost) {
			ranked = append(ranked, Choice{e.Home, cost})
		}
	}
	slices.SortFunc(ranked, func(a, b Choice) int {
		return cmp.Or(cmp.Compare(g.Gain(a.Cost, b.Cost), 0), strings.Compare(a.Home, b.Home))
	})
	return ranked
}

// Gain is how much better the second cost is than the first.
func (g Goal) Gain(before, after float64) float64 {
	if g.Aim == Maximise {
		return after - before
	}
	return before - after
}

// leastEvidence is how many messages an agent must have seen before it moves for a goal.
const leastEvidence = 8

// Informed reports whether it has.
func (s *Situation) Informed() bool { return s.Agents.Messages() >= leastEvidence }

// Better returns the candidates that are worth a move, the best first, and the cost where the agent is. The excess is that over a threshold.
func (a *SLA) Better(s *Situation, candidates []Engine, excess float64) (better []Choice, now float64) {
	now = a.Weights.Weigh(s.costs(s.Here))
	if !s.Informed() || math.IsInf(now, 0) || math.IsNaN(now) { // a neighbour that is down says nothing about places
		return nil, 0
	}
	enough := a.Benefit * now
	if a.Aim == Under { // or a slow service would dwarf all that a move can gain
		enough = a.Benefit * min(now, max(excess, a.Threshold/10))
	}
	// Counts of messages are samples, whose error falls with the root of their number.
	var apart Costs
	for _, f := range s.Agents {
		apart[MessageRate], apart[MessageSize] = apart[MessageRate]+f.Messages, apart[MessageSize]+f.Bytes
	}
	enough = max(enough, a.Weights.Weigh(apart)/max(s.Runs, 1)/math.Sqrt(s.Agents.Messages()))
	return slices.DeleteFunc(a.Rank(s, candidates), func(c Choice) bool { return c.Home == s.Here.Home || a.Gain(now, c.Cost) <= enough }), now
}
