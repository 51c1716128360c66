package agent

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics are those of all the agents on a node.
type Metrics struct {
	ended, messages, moves *prometheus.CounterVec
	Violations             *prometheus.CounterVec
	// Overhead counts the bytes of questions and their answers, by what they are for.
	Overhead *prometheus.CounterVec
}

// NewMetrics registers them.
func NewMetrics(registry prometheus.Registerer) *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"process"}, labels...))
	}
	return &Metrics{
		ended:      counter("workflow_instances_ended_total", "Instances of processes that have ended: completed or faulted.", "outcome"),
		messages:   counter("workflow_messages_total", "Messages that agents have sent to other homes: work, coordination or cleanup.", "kind"),
		moves:      counter("workflow_moves_total", "Agents that have left the node.", "cause"),
		Violations: counter("workflow_sla_violations_total", "How often the threshold of an SLA has been broken."),
		Overhead:   counter("workflow_placement_bytes_total", "Bytes spent on placing agents: probing or moving.", "purpose"),
	}
}
