package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/agent"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/sla"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
)

const (
	// An agent that has been refused tries again so much later. It tries so many homes at a time.
	refusedFor, mostTargets = 5 * time.Second, 8
	// maxStreak bounds how often the rest is doubled.
	maxStreak = 7
)

// obey moves an agent that a pin or a drain leaves no choice, and reports whether it has been busy with that.
func (w *watch) obey() bool {
	back := w.Agents.Where(w.agent).Reason.GetReturnTo()
	why, targets := &agent.Reason{}, []string(nil)
	switch {
	case !w.Agents.Fits(w.agent, w.Name):
		why.Cause, targets = workflow.ForPin, w.refuges()
	case w.drained():
		why.Cause, why.ReturnTo, targets = workflow.ForDrain, cmp.Or(back, w.Name), w.refuges()
	case back != "" && w.open(w.agent, back, workflow.ForResume):
		why.Cause, targets = workflow.ForResume, []string{back}
	default:
		if w.stranded {
			w.stranded, w.hindrance, w.notBefore = false, "", time.Time{}
		}
		return false
	}
	if time.Now().Before(w.notBefore) {
		return !w.stranded
	}
	_, err := w.move(targets, func(string) *agent.Reason { return why }, nil)
	w.stranded = err != nil && !errors.Is(err, agent.ErrBusy)
	if pin, pinned := w.terms.Pin(w.agent.Agent); pinned && len(targets) == 0 {
		w.hindrance = "it is pinned to " + pin.Place() + ", where every node is drained or down"
	}
	return !w.stranded
}

// goBack sends an agent to its origin, which was out of reach when its process was deleted.
func (w *watch) goBack() {
	if time.Now().After(w.notBefore) {
		_, _ = w.move([]string{w.agent.Origin}, func(string) *agent.Reason { return &agent.Reason{Cause: workflow.ForDeletion} }, nil) // or it tries again
	}
}

// refuges returns all the homes that the agent may go to: those that serve its goal best, and then the nearest.
func (w *watch) refuges() (homes []string) {
	roster := w.Node.Roster()
	all := slices.DeleteFunc(roster.Homes(), func(g *manager.Group) bool { return !w.open(w.agent, g.Name, workflow.ForDrain) })
	rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	var ranked []sla.Choice
	if w.hasGoal() {
		ranked = w.terms.Rank(w.situation(w.agent, &w.knowledge), w.known(false))
	}
	rank := func(g *manager.Group) uint {
		return uint(slices.IndexFunc(ranked, func(c sla.Choice) bool { return c.Home == g.Name }))
	} // which puts -1 last
	distance := func(g *manager.Group) time.Duration {
		if g.Site() == roster.Group(w.Name).GetCluster() {
			return -1
		}
		return w.Node.Map.Cost(g.Site())
	}
	slices.SortStableFunc(all, func(a, b *manager.Group) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(distance(a), distance(b)))
	})
	for _, g := range all {
		homes = append(homes, g.Name)
	}
	return homes
}

var errNowhere = errors.New("every other node is drained or down")

// move takes the first of some homes that has it.
func (w *watch) move(targets []string, why func(to string) *agent.Reason, view map[string]string) (to string, err error) {
	err = errNowhere
	for _, to = range targets[:min(len(targets), mostTargets)] {
		if err = w.Agents.Move(w.term, w.agent, to, why(to), view); err == nil || errors.Is(err, agent.ErrBusy) {
			break
		}
	}
	if errors.Is(err, agent.ErrBusy) { // by lot, or two that have met would meet again
		w.notBefore = time.Now().Add(rand.N(2 * lookEvery))
	} else if err != nil {
		w.notBefore, w.hindrance = time.Now().Add(refusedFor), err.Error()
	}
	return to, err
}

// rest is how long the agent stays after its last move. It doubles while moves for the goal follow each other, so that they die down.
func (w *watch) rest() time.Duration {
	why := w.Agents.LastMove(w.agent).GetReason()
	if why == nil || why.Cause == workflow.ForPin {
		return 0
	}
	return min(w.terms.Rest, 365*24*time.Hour) << min(why.Streak, maxStreak)
}

// improve moves the agent if it has a better place, and returns what that should save. It is pending if that cannot be said or done yet.
func (w *watch) improve(excess float64, cause string) (saved float64, pending bool) {
	s, stayed := w.situation(w.agent, &w.knowledge), max(time.Since(w.began), w.Shard.Now().Sub(time.UnixMilli(w.epoch))) // which is by another clock
	resting, engines := stayed < w.rest(), w.known(true)
	if probeFor("", w.terms.Goal, s) == nil { // so it need not wait for a survey to see where a neighbour is
		for _, at := range w.candidates(s) {
			engines = append(engines, sla.Engine{Home: at})
		}
	} else if !w.engines[w.Name].sure {
		return 0, true
	}
	better, now := w.terms.Better(s, engines, excess)
	switch {
	case len(better) == 0 || !w.terms.Moves:
		if !w.stranded {
			w.hindrance = ""
		}
		return 0, resting && !s.Informed()
	case resting:
		w.hindrance = "it rests after its last move"
		return 0, true
	case time.Now().Before(w.notBefore):
		return 0, w.hindrance == ""
	}
	targets, costs, streak := []string(nil), map[string]float64{}, uint32(0)
	for _, c := range better {
		if _, seen := costs[c.Home]; !seen {
			targets, costs[c.Home] = append(targets, c.Home), c.Cost
		}
	}
	if last := w.Agents.Where(w.agent).Reason; last.GetDetail() != "" && stayed < 4*w.rest() {
		streak = last.Streak + 1
	}
	to, err := w.move(targets, func(to string) *agent.Reason {
		detail := fmt.Sprintf("for %s, its own cost is %s at %s, and %s at %s",
			w.terms.Text, w.terms.Show(now), w.Agents.NodeOf(w.Name), w.terms.Show(costs[to]), w.Agents.NodeOf(to))
		return &agent.Reason{Cause: cause, Before: now, After: costs[to], Detail: detail, Streak: streak}
	}, s.Homes)
	if err != nil {
		return 0, errors.Is(err, agent.ErrBusy)
	}
	return w.terms.Gain(now, costs[to]), false
}

// orderWithin is how long an operator's order waits for other moves.
const orderWithin = 10 * time.Second

// Order moves this home's agents of one name to a node.
func (p *Placer) Order(ctx context.Context, process, called, node string) (moved workflow.Moved, err error) {
	agents, err := p.Agents.AgentsOf(process)
	if err != nil {
		return moved, err
	}
	name, err := sla.AgentCalled(called, process, agents)
	if err != nil {
		return moved, wsn.ResourceUnknown.Faultf("%v", err)
	}
	to := p.Node.Roster().HomeAt(node)
	if to == "" {
		return moved, wsn.ResourceUnknown.Faultf("there is no node %.80q with the role access", node)
	}
	for _, n := range p.Agents.Residents(process) {
		if n.Agent != name {
			continue
		} else if to == p.Name {
			moved.Stayed++
		} else if err := p.insist(ctx, n, to); err != nil {
			moved.Refusals = append(moved.Refusals, err.Error())
		} else {
			moved.From = append(moved.From, p.Agents.NodeOf(p.Name))
		}
	}
	return moved, nil
}

func (p *Placer) insist(ctx context.Context, n agent.Name, to string) error {
	for giveUp := time.Now().Add(orderWithin); ; {
		err := p.Agents.Move(ctx, n, to, &agent.Reason{Cause: workflow.ForOperator}, nil)
		if !errors.Is(err, agent.ErrBusy) || p.Agents.Where(n).Home != p.Name || time.Now().After(giveUp) || retry.Wait(ctx, rand.N(lookEvery)) != nil {
			return err
		}
	}
}
