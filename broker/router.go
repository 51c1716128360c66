package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/gorilla/mux"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/belfry-mq/belfry/broker/internal/admin"
	"github.com/belfry-mq/belfry/broker/internal/agent"
	"github.com/belfry-mq/belfry/broker/internal/console"
	"github.com/belfry-mq/belfry/broker/internal/demand"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/placement"
	"github.com/belfry-mq/belfry/broker/internal/push"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/internal/reliable"
	"github.com/belfry-mq/belfry/broker/internal/replay"
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/internal/soapapi"
	"github.com/belfry-mq/belfry/broker/internal/source"
	"github.com/belfry-mq/belfry/wsn/soap"
)

func (b *Broker) handler() http.Handler {
	router := b.router()
	return b.addresses.Normalize(router, b.identify(b.addresses.Shortcut(router)))
}

func (b *Broker) router() *mux.Router {
	router, limits := mux.NewRouter().SkipClean(true), b.config.Limits
	servicesOf := featureOf(b, func(t *term) *service.Services { return t.services })
	agentsOf := featureOf(b, func(t *term) *agent.Agents { return t.agents })
	sourcesOf := featureOf(b, func(t *term) *source.Sources { return t.sources })
	b.soap = soapapi.Route(router, soapapi.Config{
		Relay: b.relay, Gate: b.gate, Available: b.available, Now: b.env.Now, Metrics: b.metrics.registerer,
		Services: servicesOf, Agents: agentsOf, Sources: sourcesOf, Rules: b.rulesInForce, Version: Version(), HomesOfProcess: b.homesOfProcess,
		Sequences: featureOf(b, func(t *term) *reliable.Sequences { return t.sequences }),
		Acknowledged: func(h *home.Home, id string, acks []soap.Ack) {
			if t := b.shards.term(h.Exchange.Name); t != nil {
				t.pushers.Acknowledged(id, acks)
			}
		},
		Addresses: b.addresses, Client: b.client, Running: b.servers.running, Random: b.random, Log: b.config.Log,
		MaxRequest: limits.RequestBytes, MaxBytesInFlight: limits.BytesInFlight, BodyTimeout: limits.BodyTimeout,
		MaxConnections: int64(limits.Connections), Excess: b.servers.door.excess,
		Limits: soap.Limits{
			XML: b.xmlLimits(), Expression: limits.ExpressionBytes, Messages: limits.Messages, Strict: b.config.Strict,
		},
	})
	admin.Route(router, admin.Config{
		Version: Version(), Node: b.node, Relay: b.relay, Rules: b.currentRules, Now: b.env.Now, Log: b.config.Log,
		Base: b.addresses.Base, Metrics: b.metrics.registry, Access: admin.Access{Gate: b.gate, Random: b.random, Changing: new(sync.Mutex)},
		Messaging: admin.Messaging{SOAP: b.soap, WriteTimeout: limits.BodyTimeout}, Health: b.health(), Services: servicesOf, Sources: sourcesOf,
		Workflows: admin.Workflows{Agents: agentsOf, Placer: featureOf(b, func(t *term) *placement.Placer { return t.placer }), HomesOfProcess: b.homesOfProcess},
		Replays:   featureOf(b, func(t *term) *replay.Replays { return t.replays }),
		Upstreams: func(r *home.Registration) []demand.Status {
			if t := b.shards.term(home.Of(r.Id)); t != nil {
				return t.onDemand.Status(r)
			}
			return nil
		},
		Pushers: func(subscription string) *push.Pushers {
			if t := b.shards.term(home.Of(subscription)); t != nil {
				return t.pushers
			}
			return nil
		},
	})
	console.Route(router)
	router.HandleFunc("/healthz", healthy)
	router.HandleFunc("/readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := b.unready(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	router.Handle("/metrics", admin.ForOperators(b.gate, promhttp.HandlerFor(b.metrics.registry, promhttp.HandlerOpts{})))
	router.NotFoundHandler = signpost("Nothing is here.", http.StatusNotFound)
	router.MethodNotAllowedHandler = signpost("This is the console.", http.StatusMethodNotAllowed)
	return router
}

func signpost(here string, status int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, here+" Belfry has SOAP at /wsn/NotificationBroker, and its admin API at /api/v1.", status)
	})
}

// identify gives each request its caller. For one that is forwarded, that is the word of the node that it came to.
func (b *Broker) identify(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch {
		case relay.Arrived(r.Context()):
			r = relay.AsCaller(r, b.rulesInForce().Accounts)
		case r.URL.Path != "/healthz" && r.URL.Path != "/readyz":
			r, err = b.gate.Enter(r)
		}
		if err != nil {
			admin.TurnAway(b.gate, w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// available says why clients should go to another node, though this one still serves them.
func (b *Broker) available() error {
	switch self := b.node.Self(); {
	case b.servers.door.closing.Load():
		return errors.New("the node is stopping")
	case self == nil || self.Leaving:
		return errors.New("the node is being removed")
	case self.Draining:
		return errors.New("the node is drained")
	}
	return nil
}

func (b *Broker) unready(ctx context.Context) error {
	if err := b.available(); err != nil {
		return err
	}
	name, err := b.relay.Own()
	if err == nil {
		_, err = b.relay.Leader(ctx, name)
	}
	return err
}
