package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/link"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/routing/interest"
)

// shardOf returns the shard in the path. A node stands for its home, and a cluster for its gateway.
func (a api) shardOf(r *http.Request) (*manager.Group, error) {
	name, roster := mux.Vars(r)["name"], a.Node.Roster()
	g := roster.Group(name)
	if n := roster.Named(name); g == nil && n != nil {
		g = roster.HomeOf(n.Id)
	}
	if g == nil {
		g = roster.Gateway(name)
	}
	if g.GetKind() == manager.Kind_KIND_MANAGER {
		return nil, problemf(http.StatusNotFound, "there is no home or gateway %.80q, nor a node or a cluster with one: see %s/shards", name, root)
	}
	return g, nil
}

func (a api) cTable(r *http.Request) (any, error) {
	g, err := a.shardOf(r)
	if err != nil || g.Kind == manager.Kind_KIND_GATEWAY { // which has no clients
		return rest.Page[topology.Entry]{Items: []topology.Entry{}}, err
	}
	return a.ask(g.Name, r, func(h *home.Home, r *http.Request) (any, error) {
		entries := described(h.Subscriptions(r.Context(), param(r, "after")), func(s *home.Subscription) topology.Entry {
			entry := topology.Entry{Patterns: []string{}, To: s.Id, Kind: "subscription"}
			for _, expression := range h.Filed(s.Id) {
				entry.Patterns = append(entry.Patterns, expression.String())
			}
			entry.Filters = s.Terms.Filters()
			return entry
		})
		return firstPage(r, entries, func(e topology.Entry) string { return e.To })
	})
}

// peerTable returns the handler of the gTable, or else of the bTable.
func (a api) peerTable(abroad bool) handler {
	return func(r *http.Request) (any, error) {
		limit, badLimit := limitOf(r)
		g, err := a.shardOf(r)
		if err = cmp.Or(badLimit, err); err != nil {
			return nil, err
		}
		lookup := &link.Lookup{Abroad: abroad, Limit: uint32(limit + 1), After: new(link.Entry)}
		lookup.After.Shard, lookup.After.Pattern, _ = strings.Cut(param(r, "after"), " ")
		entries, err := link.LookUp(r.Context(), a.Node, g.Name, lookup)
		if err != nil {
			return nil, fmt.Errorf("the %s: %w", g.Describe(), err)
		}
		return firstPage(r, described(slices.Values(entries), a.describeEntry), func(e topology.Entry) string { return e.To + " " + strings.Join(e.Patterns, "") })
	}
}

func (a api) describeEntry(e *link.Entry) topology.Entry {
	entry := topology.Entry{Patterns: []string{}, To: e.Shard, Kind: "home", Assumed: e.Assumed}
	if a.Node.Roster().Group(e.Shard).GetKind() == manager.Kind_KIND_GATEWAY {
		entry.Kind = "gateway"
	}
	if e.Pattern != interest.Everything {
		entry.Patterns = []string{e.Pattern}
	}
	return entry
}
