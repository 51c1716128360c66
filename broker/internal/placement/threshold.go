package placement

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/agent"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/sla"
	"github.com/belfry-mq/belfry/cluster/peer"
)

// Each agent holds the cost that instances have run up against the threshold. If that is broken it takes its best
// place, and then pushes what is left back on those that send to it. The coordinator comes last, and so has the verdict.

const pushService = "placement-push"

const (
	// holdFor is how long the average must stay on one side of the threshold for that to count.
	holdFor = 2 * time.Second
	// After so many pushes in vain the goal is out of reach, and they become more seldom.
	hopelessAfter, hopelessEvery = 3, 10 * time.Second
	pushWithin                   = time.Minute
)

// breach says how the average stands to the threshold.
type breach struct {
	over  bool
	since time.Time
	// pushedAt is when the last push has ended, and inVain counts those in a row that have found nothing to do.
	pushedAt time.Time
	inVain   int
}

func (b breach) holds() bool { return !b.since.IsZero() && time.Since(b.since) >= holdFor }

// judge has the coordinator say when its verdict changes. The caller has the turn.
func (w *watch) judge() {
	if !w.costs.Known() {
		return
	}
	if over := w.costs.Value() > w.terms.Threshold; over != w.over || w.since.IsZero() {
		w.breach = breach{over: over, since: time.Now()}
	}
	if w.agent.Agent != "" || !w.holds() {
		return
	}
	switch standing := w.Agents.Standing(w.agent); {
	case standing.SetAt != w.terms.Terms.SetAt && broken(standing):
		w.withdraw()
	case w.over && !broken(standing):
		if w.declare(workflow.Violated, slog.LevelWarn, "violated", "SLAViolated", "is broken") {
			w.Metrics.Violations.WithLabelValues(w.agent.Process).Inc()
		}
	case w.over && w.inVain >= hopelessAfter && standing.State == workflow.Violated:
		w.declare(workflow.Unreachable, slog.LevelWarn, "unreachable", "SLAUnreachable", "cannot be met by moving agents")
	case !w.over && broken(standing):
		w.declare(workflow.Met, slog.LevelInfo, "recovered", "SLARecovered", "is met again")
	case !w.over && standing.SetAt != w.terms.Terms.SetAt:
		_ = w.Agents.Declare(w.agent, w.standing(workflow.Met)) // or the next look does
	}
}

func broken(s *agent.Standing) bool {
	return s.State == workflow.Violated || s.State == workflow.Unreachable
}

func (w *watch) standing(state string) *agent.Standing {
	return &agent.Standing{State: state, Since: w.Shard.Now().UnixMilli(), Goal: w.terms.Text, SetAt: w.terms.Terms.SetAt, Cost: w.costs.Value()}
}

// declare reports whether it has. If not, the next look tries again.
func (w *watch) declare(state string, level slog.Level, topic, element, verdict string) bool {
	process, cost := w.agent.Process, w.costs.Value()
	event := agent.Event(process, "sla/"+topic, element, "the goal "+verdict+": it is at "+w.terms.Show(cost),
		"goal", w.terms.Text, "cost", sla.Round(cost), "threshold", sla.Round(w.terms.Threshold))
	if w.Agents.Declare(w.agent, w.standing(state), event) != nil {
		return false
	}
	w.Log.Log(w.term, level, "the goal of a process "+verdict, "process", process, "goal", w.terms.Text, "cost", w.terms.Show(cost))
	return true
}

// withdraw ends the alarm about a goal that no longer holds.
func (w *watch) withdraw() {
	standing, terms := w.Agents.Standing(w.agent), w.Agents.SLA(w.agent.Process)
	if broken(standing) && (terms == nil || terms.Terms.SetAt != standing.SetAt) {
		event := agent.Event(w.agent.Process, "sla/withdrawn", "SLAWithdrawn", "the goal that was broken has been changed or removed", "goal", standing.Goal)
		_ = w.Agents.Declare(w.agent, &agent.Standing{State: workflow.Measuring}, event) // or it has moved, and does so there
	}
}

// pushBack seeks relief if that is due. It does not hold the turn while others work, since they may push on this agent too.
func (w *watch) pushBack() {
	if !w.pushing.CompareAndSwap(false, true) {
		return
	}
	defer w.pushing.Store(false)
	k, pause := w.now(), probeEvery
	if k.inVain >= hopelessAfter {
		pause = hopelessEvery
	}
	if !k.over || !k.holds() || !k.terms.Moves || !k.costs.Known() || !k.sampledAt.After(k.pushedAt) || time.Since(k.pushedAt) < pause {
		return
	}
	ctx, cancel := context.WithTimeout(w.term, pushWithin)
	defer cancel()
	relief := w.relieve(ctx, &Push{Excess: k.costs.Value() - k.terms.Threshold}, workflow.ForGoal)
	w.turn.Lock()
	defer w.turn.Unlock()
	defer w.show()
	switch w.pushedAt = time.Now(); {
	case relief.Saved > 0: // so what has been measured is out of date
		w.Agents.Refresh(w.agent)
		w.costs, w.inVain = sla.Average{}, 0
	case !relief.Pending && w.terms == k.terms:
		w.inVain++
	}
}

func (p *Placer) pushed(ctx context.Context, _ *peer.Stream, push *Push) (*Relief, error) {
	n := agent.ParseName(push.Agent)
	if w := p.watching(n); w != nil && p.Agents.Where(n).Epoch == w.epoch {
		return w.relieve(ctx, push, workflow.ForPushBack), nil
	}
	return &Relief{Pending: true, Asked: append(push.Asked, push.Agent)}, nil // it has just moved
}

// relieve moves the agent if that helps, and asks its predecessors for the rest, the busiest first.
func (w *watch) relieve(ctx context.Context, push *Push, cause string) *Relief {
	r := &Relief{Asked: append(push.Asked, w.agent.String())}
	w.turn.Lock()
	if w.learn(); w.hasGoal() && !w.workedAt.IsZero() {
		if time.Since(w.probedAt) > readingLasts {
			w.survey()
		}
		r.Saved, r.Pending = w.improve(push.Excess, cause)
	}
	flows := w.profile.Agents
	w.show()
	w.turn.Unlock()
	for _, name := range slices.SortedFunc(maps.Keys(flows), func(a, b string) int { return cmp.Compare(flows[b].Received, flows[a].Received) }) {
		n := agent.ParseName(name)
		if r.Saved >= push.Excess || flows[name].Received == 0 || n.Process == "" || slices.Contains(r.Asked, name) {
			continue
		}
		further, answer := &Push{Agent: name, Excess: push.Excess - r.Saved, Asked: r.Asked}, new(Relief)
		if w.Node.Call(ctx, w.Agents.Where(n).Home, pushService, further, answer) != nil {
			answer = &Relief{Pending: true, Asked: append(r.Asked, name)}
		}
		w.spent(n.Process, proto.Size(further)+proto.Size(answer))
		r.Saved, r.Pending, r.Asked = r.Saved+answer.Saved, r.Pending || answer.Pending, answer.Asked
	}
	return r
}
