package placement

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/agent"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/sla"
)

// watch is what a home has learnt about one of its agents.
type watch struct {
	*Placer
	agent agent.Name
	// epoch is that of its residence.
	epoch int64
	began time.Time

	// turn is held to change what it knows, and to move the agent.
	turn sync.Mutex
	knowledge
	// shown is a copy of that for others.
	shown   atomic.Pointer[knowledge]
	pushing atomic.Bool
}

// knowledge shares no map with a later one.
type knowledge struct {
	terms   *agent.SLA
	profile sla.Profile
	// costs are those that instances have run up by this agent. The last that was known outlasts a fresh start.
	costs    sla.Average
	lastCost *float64
	// These say when it has last worked, and when the last instance has left it.
	workedAt, sampledAt time.Time

	// engines has the running estimates of this home and of its candidates, and walk the next step of the random walk.
	engines  map[string]estimate
	walk     string
	probedAt time.Time

	// hindrance is why it has not moved. It is stranded if it must, and every home has been tried.
	hindrance string
	stranded  bool
	notBefore time.Time

	breach
}

// now returns nothing of a nil watch.
func (w *watch) now() *knowledge {
	if w == nil || w.shown.Load() == nil {
		return new(knowledge)
	}
	return w.shown.Load()
}

func (w *watch) show() { w.shown.Store(new(w.knowledge)) }

// act does what is due. The caller has the turn.
func (w *watch) act() {
	defer w.show()
	if w.learn(); w.obey() || !w.hasGoal() {
		return
	}
	if w.workedAt.After(w.probedAt) && time.Since(w.probedAt) > probeEvery {
		w.survey()
	}
	if w.terms.Aim == sla.Under {
		w.judge()
	} else if time.Since(w.workedAt) < 2*probeEvery+w.rest() {
		w.improve(0, workflow.ForGoal)
	}
}

func (k *knowledge) hasGoal() bool { return k.terms != nil && k.terms.Aim != sla.None }

// learn takes in what the agent has done.
func (w *watch) learn() {
	terms := w.Agents.SLA(w.agent.Process)
	if terms != w.terms {
		if w.terms != nil && (terms == nil || terms.Weights != w.terms.Weights) {
			w.Agents.Refresh(w.agent)
			w.costs, w.lastCost, w.engines = sla.Average{}, nil, nil
		}
		w.terms, w.breach, w.notBefore, w.hindrance, w.probedAt = terms, breach{}, time.Time{}, "", time.Time{}
		w.withdraw()
	}
	usage, now := w.Agents.Usage(w.agent, w.engines[w.Name].Engine), time.Now()
	if usage.Steps > 0 {
		w.profile, w.workedAt = w.profile.Then(usage.Work, now.Sub(w.workedAt)), now
	}
	if usage.Costs.Count > 0 {
		if w.costs, w.sampledAt = w.costs.Then(usage.Costs, now.Sub(w.sampledAt)), now; w.costs.Known() || w.lastCost == nil {
			w.lastCost = new(w.costs.Value())
		}
	}
}

// situation returns what the agent is to choose by.
func (p *Placer) situation(n agent.Name, k *knowledge) *sla.Situation {
	s := &sla.Situation{Work: k.profile.Work, Homes: map[string]string{}, Kept: float64(p.Agents.Kept(n)), Here: k.engines[p.Name].Engine}
	s.Here.Home = p.Name
	for neighbour := range s.Agents {
		s.Homes[neighbour] = p.Agents.Where(agent.ParseName(neighbour)).Home
	}
	return s
}
