package placement

import (
	"cmp"
	"fmt"

	"github.com/belfry-mq/belfry/broker/internal/agent"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/status"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/sla"
)

// Report returns what this home has of a process's. Only the coordinator's has the state of the goal.
func (p *Placer) Report(process string) (workflow.SLAReport, error) {
	r, terms := workflow.SLAReport{Process: process, Branches: p.Agents.Branches(process)}, p.Agents.SLA(process)
	if _, err := p.Agents.AgentsOf(process); err != nil {
		return r, err
	} else if terms != nil {
		r.SLA, r.SetAt, r.Goal, r.Threshold = terms.Terms.Text, shard.Time(terms.Terms.SetAt), terms.Text, terms.Threshold
	}
	for _, n := range p.Agents.Residents(process) {
		k := p.watching(n).now()
		if k.terms != terms {
			k = new(knowledge)
		}
		if r.Agents = append(r.Agents, p.place(n, terms, k)); n.Agent == "" && r.Goal != "" {
			p.verdict(&r, n, terms, k)
		}
	}
	return r, nil
}

func (p *Placer) verdict(r *workflow.SLAReport, coordinator agent.Name, terms *agent.SLA, k *knowledge) {
	if r.State = workflow.Measuring; k.lastCost != nil {
		r.Cost = &workflow.Cost{Value: *k.lastCost, Text: terms.Show(*k.lastCost)}
	}
	if standing := p.Agents.Standing(coordinator); terms.Aim == sla.Under && standing.SetAt == terms.Terms.SetAt {
		r.State, r.Since, r.Cost = standing.State, shard.Time(standing.Since), cmp.Or(r.Cost, &workflow.Cost{Value: standing.Cost, Text: terms.Show(standing.Cost)})
	} else if terms.Aim != sla.Under && r.Cost != nil {
		r.State = workflow.Pursued
	}
}

func (p *Placer) place(n agent.Name, terms *agent.SLA, k *knowledge) workflow.AgentPlace {
	pin, _ := terms.Pin(n.Agent)
	place := workflow.AgentPlace{Agent: n.Called(), Node: p.Agents.NodeOf(p.Name), Origin: p.Agents.NodeOf(n.Origin), Pin: pin.Place(), Hindrance: k.hindrance, Candidates: []workflow.Candidate{}}
	if at := p.Agents.LastMove(n); at != nil {
		place.LastMove = &workflow.AgentMove{At: shard.Time(at.Epoch), From: p.Agents.NodeOf(at.From), Cause: at.Reason.Cause, Detail: at.Reason.Detail}
	}
	if k.hasGoal() {
		for _, c := range k.terms.Rank(p.situation(n, k), k.known(false)) {
			place.Candidates = append(place.Candidates, workflow.Candidate{Node: p.Agents.NodeOf(c.Home), Cost: workflow.Cost{Value: c.Cost, Text: k.terms.Show(c.Cost)}})
		}
	}
	return place
}

// Troubles returns the thresholds that are broken, and the pins that are not kept.
func (p *Placer) Troubles() (problems []status.Problem) {
	for _, process := range p.Agents.Deployed() {
		if p.Agents.SLA(process) == nil {
			continue
		}
		add := func(advice, format string, args ...any) {
			problems = append(problems, status.Problem{What: fmt.Sprintf(format, args...), Advice: advice, Resource: workflow.Path + process + "/sla"})
		}
		switch r, _ := p.Report(process); r.State { // which has none if it has just been deleted
		case workflow.Violated:
			add("", "the process %s misses its goal, %s", process, r.Goal)
		case workflow.Unreachable:
			add("speed up its services or links, loosen its pins, or change its goal", "the process %s cannot reach its goal, %s, by moving agents", process, r.Goal)
		}
		for _, n := range p.Agents.Residents(process) {
			if k := p.watching(n).now(); k.stranded && !p.Agents.Fits(n, p.Name) {
				add("mend that, or change the pin", "the agent %s of the process %s cannot go where it is pinned: %s", n.Called(), process, k.hindrance)
			}
		}
	}
	return problems
}
