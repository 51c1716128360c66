package plan

import (
	"context"
	"math"

	"github.com/belfry-mq/belfry/pde/sched"
)

// overload says which classes get less than arrives for them, and have no limit that a run would reach.
// Their delay would be a measure of the run's length, so a run only keeps them waiting for their turn.
type overload struct {
	growing sched.Set
	// growth is by how many messages a second each does.
	growth [sched.MaxClasses]float64
	// warmUp is how many messages it takes for the backlogs that have a nearer limit to settle there.
	warmUp int
}

// pilot is a short run. It tells how large batches get and what is lost, which no formula does.
func (s Scenario) pilot(ctx context.Context, o overload) *mailbox {
	return s.simulate(ctx, o, max(s.Messages/50, minMessages/5))
}

func (s Scenario) load(ctx context.Context) (load float64) {
	m := s.pilot(ctx, overload{growing: s.active()})
	for _, class := range s.Classes {
		load += class.Arrival * m.cost(class)
	}
	return load
}

// overload begins with all classes growing, and lets go of those whose share is enough.
// What they leave goes to the rest by weight, which may be enough for more of them.
func (s Scenario) overload(ctx context.Context) overload {
	o := overload{growing: s.active()}
	for before := sched.Set(0); o.growing != before && o.growing != 0; {
		before = o.growing
		rounds := s.pilot(ctx, o).spareRounds()
		for i := range before.All() {
			class := s.Classes[i]
			o.growth[i] = class.Arrival - rounds*float64(class.Weight)
			if o.growth[i] < -1e-9*class.Arrival { // a share that is just enough has no steady state either
				o.growing = o.growing.Without(i)
			}
		}
		if o.growing != before {
			continue
		}
		for i := range before.All() {
			o.growth[i] = max(o.growth[i], 0)
			if filled := s.messagesToFill(s.Classes[i], o.growth[i]); filled <= float64(s.Messages/2) {
				o.growing, o.warmUp = o.growing.Without(i), max(o.warmUp, 2*int(filled))
			}
		}
	}
	return o
}

// spareRounds returns how many rounds of the endless lanes fit in a second, after the others have had their time.
func (m *mailbox) spareRounds() float64 {
	spare, round := 1.0, 0.0
	for i, class := range m.Classes {
		if m.endless.Has(sched.Lane(i)) {
			round += float64(class.Weight) * m.cost(class)
		} else {
			spare -= class.Arrival * (1 - m.lanes[i].loss()) * m.cost(class)
		}
	}
	return max(spare, 0) / round
}

// deepest returns the backlog at which a class begins to lose messages.
func (s Scenario) deepest(class Class) float64 {
	depth := class.Arrival * orNever(class.Lifetime)
	if s.Room > 0 {
		depth = min(depth, float64(s.Room))
	}
	return depth
}

// messagesToFill returns how many arrive in all before a class's backlog is at its deepest, by growth or by chance.
func (s Scenario) messagesToFill(class Class, growth float64) float64 {
	depth := s.deepest(class)
	return s.arrival() * min(depth/growth, depth*depth/class.Arrival)
}

// overflow returns the outcome of a class whose backlog grows.
func (s Scenario) overflow(class Class, growth float64) outcome {
	o := outcome{known: true, growing: true, growth: growth}
	if depth := s.deepest(class); !math.IsInf(depth, 1) && growth > 0 {
		o.loss, o.fullAfter = growth/class.Arrival, depth/growth
	}
	if class.Deadline == 0 {
		o.edor = 1 - o.loss
	}
	return o
}
