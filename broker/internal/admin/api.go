// Package admin serves the operators' REST API under /api/v1.
package admin

import (
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/mux"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/broker/internal/demand"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/push"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/internal/replay"
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/source"
	"github.com/belfry-mq/belfry/cluster/overlay"
)

// Config is what the API needs of its node.
type Config struct {
	Version string
	Node    *overlay.Node
	Relay   *relay.Relay
	// These two are asked at the node that leads the resource's home, and return nil if it has just ceased to.
	Pushers   func(subscription string) *push.Pushers
	Upstreams func(*home.Registration) []demand.Status
	// Services returns those of a home that this node leads.
	Services func(*home.Home) (*service.Services, error)
	Sources  func(*home.Home) (*source.Sources, error)
	Replays  func(*home.Home) (*replay.Replays, error)
	Workflows
	Rules func() *settings.Rules
	Now   func() time.Time
	Log   *slog.Logger
	// Base begins the addresses that are handed out in reply to a request.
	Base func(*http.Request) string
	// Metrics has those of this node.
	Metrics prometheus.Gatherer

	Access    Access
	Messaging Messaging
	Health    Health
}

const root = "/api/v1"

type api struct{ Config }

// Route adds the API to router.
func Route(router *mux.Router, config Config) {
	a, byPath := api{config}, map[string]methods{}
	for _, route := range a.routes() {
		route.handle = knowing(route.query, route.handle)
		if byPath[route.path] == nil {
			byPath[route.path] = methods{}
			router.Handle(root+route.path, byPath[route.path])
		}
		byPath[route.path][route.method] = a.guarded(route)
	}
	router.PathPrefix(root + "/").HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply(w, nil, problemf(http.StatusNotFound, "there is nothing at %.200q: see %s", r.URL.Path, root))
	})
}

// handler returns what is to be sent as JSON, or else an http.Handler that sends something else.
type handler func(*http.Request) (any, error)

type methods map[string]handler

func (m methods) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	handle := m[r.Method]
	if handle == nil {
		w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(m)), ", "))
		reply(w, nil, problemf(http.StatusMethodNotAllowed, "%.20s is not allowed here", r.Method))
		return
	}
	result, err := handle(r)
	if other, ok := result.(http.Handler); ok && err == nil {
		other.ServeHTTP(w, r)
		return
	}
	reply(w, result, err)
}
