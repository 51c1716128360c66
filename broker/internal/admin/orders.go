package admin

import (
	"io"
	"net/http"
	"strconv"

	"github.com/gorilla/mux"
	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/salvage"
	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
)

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
	if forced(r) {
		return a.ordering(manager.Verb_VERB_ABANDON)(r)
	}
	return a.ordering(manager.Verb_VERB_REMOVE)(r)
}

func forced(r *http.Request) bool {
	force, _ := strconv.ParseBool(param(r, "force"))
	return force
}

func (a api) loseCluster(r *http.Request) (any, error) {
	name, before := mux.Vars(r)["name"], a.Node.Roster()
	if len(before.NodesOf(name)) == 0 && before.Gateway(name) == nil {
		return nil, problemf(http.StatusNotFound, "there is no cluster %.80q: see %s/topology", name, root)
	}
	loss := &manager.Loss{Cluster: name, Force: forced(r)}
	if err := a.askManager(r, &manager.Request{What: &manager.Request_Lose{Lose: loss}}, http.StatusConflict); err != nil {
		return nil, err
	}
	result := topology.Succession{Shards: []topology.Successor{}}
	for _, was := range before.Groups[1:] {
		if is := a.Node.Roster().Group(was.Name); was.Site() == name || is == nil || is.Incarnation > was.Incarnation {
			result.Shards = append(result.Shards, a.successor(was))
		}
	}
	return result, nil
}

func (a api) recoverManager(r *http.Request) (any, error) {
	was := a.Node.Roster().Manager()
	if err := a.Node.RecoverManager(r.Context()); err != nil {
		return nil, refusedWith(http.StatusConflict, err)
	}
	return topology.Succession{Shards: []topology.Successor{a.successor(was)}}, nil
}

func (a api) successor(was *manager.Group) topology.Successor {
	roster, s := a.Node.Roster(), topology.Successor{Name: was.Name, Kind: kinds[was.Kind]}
	switch is := roster.Group(was.Name); {
	case is == nil:
		s.Outcome = "given up"
	case is.Incarnation > was.Incarnation:
		node := roster.Node(cluster.NodeOf(is.Founder))
		s.Outcome, s.Node, s.Cluster = "promoted", node.GetName(), node.GetCluster()
	default:
		s.Outcome, s.Cluster = "kept", is.Site()
	}
	return s
}

// maxFindBytes is above the largest message.
const maxFindBytes = 512 << 20

func (a api) salvage(r *http.Request) (any, error) {
	name, find := mux.Vars(r)["name"], new(salvage.Find)
	if a.Node.Roster().Group(name).GetKind() == manager.Kind_KIND_MANAGER {
		return nil, problemf(http.StatusNotFound, "there is no shard %.80q: see %s/topology", name, root)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxFindBytes))
	if err != nil || proto.Unmarshal(body, find) != nil {
		return nil, problemf(http.StatusBadRequest, `this takes what "belfry cluster salvage" sends`)
	}
	tally, err := salvage.Submit(r.Context(), a.Node, name, find)
	return tally, refusedWith(http.StatusConflict, err)
}
