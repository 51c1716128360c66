package admin

import (
	"context"
	"net/http"
	"slices"

	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/heads"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/routing/netmap"
)

func (a api) topology(r *http.Request) (any, error) { return a.survey(r.Context()), nil }

func (a api) survey(ctx context.Context) topology.Overlay {
	survey, policy := a.Node.Survey(ctx), a.Rules().Policy
	roster := survey.State.Roster
	t := topology.Overlay{Settled: survey.Settled(), Name: roster.Overlay, Manager: viewShard(survey, roster.Manager(), policy.Managers)}
	t.Warnings = policy.Warnings(roster)
	named := func(name string) *topology.Cluster {
		i := slices.IndexFunc(t.Clusters, func(c *topology.Cluster) bool { return c.Name == name })
		if i < 0 {
			i, t.Clusters = len(t.Clusters), append(t.Clusters, &topology.Cluster{
				Name: name, Nodes: []topology.Node{}, Shards: []topology.Shard{},
				Routing: roster.Routing(name), Placement: string(policy.Placement(name)), Lost: len(roster.NodesOf(name)) == 0,
			})
		}
		return t.Clusters[i]
	}
	for _, n := range roster.Nodes {
		c := named(n.Cluster)
		c.Nodes = append(c.Nodes, viewNode(survey, n))
		if measures := survey.Reports[n.Id].GetMeasures(); len(measures) > 0 {
			c.Paths = viewPaths(n.Cluster, measures, policy)
		}
	}
	for _, g := range roster.Groups[1:] {
		c, view := named(g.Cluster), viewShard(survey, g, 1+policy.Backups)
		if c.Shards = append(c.Shards, view); g.Kind == manager.Kind_KIND_GATEWAY {
			c.Head = view.Leader
		}
	}
	return t
}

func viewNode(survey *overlay.Survey, n *manager.Node) topology.Node {
	report := survey.Reports[n.Id]
	return topology.Node{
		Name: n.Name, ID: n.Id, URL: n.Url, PeerAddress: n.Address, Roles: n.Roles(), ManagerPriority: n.Priority, OutboundOnly: n.OutboundOnly,
		Home: survey.State.Roster.HomeOf(n.Id).GetName(), Alive: report != nil, Draining: n.Draining, Leaving: n.Leaving,
		RequestsPerSecond: report.GetLoad().GetRequestsPerSecond(), DiskFull: report.GetLoad().GetDiskFull(),
	}
}

func viewPaths(from string, measures []*heads.Measure, policy manager.Policy) (paths []topology.Path) {
	for _, m := range measures {
		path := topology.Path{
			To: m.Cluster, Reachable: m.Reachable, Via: append([]string{}, m.Via...), State: netmap.State(m.State).String(),
			RoundTripMs: millis(m.RoundTrip), JitterMs: millis(m.Jitter), Loss: m.Loss, BytesPerSecond: m.BytesPerSecond,
			Bandwidth: policy.Bandwidths.Of(from, m.Cluster),
		}
		if cost := policy.Costs.Of(from, m.Cluster); cost == manager.Forbidden {
			path.State = "forbidden"
		} else if !m.Direct {
			path.State = "none"
		} else {
			path.CostMs = millis(int64(cost))
		}
		paths = append(paths, path)
	}
	return paths
}

func millis(nanoseconds int64) float64 { return float64(nanoseconds/1000) / 1000 }

var kinds = map[manager.Kind]string{manager.Kind_KIND_MANAGER: "manager", manager.Kind_KIND_HOME: "home", manager.Kind_KIND_GATEWAY: "gateway"}

// viewShard calls a shard degraded if it has fewer voters at work than the settings ask for.
func viewShard(survey *overlay.Survey, g *manager.Group, replicas int) topology.Shard {
	status, working := survey.Groups[g.Name], 0
	nameOf := func(id string) string { return survey.State.Roster.Node(cluster.NodeOf(id)).GetName() }
	view := topology.Shard{
		Name: g.Name, Kind: kinds[g.Kind], Owner: nameOf(g.Owner), Leader: nameOf(status.GetLeader()),
		Settled: survey.GroupSettled(g), Problem: survey.Trouble(g), Incarnation: g.Incarnation,
	}
	for i, id := range g.Hosted() {
		standing := status.Of(id)
		voter := standing.GetVoter() || status == nil && i < len(g.Replicas) && g.Replicas[i].Voter
		view.Replicas = append(view.Replicas, topology.Replica{
			Node: nameOf(id), Voter: voter, CaughtUp: standing.GetCaughtUp(), Departing: i >= len(g.Replicas),
			Outside: survey.State.Roster.Outside(g, id), LagSeconds: float64(standing.GetLagMs()) / 1000,
		})
		if voter && standing.GetCaughtUp() {
			working++
		}
	}
	view.Degraded = working < manager.Voters(replicas)
	for _, link := range survey.Links(g.Name) {
		view.Links = append(view.Links, topology.Link{To: link.To, Backlog: link.Backlog, Dropped: link.Dropped, Gap: link.Gap})
	}
	return view
}
