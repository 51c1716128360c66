package admin

import (
	"net/http"
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/wsn/topics"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/routing/catalog"
	"github.com/belfry-mq/belfry/wsn"
)

func (a api) topicRoutes() []route {
	return []route{{
		method: http.MethodGet, path: "/topics", needs: access.Client, handle: a.atHome(listTopics),
		about: "List the topics that are declared, or have had a message.", gives: rest.Page[string]{},
		query: paged(map[string]string{"match": "Only those that this topic expression selects."}),
	}, {
		method: http.MethodGet, path: "/topic-namespaces", needs: access.ReadOnly, handle: a.namespaces,
		about: "List the topic namespaces, with their documents.", query: paged(nil), gives: rest.Page[namespace]{},
	}, {
		method: http.MethodPost, path: "/topic-namespaces", needs: access.Admin, handle: a.loadNamespace,
		about: "Store a topic namespace, in place of the one with its URI.", takes: media("application/xml"), gives: namespace{},
	}, {
		method: http.MethodDelete, path: "/topic-namespaces", needs: access.Admin, handle: a.removeNamespace,
		about: "Remove a topic namespace.", query: map[string]string{"uri": "Required: its URI."}, gives: struct{}{},
	}, {
		method: http.MethodGet, path: "/aggregates", needs: access.ReadOnly, handle: a.aggregates,
		about: "Show the members of each aggregate.", gives: map[string]string{},
	}, {
		method: http.MethodPatch, path: "/aggregates", needs: access.Admin, handle: a.changeAggregates,
		about: "Set some aggregates. null removes one.", takes: object{}, gives: map[string]string{},
	}}
}

func listTopics(h *home.Home, r *http.Request) (any, error) {
	all := h.Topics(r.Context())
	if text := param(r, "match"); text != "" {
		expression, err := topics.ParseText(text)
		if err != nil {
			return nil, problem{err, http.StatusBadRequest}
		}
		all = slices.DeleteFunc(all, func(steps []wsn.Name) bool { return !expression.Matches(steps) })
	}
	names := slices.Collect(described(slices.Values(all), func(steps []wsn.Name) string { return string(wsn.TopicOf(steps...)) }))
	return pageOf(r, names, func(name string) string { return name })
}

type namespace struct {
	URI      string `json:"uri"`
	Name     string `json:"name,omitempty"`
	Final    bool   `json:"final"`
	Document string `json:"document,omitempty"`
}

func (a api) namespaces(r *http.Request) (any, error) {
	var all []namespace
	for _, ns := range a.Rules().Namespaces {
		all = append(all, namespace{ns.URI, ns.Name, ns.Final, ns.Document})
	}
	return pageOf(r, all, func(ns namespace) string { return ns.URI })
}

// loadNamespace replaces the one that has the same URI.
func (a api) loadNamespace(r *http.Request) (any, error) {
	ns, err := catalog.ReadNamespace(r.Body)
	if err != nil {
		return nil, problem{err, http.StatusBadRequest}
	}
	return namespace{URI: ns.URI, Name: ns.Name, Final: ns.Final},
		a.change(r, &manager.Command{Definitions: map[string]string{settings.NamespacePrefix + ns.URI: ns.Document}})
}

func (a api) removeNamespace(r *http.Request) (any, error) {
	uri := r.URL.Query().Get("uri")
	if !slices.ContainsFunc(a.Rules().Namespaces, func(ns *catalog.Namespace) bool { return ns.URI == uri }) {
		return nil, problemf(http.StatusNotFound, "no topic namespace has the URI %.200q", uri)
	}
	return struct{}{}, a.change(r, &manager.Command{Definitions: map[string]string{settings.NamespacePrefix + uri: ""}})
}

func (a api) aggregates(*http.Request) (any, error) { return a.Rules().Aggregates, nil }

// changeAggregates takes a JSON merge patch: null removes one.
func (a api) changeAggregates(r *http.Request) (any, error) {
	aggregates, err := readChanges(r, `{"alarms": "{urn:fire}alarm//.|{urn:gas}leak"}`)
	if err != nil {
		return nil, err
	}
	changes, err := settings.AggregateChanges(aggregates)
	if err != nil {
		return nil, problem{err, http.StatusBadRequest}
	}
	if err := a.change(r, &manager.Command{Definitions: changes}); err != nil {
		return nil, err
	}
	return a.aggregates(r)
}
