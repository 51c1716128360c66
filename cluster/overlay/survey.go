package overlay

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
)

const reportService = "report"

// reportTimeout is how long a node has to answer, and to learn of a change.
const reportTimeout = 2 * time.Second

func (n *Node) inquired(ctx context.Context, _ *peer.Stream, inquiry *Inquiry) (*Report, error) {
	if n.latest.Load() == nil {
		return nil, errStarting
	}
	if inquiry.Revision > 0 {
		ctx, cancel := context.WithTimeout(ctx, reportTimeout)
		defer cancel()
		n.await(ctx, inquiry.Revision-1)
		n.config.Host.Enforce(ctx)
	}
	state, _ := n.State()
	report := &Report{Revision: state.Revision, Load: n.config.Host.Load(), Links: n.config.Host.Links(), Groups: map[string]*cluster.Status{}}
	for _, r := range n.replicas.all() {
		if status := r.Status(); status != nil {
			report.Groups[r.group] = status
		}
	}
	return report, nil
}

// inquire returns nil if the node does not answer.
func (n *Node) inquire(ctx context.Context, node string, inquiry *Inquiry) *Report {
	if node == n.Network.ID {
		report, _ := n.inquired(ctx, nil, inquiry)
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
	Reports map[string]*Report
	Groups  map[string]*cluster.Status
}

// Survey asks every node. It needs no manager.
func (n *Node) Survey(ctx context.Context) *Survey { return n.survey(ctx, new(Inquiry)) }

// Spread returns once every node that answers has put this node's state in force.
func (n *Node) Spread(ctx context.Context) {
	state, _ := n.State()
	n.survey(ctx, &Inquiry{Revision: state.Revision})
}

func (n *Node) survey(ctx context.Context, inquiry *Inquiry) *Survey {
	s := &Survey{Reports: map[string]*Report{}, Groups: map[string]*cluster.Status{}}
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
// leader that it should have and, if it is a home, knows what the others want.
func (s *Survey) GroupSettled(g *manager.Group) bool {
	roster, links := s.State.Roster, s.Links(g.Name)
	linked := len(links) == len(roster.Homes())-1 && !slices.ContainsFunc(links, func(l *Link) bool { return !l.Informed })
	return s.Groups[g.Name].Settled(roster.Plan(g)) && len(g.Departing) == 0 && (g.Kind != manager.Kind_KIND_HOME || linked)
}

// Settled reports whether every group is, no node is leaving, and all that answered have one state.
func (s *Survey) Settled() bool {
	roster := s.State.Roster
	return !slices.ContainsFunc(roster.Groups, func(g *manager.Group) bool { return !s.GroupSettled(g) }) &&
		!slices.ContainsFunc(roster.Nodes, func(n *manager.Node) bool {
			report := s.Reports[n.Id]
			return n.Leaving || report != nil && report.Revision != s.State.Revision
		})
}
