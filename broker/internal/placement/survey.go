package placement

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/agent"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/sla"
	"github.com/belfry-mq/belfry/cluster/manager"
)

const (
	// probeEvery is how often an agent that has work surveys its candidates.
	probeEvery = 2 * time.Second
	// It considers so many other homes of its cluster, and keeps so many of the best that it has come by.
	mates, keptCandidates = 3, 3
	// maxTrips bounds those in a Probe.
	maxTrips = 64
)

// estimate is the running average of a home's answers.
type estimate struct {
	sla.Engine
	// sure says that it rests on more than one, or needs none.
	sure bool
}

// probeFor names the estimators that a goal needs. It is nil if the agent's own counts say all.
func probeFor(process string, g sla.Goal, s *sla.Situation) *Probe {
	p := &Probe{
		Load: g.Weights.Has(sla.EngineLoad, sla.EngineResources), Busy: g.Weights.Has(sla.EngineResources),
		Commit: g.Weights.Has(sla.TaskComplexity), Effort: g.Weights.Has(sla.TaskComplexity, sla.Marshalling),
	}
	if g.Weights.Has(sla.MessageLatency) {
		p.Trips = slices.Collect(maps.Values(s.Homes))
	}
	if g.Weights.Has(sla.ServiceLatency, sla.ServiceExecution) {
		p.Trips = slices.AppendSeq(p.Trips, maps.Keys(s.Services))
	}
	if slices.Sort(p.Trips); proto.Size(p) == 0 {
		return nil
	}
	p.Process, p.Trips = process, slices.Compact(p.Trips)
	p.Trips = p.Trips[:min(len(p.Trips), maxTrips)]
	return p
}

// candidates returns the homes of the agent's neighbours and services, some of its cluster, and the best that it has found.
func (w *watch) candidates(s *sla.Situation) []string {
	homes := slices.AppendSeq(slices.Collect(maps.Values(s.Homes)), maps.Keys(s.Services))
	roster := w.Node.Roster()
	near := slices.DeleteFunc(roster.Homes(), func(g *manager.Group) bool { return g.Name == w.Name || g.Site() != roster.Group(w.Name).GetCluster() })
	for _, g := range near[:min(len(near), mates)] {
		homes = append(homes, g.Name)
	}
	found := slices.DeleteFunc(w.terms.Rank(s, w.known(false)), func(c sla.Choice) bool { return c.Home == w.Name || slices.Contains(homes, c.Home) })
	for _, c := range found[:min(len(found), keptCandidates)] {
		homes = append(homes, c.Home)
	}
	return slices.DeleteFunc(homes, func(at string) bool { return !w.open(w.agent, at, workflow.ForGoal) })
}

// open reports whether an agent may go to another home.
func (p *Placer) open(n agent.Name, at, cause string) bool {
	return at != p.Name && p.Agents.Admits(n, at, cause) == nil && !p.Node.Down(at)
}

// known returns the estimates of the homes, or only the sure ones.
func (k *knowledge) known(sure bool) (engines []sla.Engine) {
	for _, e := range k.engines {
		if e.sure || !sure {
			engines = append(engines, e.Engine)
		}
	}
	return engines
}

// survey probes this home and the candidates, and takes one step of the random walk. The caller has the turn.
func (w *watch) survey() {
	s := w.situation(w.agent, &w.knowledge)
	probe, homes := probeFor(w.agent.Process, w.terms.Goal, s), append(w.candidates(s), w.Name)
	if pin, _ := w.terms.Pin(w.agent.Agent); w.walk == "" && (pin.Node == "" || pin.Node != w.Agents.NodeOf(w.Name)) {
		w.walk = w.onward()
	}
	if w.walk != "" {
		homes = append(homes, w.walk)
	}
	slices.Sort(homes)
	homes = slices.Compact(homes)
	answers := make([]*Estimate, len(homes))
	var probing sync.WaitGroup
	for i, at := range homes {
		if answers[i] = new(Estimate); probe != nil {
			probing.Go(func() { answers[i] = w.probe(at, probe) })
		}
	}
	probing.Wait()
	engines, walked := map[string]estimate{}, w.walk
	w.walk = ""
	for i, at := range homes {
		if at == walked {
			w.walk = answers[i].GetOnward()
		}
		if e := answers[i]; e != nil && (at == w.Name || w.open(w.agent, at, workflow.ForGoal)) {
			old, seen := w.engines[at]
			next := sla.Engine{Home: at, Load: e.Load, Busy: e.Busy, Commit: e.Commit, Effort: e.Effort, Trips: e.Trips}
			if at == w.Name {
				next.Ahead = w.estimators.clocks(probe.GetTrips())
			}
			engines[at] = estimate{old.Then(next), seen || probe == nil}
		}
	}
	w.engines, w.probedAt = engines, time.Now()
}

// probe returns nil if a home does not answer.
func (p *Placer) probe(at string, probe *Probe) *Estimate {
	ctx, cancel := context.WithTimeout(p.term, 2*estimateWithin)
	defer cancel()
	if at == p.Name {
		return p.estimate(ctx, probe)
	}
	e := new(Estimate)
	err := p.Node.Call(ctx, at, probeService, probe, e)
	if p.spent(probe.Process, proto.Size(probe)+proto.Size(e)); err != nil {
		return nil
	}
	return e
}

func (p *Placer) spent(process string, bytes int) {
	p.Metrics.Overhead.WithLabelValues(process, "probing").Add(float64(bytes))
}

// onward returns by lot a home of this cluster, or of one that has a link with it, or else "".
func (p *Placer) onward() string {
	roster := p.Node.Roster()
	own, direct := roster.Group(p.Name).GetCluster(), roster.Direct(p.Rules().Policy)
	neighbours := slices.DeleteFunc(roster.Homes(), func(g *manager.Group) bool {
		return g.Name == p.Name || g.Site() != own && !direct(own, g.Site()) || p.Node.Down(g.Name)
	})
	if len(neighbours) == 0 {
		return ""
	}
	return neighbours[rand.IntN(len(neighbours))].Name
}
