package admin

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
)

func (a api) topology(r *http.Request) (any, error) {
	survey, policy := a.Node.Survey(r.Context()), a.Rules().Policy
	roster := survey.State.Roster
	t := topology.Overlay{Settled: survey.Settled(), Name: roster.Overlay, Manager: viewShard(survey, roster.Manager(), policy.Managers)}
	named := func(name string) *topology.Cluster {
		i := slices.IndexFunc(t.Clusters, func(c *topology.Cluster) bool { return c.Name == name })
		if i < 0 {
			i, t.Clusters = len(t.Clusters), append(t.Clusters, &topology.Cluster{Name: name, Nodes: []topology.Node{}, Shards: []topology.Shard{}})
		}
		return t.Clusters[i]
	}
	for _, n := range roster.Nodes {
		c := named(n.Cluster)
		c.Nodes = append(c.Nodes, viewNode(survey, n))
	}
	for _, g := range roster.Groups[1:] {
		c, view := named(g.Cluster), viewShard(survey, g, 1+policy.Backups)
		if c.Shards = append(c.Shards, view); g.Kind == manager.Kind_KIND_GATEWAY {
			c.Head = view.Leader
		}
	}
	return t, nil
}

func viewNode(survey *overlay.Survey, n *manager.Node) topology.Node {
	report := survey.Reports[n.Id]
	return topology.Node{
		Name: n.Name, ID: n.Id, URL: n.Url, PeerAddress: n.Address, Roles: n.Roles(), ManagerPriority: n.Priority,
		Home: survey.State.Roster.HomeOf(n.Id).GetName(), Alive: report != nil, Draining: n.Draining, Leaving: n.Leaving,
		RequestsPerSecond: report.GetLoad().GetRequestsPerSecond(), DiskFull: report.GetLoad().GetDiskFull(),
	}
}

var kinds = map[manager.Kind]string{manager.Kind_KIND_MANAGER: "manager", manager.Kind_KIND_HOME: "home", manager.Kind_KIND_GATEWAY: "gateway"}

// viewShard calls a shard degraded if it has fewer voters at work than the settings ask for.
func viewShard(survey *overlay.Survey, g *manager.Group, replicas int) topology.Shard {
	status, working := survey.Groups[g.Name], 0
	nameOf := func(id string) string { return survey.State.Roster.Node(cluster.NodeOf(id)).GetName() }
	view := topology.Shard{
		Name: g.Name, Kind: kinds[g.Kind], Owner: nameOf(g.Owner), Leader: nameOf(status.GetLeader()),
		Settled: survey.GroupSettled(g), Problem: survey.Trouble(g),
	}
	for i, id := range g.Hosted() {
		standing := status.Of(id)
		voter := standing.GetVoter() || status == nil && i < len(g.Replicas) && g.Replicas[i].Voter
		view.Replicas = append(view.Replicas, topology.Replica{Node: nameOf(id), Voter: voter, CaughtUp: standing.GetCaughtUp(), Departing: i >= len(g.Replicas)})
		if voter && standing.GetCaughtUp() {
			working++
		}
	}
	view.Degraded = working < manager.Voters(replicas)
	for _, link := range survey.Links(g.Name) {
		view.Links = append(view.Links, topology.Link{To: link.To, Backlog: link.Backlog})
	}
	return view
}

func (a api) ordering(verb manager.Verb) handler {
	return func(r *http.Request) (any, error) {
		name := mux.Vars(r)["name"]
		if a.Node.Roster().Named(name) == nil {
			return nil, problemf(http.StatusNotFound, "there is no node %.80q: see %s/topology", name, root)
		}
		order := &manager.Order{Node: name, Verb: verb}
		return struct{}{}, a.askManager(r, &manager.Request{What: &manager.Request_Order{Order: order}}, http.StatusConflict)
	}
}

func (a api) removeNode(r *http.Request) (any, error) {
	if force, _ := strconv.ParseBool(r.FormValue("force")); force {
		return a.ordering(manager.Verb_VERB_ABANDON)(r)
	}
	return a.ordering(manager.Verb_VERB_REMOVE)(r)
}
