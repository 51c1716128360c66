package admin

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
)

type topology struct {
	Settled  bool           `json:"settled"`
	Overlay  string         `json:"overlay"`
	Manager  shardView      `json:"manager"`
	Clusters []*clusterView `json:"clusters"`
}

type clusterView struct {
	Name   string      `json:"name"`
	Head   string      `json:"head"`
	Nodes  []nodeView  `json:"nodes"`
	Shards []shardView `json:"shards"`
}

type nodeView struct {
	Name     string   `json:"name"`
	ID       string   `json:"id"`
	URL      string   `json:"url"`
	Address  string   `json:"peer_address,omitempty"`
	Roles    []string `json:"roles"`
	Priority int32    `json:"manager_priority,omitempty"`
	Home     string   `json:"home,omitempty"`
	Alive    bool     `json:"alive"`
	Draining bool     `json:"draining"`
	Leaving  bool     `json:"leaving"`
	Load     uint32   `json:"requests_per_second"`
	DiskFull bool     `json:"disk_full"`
}

type shardView struct {
	Name     string        `json:"name"`
	Kind     string        `json:"kind"`
	Owner    string        `json:"owner,omitempty"`
	Leader   string        `json:"leader"`
	Settled  bool          `json:"settled"`
	Degraded bool          `json:"degraded"`
	Replicas []replicaView `json:"replicas"`
	Links    []linkView    `json:"links,omitempty"`
}

type replicaView struct {
	Node      string `json:"node"`
	Voter     bool   `json:"voter"`
	CaughtUp  bool   `json:"caught_up"`
	Departing bool   `json:"departing,omitempty"`
}

type linkView struct {
	To      string `json:"to"`
	Backlog int64  `json:"backlog"`
}

func (a api) topology(r *http.Request) (any, error) {
	survey, policy := a.Node.Survey(r.Context()), a.Rules().Policy
	roster := survey.State.Roster
	t := topology{Settled: survey.Settled(), Overlay: roster.Overlay, Manager: viewShard(survey, roster.Manager(), policy.Managers)}
	named := func(name string) *clusterView {
		i := slices.IndexFunc(t.Clusters, func(c *clusterView) bool { return c.Name == name })
		if i < 0 {
			i, t.Clusters = len(t.Clusters), append(t.Clusters, &clusterView{Name: name, Nodes: []nodeView{}, Shards: []shardView{}})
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

func viewNode(survey *overlay.Survey, n *manager.Node) nodeView {
	report := survey.Reports[n.Id]
	return nodeView{
		n.Name, n.Id, n.Url, n.Address, n.Roles(), n.Priority, survey.State.Roster.HomeOf(n.Id).GetName(),
		report != nil, n.Draining, n.Leaving, report.GetLoad().GetRequestsPerSecond(), report.GetLoad().GetDiskFull(),
	}
}

var kinds = map[manager.Kind]string{manager.Kind_KIND_MANAGER: "manager", manager.Kind_KIND_HOME: "home", manager.Kind_KIND_GATEWAY: "gateway"}

// viewShard calls a shard degraded if it has fewer voters at work than the settings ask for.
func viewShard(survey *overlay.Survey, g *manager.Group, replicas int) shardView {
	status, working := survey.Groups[g.Name], 0
	nameOf := func(id string) string { return survey.State.Roster.Node(cluster.NodeOf(id)).GetName() }
	view := shardView{Name: g.Name, Kind: kinds[g.Kind], Owner: nameOf(g.Owner), Leader: nameOf(status.GetLeader()), Settled: survey.GroupSettled(g)}
	for i, id := range g.Hosted() {
		standing := status.Of(id)
		voter := standing.GetVoter() || status == nil && i < len(g.Replicas) && g.Replicas[i].Voter
		view.Replicas = append(view.Replicas, replicaView{nameOf(id), voter, standing.GetCaughtUp(), i >= len(g.Replicas)})
		if voter && standing.GetCaughtUp() {
			working++
		}
	}
	view.Degraded = working < manager.Voters(replicas)
	for _, link := range survey.Links(g.Name) {
		view.Links = append(view.Links, linkView{link.To, link.Backlog})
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
