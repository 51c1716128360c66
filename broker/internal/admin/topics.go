package admin

import (
	"net/http"
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/routing/catalog"
	"github.com/belfry-mq/belfry/wsn"
)

func listTopics(h *home.Home, r *http.Request) (any, error) {
	result := page{Items: []any{}}
	for _, steps := range h.Topics(r.Context()) {
		result.Items = append(result.Items, wsn.TopicOf(steps...))
	}
	return result, nil
}

type namespace struct {
	URI      string `json:"uri"`
	Name     string `json:"name,omitempty"`
	Final    bool   `json:"final"`
	Document string `json:"document,omitempty"`
}

func (a api) namespaces(*http.Request) (any, error) {
	result := page{Items: []any{}}
	for _, ns := range a.Rules().Namespaces {
		result.Items = append(result.Items, namespace{ns.URI, ns.Name, ns.Final, ns.Document})
	}
	return result, nil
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
		return nil, problemf(http.StatusNotFound, "there is no topic namespace %.200q: name one with ?uri=", uri)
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
