// Package sla reads a process's goal, and works out where an agent would serve it best. It follows Muthusamy and Jacobsen,
// "SLA-Driven Distributed Application Development". It has no clock or socket, and is no part of the offered API.
package sla

import "slices"

// Component is one kind of cost.
type Component int

// The paper's nine components, and what services charge. Times are in seconds.
const (
	MessageRate Component = iota
	MessageSize
	MessageLatency
	EngineLoad
	EngineResources
	TaskComplexity
	ServiceLatency
	ServiceExecution
	Marshalling
	Price
	components
)

var componentNames = [components]string{
	"message-rate", "message-size", "message-latency", "engine-load", "engine-resources", "task-complexity",
	"service-latency", "service-execution", "marshalling", "price",
}

func (c Component) String() string { return componentNames[c] }

// times are those that add up along a path, and not over branches that run side by side.
var times = []Component{MessageLatency, TaskComplexity, ServiceLatency, ServiceExecution, Marshalling}

// Costs has an amount, or a weight, for each component.
type Costs [components]float64

func weighing(all ...Component) (weights Costs) {
	for _, c := range all {
		weights[c] = 1
	}
	return weights
}

// Has reports whether any of some components counts.
func (w Costs) Has(among ...Component) bool {
	return slices.ContainsFunc(among, func(c Component) bool { return w[c] != 0 })
}

// Only reports whether no others count.
func (w Costs) Only(among ...Component) bool {
	for _, c := range among {
		w[c] = 0
	}
	return w == Costs{}
}

// Timed reports whether only times count.
func (w Costs) Timed() bool { return w.Only(times...) }

// Weigh returns the weighted sum of some costs. One that does not count may be infinite.
func (w Costs) Weigh(costs Costs) (sum float64) {
	for c, weight := range w {
		if weight != 0 {
			sum += weight * costs[c]
		}
	}
	return sum
}
