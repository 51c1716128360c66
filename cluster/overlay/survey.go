package overlay

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/retry"
)

const reportService = "report"

// reportTimeout is how long a node has to answer, and to learn of a change.
const reportTimeout = 2 * time.Second

func (n *Node) inquired(ctx context.Context, s *peer.Stream, inquiry *Inquiry) (*Report, error) {
	if n.latest.Load() == nil {
		return nil, errStarting
	}
	if inquiry.Revision > 0 {
		n.Heard(s.Node, inquiry.Revision)
		ctx, cancel := context.WithTimeout(ctx, reportTimeout)
		defer cancel()
		n.await(ctx, inquiry.Revision-1)
		n.config.Host.Enforce(ctx)
	}
	state, _ := n.State()
	report := &Report{
		Revision: state.Revision, Load: n.config.Host.Load(), Links: n.config.Host.Links(), Measures: n.Map.Measures(),
		Groups: n.Statuses(), Holdings: map[string]*Holdings{}, Evacuating: n.config.Host.Evacuating(),
	}
	for _, r := range n.replicas.all() {
		report.Holdings[r.group] = &Holdings{Of: append(report.Holdings[r.group].GetOf(), r.Holding())}
	}
	return report, nil
}

// Statuses returns those of the groups that this node leads.
func (n *Node) Statuses() map[string]*cluster.Status {
	statuses := map[string]*cluster.Status{}
	for _, r := range n.replicas.all() {
		if status := r.Status(); status != nil {
			statuses[r.group] = status
		}
	}
	return statuses
}

// inquire returns nil if the node does not answer.
func (n *Node) inquire(ctx context.Context, node string, inquiry *Inquiry) *Report {
	if node == n.Network.ID {
		report, _ := n.inquired(ctx, &peer.Stream{Node: node}, inquiry)
		return report
	}
	patience := reportTimeout
	if n.Dead(node) { // it may be back, but is not worth waiting for
		patience /= 10
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if report := new(Report); n.Network.Call(ctx, node, peer.Control, reportService, inquiry, report) == nil {
		return report
	}
	return nil
}

// Survey is how the overlay is doing, by its nodes' own accounts.
type Survey struct {
	State *manager.State
	// Reports has those of the nodes that answered, and Groups the status of those that have a leader.
	Reports  map[string]*Report
	Groups   map[string]*cluster.Status
	Holdings manager.Holdings
}

// Survey asks every node. It needs no manager.
func (n *Node) Survey(ctx context.Context) *Survey { return n.survey(ctx, new(Inquiry)) }

// surveyAfterElections keeps a group that is between two leaders from passing for one that can have none.
func (n *Node) surveyAfterElections(ctx context.Context, groups ...*manager.Group) *Survey {
	for giveUp := time.Now().Add(n.Patience()); ; {
		survey := n.Survey(ctx)
		leaderless := slices.ContainsFunc(groups, func(g *manager.Group) bool { return survey.Groups[g.Name] == nil })
		if !leaderless || time.Now().After(giveUp) || retry.Wait(ctx, governEvery) != nil {
			return survey
		}
	}
}

// Spread returns once every node that answers has put this node's state in force.
func (n *Node) Spread(ctx context.Context) {
	state, _ := n.State()
	n.survey(ctx, &Inquiry{Revision: state.Revision})
}

func (n *Node) survey(ctx context.Context, inquiry *Inquiry) *Survey {
	s := &Survey{Reports: map[string]*Report{}, Groups: map[string]*cluster.Status{}, Holdings: manager.Holdings{}}
	s.State, _ = n.State()
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, node := range s.State.Roster.Nodes {
		asking.Go(func() {
			report := n.inquire(ctx, node.Id, inquiry)
			if report == nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			s.Reports[node.Id] = report
			for name, holdings := range report.Holdings {
				s.Holdings[name] = append(s.Holdings[name], holdings.Of...)
			}
			for name, status := range report.Groups {
				if status.Term > s.Groups[name].GetTerm() {
					s.Groups[name] = status
				}
			}
		})
	}
	asking.Wait()
	return s
}

// Links returns those from a group, as its leader has them.
func (s *Survey) Links(group string) []*Link {
	links := s.Reports[cluster.NodeOf(s.Groups[group].GetLeader())].GetLinks()
	return slices.DeleteFunc(slices.Clone(links), func(l *Link) bool { return l.From != group })
}

// GroupSettled reports whether a group has its planned replicas, caught up, the
// leader that it should have, and knows what its neighbours want.
func (s *Survey) GroupSettled(g *manager.Group) bool {
	roster, links := s.State.Roster, s.Links(g.Name)
	unlinked := slices.ContainsFunc(roster.Neighbours(g), func(other *manager.Group) bool {
		return !slices.ContainsFunc(links, func(l *Link) bool { return l.To == other.Name && l.Informed })
	})
	return s.Groups[g.Name].Settled(roster.Plan(g)) && len(g.Departing) == 0 && !unlinked
}

// Settled reports whether every group is, no node is leaving or evacuating, and all that answered have one state.
func (s *Survey) Settled() bool {
	roster := s.State.Roster
	return !slices.ContainsFunc(roster.Groups, func(g *manager.Group) bool { return !s.GroupSettled(g) }) &&
		!slices.ContainsFunc(roster.Nodes, func(n *manager.Node) bool {
			report := s.Reports[n.Id]
			return n.Leaving || report.GetEvacuating() || report != nil && report.Revision != s.State.Revision
		})
}
