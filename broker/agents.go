package broker

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/broker/internal/agent"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/link"
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/cluster"
)

func (b *Broker) newAgents(home string, services *service.Services) *agent.Agents {
	return agent.New(agent.Config{
		Name: home, Node: b.node, Services: services, Work: b.calls, Allows: b.client.Allows, Ended: b.ended, Random: b.random, Log: b.config.Log,
	})
}

func (b *Broker) agentsOf(h *home.Home) (*agent.Agents, error) {
	if t := b.shards.term(h.Exchange.Name); t != nil {
		return t.agents, nil
	}
	return nil, cluster.ErrNotLeader
}

// homeOfProcess returns "" if none is deployed by that name. Any home knows, and a node that leads none asks its own.
func (b *Broker) homeOfProcess(ctx context.Context, name string) (string, error) {
	for _, t := range b.shards.homes() {
		if at := t.agents.HomeOf(name); at != "" {
			return at, nil
		}
	}
	own, err := b.relay.Own()
	if err != nil || b.shards.term(own) != nil {
		return "", err
	}
	answer, err := link.Ask(ctx, b.node, own, &home.Question{About: &home.Question_Process{Process: name}})
	return append(answer.GetNames(), "")[0], err
}

// processMetrics counts the instances of the processes whose homes the node leads.
type processMetrics struct{ *Broker }

var runningMetric = prometheus.NewDesc("process_instances", "Instances of processes that are running.", []string{"process"}, nil)

func (processMetrics) Describe(to chan<- *prometheus.Desc) { to <- runningMetric }

func (m processMetrics) Collect(to chan<- prometheus.Metric) {
	counts := map[string]int64{}
	for _, t := range m.shards.homes() {
		for name, count := range t.agents.Running() {
			counts[name] += count
		}
	}
	for name, count := range counts {
		to <- prometheus.MustNewConstMetric(runningMetric, prometheus.GaugeValue, float64(count), name)
	}
}
