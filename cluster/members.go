package cluster

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// Member is a replica in a group's plan.
type Member struct {
	ID    string
	Voter bool
	// Leadership goes to a voter of a higher rank as soon as that has caught up.
	Rank int
}

// Status returns nil unless this replica leads.
func (g *Group) Status() *Status {
	since := g.leadingSince.Load()
	if since == nil {
		return nil
	}
	status := &Status{Leader: g.config.ID, Term: g.raft.CurrentTerm()}
	applied := g.config.Replica.Applied()
	for _, server := range g.servers() {
		s := &Standing{Id: string(server.ID), Voter: server.Suffrage == raft.Voter, CaughtUp: true}
		if f := g.transport.follower(server.ID, status.Term); s.Id != g.config.ID {
			if s.CaughtUp = f.caughtUp(g.config.ElectionTimeout); f.match < applied {
				s.LagEntries, s.LagMs = applied-f.match, time.Since(cmp.Or(f.wholeAt, *since)).Milliseconds()
			}
		}
		status.Replicas = append(status.Replicas, s)
	}
	status.Changing = g.changing.Load()
	return status
}

// Of returns the standing of a replica, or nil if it is no member.
func (x *Status) Of(id string) *Standing {
	if i := slices.IndexFunc(x.GetReplicas(), func(s *Standing) bool { return s.Id == id }); i >= 0 {
		return x.Replicas[i]
	}
	return nil
}

// Follows reports whether the group has just the members of a plan.
func (x *Status) Follows(plan []Member) bool {
	return x != nil && !x.Changing && len(x.Replicas) == len(plan) &&
		!slices.ContainsFunc(plan, func(m Member) bool { return x.Of(m.ID) == nil || x.Of(m.ID).Voter != m.Voter })
}

// Settled reports whether it also has them all caught up, and the leader that it should.
func (x *Status) Settled(plan []Member) bool {
	return x.Follows(plan) && len(x.heirs(plan, false)) == 0 && !slices.ContainsFunc(x.Replicas, func(s *Standing) bool { return !s.CaughtUp })
}

// step is one change of a group's members.
type step struct {
	kind stepKind
	id   string
}

type stepKind int

const (
	stay stepKind = iota
	add           // as a non-voter
	promote
	demote
	remove
)

// next returns the step that brings a group nearer to a plan. A replica votes
// only once it has caught up, and none loses its vote before all that are to
// vote do, nor if the rest would be no working quorum. A copy that works stays until
// the one that replaces it does.
func (x *Status) next(plan []Member) step {
	planned, voting, working, copied := 0, 0, 0, true
	// The highest rank comes last: that is a new home's owner, which is the likeliest to vanish again.
	for _, m := range slices.SortedStableFunc(slices.Values(plan), func(a, b Member) int { return cmp.Compare(a.Rank, b.Rank) }) {
		switch s := x.Of(m.ID); {
		case s == nil:
			return step{add, m.ID}
		case !m.Voter:
			copied = copied && s.CaughtUp
		case !s.Voter && s.CaughtUp:
			return step{promote, m.ID}
		case !s.Voter:
			planned++
		case !s.CaughtUp:
			planned, voting = planned+1, voting+1
		default:
			planned, voting, working = planned+1, voting+1, working+1
		}
	}
	for _, s := range x.Replicas {
		i := slices.IndexFunc(plan, func(m Member) bool { return m.ID == s.Id })
		dispensable := s.Id != x.Leader && (!s.Voter && (copied || !s.CaughtUp) || s.Voter && voting == planned && 2*working > planned && x.quorumWithout(s))
		if dispensable && i < 0 {
			return step{remove, s.Id}
		} else if dispensable && s.Voter && !plan[i].Voter {
			return step{demote, s.Id}
		}
	}
	return step{}
}

func (x *Status) quorumWithout(gone *Standing) bool {
	margin := 0
	for _, s := range x.Replicas {
		if s.Voter && s != gone && s.CaughtUp {
			margin++
		} else if s.Voter && s != gone {
			margin--
		}
	}
	return margin > 0
}

// heirs returns the voters that should lead rather than the leader, the best first.
func (x *Status) heirs(plan []Member, retiring bool) []Member {
	own := math.MinInt
	if i := slices.IndexFunc(plan, func(m Member) bool { return m.ID == x.Leader && m.Voter }); i >= 0 && !retiring {
		own = plan[i].Rank
	}
	heirs := slices.DeleteFunc(slices.Clone(plan), func(m Member) bool {
		return !m.Voter || m.Rank <= own || m.ID == x.Leader || !x.Of(m.ID).GetVoter() || !x.Of(m.ID).GetCaughtUp()
	})
	slices.SortStableFunc(heirs, func(a, b Member) int { return cmp.Compare(b.Rank, a.Rank) })
	return heirs
}

// planEvery is how often a leader compares its group with the plan. One that is
// alone, as planned, can hand over to nobody, and would be half of what its idle node does.
const planEvery, planAloneEvery = 50 * time.Millisecond, 300 * time.Millisecond

// followPlan changes the members until ctx ends, a change fails, or it has found an heir.
func (g *Group) followPlan(ctx context.Context) (heir raft.ServerID) {
	for pause := planEvery; retry.Wait(ctx, pause) == nil; {
		status := g.Status()
		if g.config.Plan == nil || status == nil {
			continue
		}
		plan := g.config.Plan()
		if pause = planEvery; len(plan) == 1 && len(g.servers()) == 1 {
			pause = planAloneEvery
		}
		if len(plan) == 0 { // the group is being given up
			continue
		}
		for _, m := range status.heirs(plan, g.retiring.Load()) {
			if time.Now().After(g.nextHandOver) && g.askWilling(ctx, m.ID) {
				return raft.ServerID(m.ID)
			}
		}
		if err := g.take(status.next(plan)); err != nil {
			g.config.Log.Debug("could not change the members", "error", err)
			return "" // it may yet be committed, which the next term's barrier waits for
		}
		g.changing.Store(false)
	}
	return ""
}

func (g *Group) take(s step) error {
	g.changing.Store(s.kind != stay)
	switch id, patience := raft.ServerID(s.id), g.patience(); s.kind {
	case add:
		return g.await(g.raft.AddNonvoter(id, raft.ServerAddress(id), 0, patience))
	case promote:
		return g.await(g.raft.AddVoter(id, raft.ServerAddress(id), 0, patience))
	case demote:
		return g.await(g.raft.DemoteVoter(id, 0, patience))
	case remove:
		return g.await(g.raft.RemoveServer(id, 0, patience))
	}
	return nil
}

const willingService = "willing/"

func (g *Group) willing(context.Context, *peer.Stream, *emptypb.Empty) (*emptypb.Empty, error) {
	if g.retiring.Load() {
		return nil, errors.New("the node is stopping")
	}
	return new(emptypb.Empty), nil
}

func (g *Group) askWilling(ctx context.Context, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, g.config.ElectionTimeout)
	defer cancel()
	return g.config.Network.Call(ctx, NodeOf(id), peer.Control, willingService+id, new(emptypb.Empty), new(emptypb.Empty)) == nil
}

func (g *Group) handOver(heir raft.ServerID) {
	if err := g.raft.LeadershipTransferToServer(heir, raft.ServerAddress(heir)).Error(); err != nil {
		g.config.Log.Debug("could not hand leadership over", "to", heir, "error", err)
		g.nextHandOver = time.Now().Add(2 * g.config.ElectionTimeout) // since each try holds up clients
	}
}

// Retire has this replica give up leadership, now and from now on, to any that can take it.
func (g *Group) Retire() { g.retiring.Store(true) }
