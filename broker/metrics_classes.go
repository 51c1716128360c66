package broker

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
)

var (
	ofClasses descriptions

	classMessages = ofClasses.add("class_messages_total",
		"Copies that have left, by class and outcome: on_time, late, or lost by expiry, eviction or rejection.", "class", "outcome")
	classEDOR    = ofClasses.add("class_edor", "The share of all those that was on time.", "class")
	classBacklog = ofClasses.add("class_backlog_messages", "Copies that wait for a consumer or a link.", "class")
	rulesVersion = ofClasses.add("priority_rules_version", "That of the priority rules in force here.")
)

// classMetrics collects those whose labels come and go with the priority rules.
type classMetrics struct{ *Broker }

func (classMetrics) Describe(to chan<- *prometheus.Desc) { ofClasses.describe(to) }

func (b classMetrics) Collect(metrics chan<- prometheus.Metric) {
	rules, kept, led := b.rulesInForce(), b.keptSummaries(), summaries{}
	for _, t := range b.shards.terms() {
		led[t.Name] = []*mailbox.Summary{t.leader.Mailboxes.Summary()}
	}
	metrics <- prometheus.MustNewConstMetric(rulesVersion, prometheus.GaugeValue, float64(rules.PrioritiesFrom.GetVersion()))
	classes := rules.Classes()
	for index, class := range classes.List {
		score := func(of func(*mailbox.Score) int64) func(*mailbox.Summary) int64 {
			return func(s *mailbox.Summary) (sum int64) {
				for lane, score := range s.Scores {
					if classes.Index(sched.Lane(lane)) == index {
						sum += of(score)
					}
				}
				return sum
			}
		}
		onTime, late, lost := kept.sum(score((*mailbox.Score).GetOnTime)), kept.sum(score((*mailbox.Score).GetLate)), kept.sum(score((*mailbox.Score).GetLost))
		for outcome, count := range map[string]float64{"on_time": onTime, "late": late, "lost": lost} {
			metrics <- prometheus.MustNewConstMetric(classMessages, prometheus.CounterValue, count, class.Name, outcome)
		}
		if all := onTime + late + lost; all > 0 {
			metrics <- prometheus.MustNewConstMetric(classEDOR, prometheus.GaugeValue, onTime/all, class.Name)
		}
		metrics <- prometheus.MustNewConstMetric(classBacklog, prometheus.GaugeValue, led.sum(score((*mailbox.Score).GetWaiting)), class.Name)
	}
}
