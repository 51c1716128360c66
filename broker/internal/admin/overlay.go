package admin

import (
	"net/http"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/salvage"
	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cluster/manager"
)

func (a api) overlayRoutes() []route {
	table := func(name, about string, handle handler) route {
		return route{
			method: http.MethodGet, path: "/shards/{name}/" + name, needs: access.ReadOnly, handle: handle,
			about: about + " A node's name stands for its home, and a cluster's for its gateway.", query: paged(nil), gives: rest.Page[topology.Entry]{},
		}
	}
	return []route{{
		method: http.MethodGet, path: "/topology", needs: access.ReadOnly, handle: a.topology,
		about: "Show the clusters, with their nodes, shards and paths.", gives: topology.Overlay{},
	}, {
		method: http.MethodGet, path: "/nodes", needs: access.ReadOnly, handle: a.nodes,
		about: "List the nodes.", query: paged(nil), gives: rest.Page[topology.Member]{},
	}, {
		method: http.MethodGet, path: "/nodes/{name}", needs: access.ReadOnly, handle: a.node,
		about: "Show a node.", gives: topology.Member{},
	}, {
		method: http.MethodDelete, path: "/nodes/{name}", needs: access.Admin, handle: a.removeNode,
		about: "Begin to remove a node.", query: map[string]string{"force": "true: also if that gives up shards that only it has."}, gives: struct{}{},
	}, {
		method: http.MethodPost, path: "/nodes/{name}/drain", needs: access.Admin, handle: a.ordering(manager.Verb_VERB_DRAIN),
		about: "Have a node hand over what it leads, and send clients to others.", gives: struct{}{},
	}, {
		method: http.MethodPost, path: "/nodes/{name}/resume", needs: access.Admin, handle: a.ordering(manager.Verb_VERB_RESUME),
		about: "Undo the draining of a node.", gives: struct{}{},
	}, {
		method: http.MethodGet, path: "/links", needs: access.ReadOnly, handle: a.links,
		about: "List the links between shards.", query: paged(nil), gives: rest.Page[topology.PlacedLink]{},
	}, {
		method: http.MethodGet, path: "/shards", needs: access.ReadOnly, handle: a.shards,
		about: "List the homes and the gateways.", query: paged(nil), gives: rest.Page[topology.PlacedShard]{},
	},
		table("ctable", "List what a home's own subscriptions want.", a.cTable),
		table("btable", "List what the other shards of a shard's cluster want.", a.peerTable(false)),
		table("gtable", "List what the other clusters want of a gateway.", a.peerTable(true)),
		{
			method: http.MethodGet, path: "/trace", needs: access.ReadOnly, handle: a.trace,
			about: "Send a probe where a message would go.", query: map[string]string{"topic": "Required: the message's topic."}, gives: topology.Visit{},
		}}
}

func (a api) disasterRoutes() []route {
	return []route{{
		method: http.MethodPost, path: "/clusters/{name}/lose", needs: access.Admin, handle: a.loseCluster,
		about: "Declare a cluster lost, and promote its outside backups.", gives: topology.Succession{},
		query: map[string]string{"force": "true: give up the shards that have no backup."},
	}, {
		method: http.MethodPost, path: "/shards/{name}/salvage", needs: access.Admin, handle: a.salvage,
		about: `Take what "belfry cluster salvage" has found.`, takes: media("application/octet-stream"), gives: new(salvage.Tally),
	}, {
		method: http.MethodPost, path: "/manager/recover", needs: access.Admin, handle: a.recoverManager,
		about: "Have the manager go on from a minority of its replicas.", gives: topology.Succession{},
	}}
}

func (a api) nodes(r *http.Request) (any, error) {
	return pageOf(r, a.survey(r.Context()).Members(), func(m topology.Member) string { return m.Name })
}

func (a api) node(r *http.Request) (any, error) {
	name := mux.Vars(r)["name"]
	for _, m := range a.survey(r.Context()).Members() {
		if m.Name == name {
			return m, nil
		}
	}
	return nil, problemf(http.StatusNotFound, "there is no node %.80q: see %s/nodes", name, root)
}

func (a api) links(r *http.Request) (any, error) {
	return pageOf(r, a.survey(r.Context()).Links(), func(l topology.PlacedLink) string { return l.From + " " + l.To })
}

func (a api) shards(r *http.Request) (any, error) {
	return pageOf(r, a.survey(r.Context()).Shards(), func(s topology.PlacedShard) string { return s.Name })
}
