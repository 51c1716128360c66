package overlay

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/retry"
)

const (
	governEvery = 300 * time.Millisecond
	// notice is how long a node that is leaving has been unready before it is
	// removed, so that load balancers have turned away from it.
	notice = 2 * time.Second
)

// governor does the work of the manager's leader, for one term.
type governor struct {
	*Node
	leader    *manager.Leader
	authority *peer.Authority

	mu sync.Mutex
	// A new leader starts these clocks again.
	deadSince, leavingSince map[string]time.Time
	// warnAt is when to say next that a group has no leader. Only mend uses it.
	warnAt map[string]time.Time
	health manager.Health
	// The replicas were last placed by this revision and this health. Only mend uses them.
	placedAt uint64
	placedBy manager.Health
}

func (n *Node) govern(ctx context.Context, leader *manager.Leader, authority *peer.Authority) {
	g := &governor{Node: n, leader: leader, authority: authority, deadSince: map[string]time.Time{}, leavingSince: map[string]time.Time{}}
	g.warnAt = map[string]time.Time{}
	group := n.Roster().Manager().Name
	defer n.Offer(group, stateService, peer.Answering(n.watched))()
	if survey := n.Survey(ctx); ctx.Err() == nil { // or its first decision would take the dead for alive
		g.assess(survey)
	}
	defer n.Offer(group, managerService, peer.Answering(g.decide))()
	for ok := true; ok; ok = retry.Wait(ctx, governEvery) == nil {
		if survey := n.Survey(ctx); ctx.Err() == nil {
			g.mend(survey)
		}
	}
}

// mend moves replicas off the nodes that are lost or leaving, and back to those that have returned.
func (g *governor) mend(survey *Survey) {
	health := g.assess(survey)
	for _, group := range survey.State.Roster.Groups {
		if trouble, at := survey.Trouble(group), g.warnAt[group.Name]; trouble == "" || at.IsZero() {
			g.warnAt[group.Name] = time.Now().Add(g.Patience())
		} else if time.Now().After(at) {
			g.config.Log.Warn(trouble)
			g.warnAt[group.Name] = time.Now().Add(time.Minute)
		}
	}
	_, _ = g.leader.Decide(func(state *manager.State, c *manager.Command) error { // a failure ends the term
		// A leader that follows an earlier plan may yet change its members by that.
		current := maps.Clone(survey.Groups)
		maps.DeleteFunc(current, func(_ string, s *cluster.Status) bool {
			return survey.Reports[cluster.NodeOf(s.Leader)].GetRevision() != state.Revision
		})
		c.Roster.Tidy(current, func(n *manager.Node) bool { return health[n.Id].Dead || g.hadNotice(n) })
		alike := func(a, b manager.Condition) bool { a.Load = b.Load; return a == b } // load moves nothing
		if state.Revision != g.placedAt || !maps.EqualFunc(health, g.placedBy, alike) {
			c.Roster.Place(g.config.Host.Policy(state), health)
			g.placedAt, g.placedBy = state.Revision, health
		}
		return nil
	})
}

func (g *governor) hadNotice(n *manager.Node) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.leavingSince[n.Id].IsZero() {
		g.leavingSince[n.Id] = time.Now()
	}
	return time.Since(g.leavingSince[n.Id]) > notice
}

// assess takes a node for dead if it has not answered, and gossip knows no better.
func (g *governor) assess(survey *Survey) manager.Health {
	g.mu.Lock()
	defer g.mu.Unlock()
	health, grace := manager.Health{}, g.config.Host.Policy(survey.State).RebuildAfter
	for _, n := range survey.State.Roster.Nodes {
		report, was := survey.Reports[n.Id], g.health[n.Id]
		news, _ := g.news(n.Id)
		load := cmp.Or(news.GetLoad(), report.GetLoad()) // gossip covers only this node's cluster
		is := manager.Condition{Answering: report != nil, Dead: report == nil && news == nil, DiskFull: load.GetDiskFull(), Load: int(load.GetRequestsPerSecond())}
		if is.Dead && !was.Dead {
			g.deadSince[n.Id] = time.Now()
		}
		is.Lost = is.Dead && grace > 0 && time.Since(g.deadSince[n.Id]) > grace
		switch health[n.Id] = is; {
		case is.Lost && !was.Lost:
			g.config.Log.Warn("a node is still down: its replicas move if others can take them", "node", n.Name, "after", grace)
		case is.Dead && !was.Dead:
			g.config.Log.Warn("a node does not answer", "node", n.Name, "address", n.Address)
		case was.Dead && !is.Dead:
			g.config.Log.Info("a node answers again", "node", n.Name)
		}
	}
	g.health = health
	return health
}

func (g *governor) lastHealth() manager.Health {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.health
}

func (g *governor) decide(ctx context.Context, _ *peer.Stream, request *manager.Request) (*manager.Reply, error) {
	if version := request.GetRecall(); version != 0 {
		return &manager.Reply{Recalled: g.leader.Recall(version)}, nil
	}
	if p := request.GetChange().GetPriorities(); p != nil { // which takes a while, and so comes before the turn to decide
		summary, err := g.config.Host.Summarise(p.Document)
		if err != nil {
			return nil, peer.Refusal(err.Error())
		}
		p.Summary, p.StoredAt = summary, time.Now().UnixMilli()
	}
	survey := new(Survey)
	if request.GetOrder().GetVerb() >= manager.Verb_VERB_REMOVE || request.GetLose() != nil {
		survey = g.surveyAfterElections(ctx, g.Roster().Groups...)
		g.assess(survey)
	}
	reply := new(manager.Reply)
	var err error
	reply.State, err = g.leader.Decide(func(state *manager.State, c *manager.Command) (err error) {
		policy := g.config.Host.Policy(state)
		switch what := request.What.(type) {
		case *manager.Request_Change:
			c.Settings, c.Definitions, c.Priorities = what.Change.Settings, what.Change.Definitions, what.Change.Priorities
			if err := g.config.Host.Check(state, c); err != nil {
				return peer.Refusal(err.Error())
			}
			policy = g.config.Host.Policy(state.After(c))
		case *manager.Request_Apply:
			if reply.Credentials, err = g.authority.Sign(what.Apply.Key, policy.CertificateLifetime); err == nil {
				err = c.Roster.Admit(what.Apply, policy.ClusterRules, func(n *manager.Node) bool { return g.inquire(ctx, n.Id, new(Inquiry)) != nil })
			}
		case *manager.Request_Order:
			err = c.Roster.Obey(what.Order, g.lastHealth(), survey.Groups)
		case *manager.Request_Lose:
			err = c.Roster.Lose(what.Lose, g.lastHealth(), survey.Groups, survey.Holdings)
		}
		c.Roster.Place(policy, g.lastHealth())
		return cmp.Or(err, ctx.Err()) // after which nobody would have seemed alive
	})
	return reply, err
}
