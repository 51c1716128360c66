package broker

import (
	"context"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/broker/internal/agent"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/link"
	"github.com/belfry-mq/belfry/broker/internal/placement"
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/workflow"
)

func (b *Broker) newAgents(home string, services *service.Services) *agent.Agents {
	return agent.New(agent.Config{
		Name: home, Node: b.node, Services: services, Work: b.calls, Client: b.client, Metrics: b.agentMetrics, Random: b.random, Log: b.config.Log,
	})
}

func (b *Broker) startPlacer(t *term) (stop func()) {
	t.placer, stop = placement.Start(placement.Config{
		Name: t.Name, Node: b.node, Shard: t.leader, Agents: t.agents, Client: b.client, Rules: b.rulesInForce, Metrics: b.agentMetrics, Log: b.config.Log,
	})
	return stop
}

// homesOfProcess returns none if none is deployed by that name. Any home knows, and a node that leads none asks its own.
func (b *Broker) homesOfProcess(ctx context.Context, name string) (home.OfProcess, error) {
	for _, t := range b.shards.homes() {
		if at := t.agents.HomesOf(name); at.Door != "" {
			return at, nil
		}
	}
	own, err := b.relay.Own()
	if err != nil || b.shards.term(own) != nil {
		return home.OfProcess{}, err
	}
	answer, err := link.Ask(ctx, b.node, own, &home.Question{About: &home.Question_Process{Process: name}})
	names := append(answer.GetNames(), "", "")
	return home.OfProcess{Door: names[0], Coordinator: names[1]}, err
}

// processMetrics has the figures of the agents at the homes that the node leads.
type processMetrics struct{ *Broker }

var (
	ofProcesses descriptions

	runningMetric   = ofProcesses.add("workflow_instances", "Instances of processes that are running.", "process")
	costMetric      = ofProcesses.add("workflow_sla_cost", "The running average of an instance's cost, by its process's goal.", "process")
	thresholdMetric = ofProcesses.add("workflow_sla_threshold", "What that is to stay under.", "process")
	violatedMetric  = ofProcesses.add("workflow_sla_violated", "1 while it does not.", "process")
	branchesMetric  = ofProcesses.add("workflow_branches_total", "How often each arm of an if, a pick or a loop has been taken.", "process", "line", "activity", "arm")
)

func (processMetrics) Describe(to chan<- *prometheus.Desc) { ofProcesses.describe(to) }

func (m processMetrics) Collect(to chan<- prometheus.Metric) {
	counts, verdicts, branches := map[string]int64{}, map[string]workflow.SLAReport{}, map[string][]workflow.Branch{}
	for _, t := range m.shards.homes() {
		for name, count := range t.agents.Running() {
			counts[name] += count
		}
		for _, name := range t.agents.Deployed() {
			if branches[name] = append(branches[name], t.agents.Branches(name)...); t.agents.SLA(name) == nil {
				continue
			} else if r, err := t.placer.Report(name); err == nil && r.State != "" {
				verdicts[name] = r
			}
		}
	}
	gauge := func(d *prometheus.Desc, name string, value float64) {
		to <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, name)
	}
	for name, count := range counts {
		gauge(runningMetric, name, float64(count))
	}
	for name, r := range verdicts {
		if r.Cost != nil {
			gauge(costMetric, name, r.Cost.Value)
		}
		if r.Threshold > 0 {
			gauge(thresholdMetric, name, r.Threshold)
			gauge(violatedMetric, name, map[string]float64{workflow.Violated: 1, workflow.Unreachable: 1}[r.State])
		}
	}
	for name, all := range branches {
		for _, b := range workflow.SumBranches(all) {
			to <- prometheus.MustNewConstMetric(branchesMetric, prometheus.CounterValue, float64(b.Taken), name, strconv.Itoa(b.Line), b.Activity, b.Arm)
		}
	}
}
