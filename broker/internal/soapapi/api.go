// Package soapapi serves WS-Notification over HTTP: it reads requests, has the
// home carry them out, and writes replies and faults.
package soapapi

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/gorilla/mux"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Config is what the API needs of its node.
type Config struct {
	// Home returns the home that serves now, or cluster.ErrNotLeader.
	Home                         func() (*home.Home, error)
	Limits                       soap.Limits
	MaxRequest, MaxBytesInFlight int64
	// BodyTimeout bounds the reading of a request, and the writing of a reply.
	BodyTimeout time.Duration
	Now         func() time.Time
	Metrics     prometheus.Registerer
	Addresses

	// These are for replies that are sent as requests, until Running ends.
	Client  *outbound.Client
	Running context.Context
	Random  func(n int) []byte
	Log     *slog.Logger
}

// API serves the SOAP endpoints.
type API struct {
	config Config
	// Replies have a budget of their own, so that a flood of publishers cannot
	// keep consumers from draining.
	filling, draining budget
	metrics           *metrics
}

// Route adds the SOAP endpoints to router.
func Route(router *mux.Router, config Config) {
	a := &API{config: config}
	a.filling.limit, a.draining.limit = config.MaxBytesInFlight, config.MaxBytesInFlight
	a.metrics = newMetrics(config.Metrics, func() int64 { return a.filling.used.Load() + a.draining.used.Load() })
	for _, path := range append([]string{brokerPath}, config.BrokerPaths...) {
		router.Handle(path, a.described("NotificationBroker", a.endpoint((*call).broker, 0)))
	}
	for _, path := range append([]string{pullPointPath}, config.PullPointPaths...) {
		router.Handle(path, a.described("CreatePullPoint", a.endpoint((*call).factory, smallRequest)))
	}
	router.Handle(home.PullPointPath+"{id}", a.described("PullPoint", a.endpoint((*call).pullPoint, smallRequest)))
	router.Handle(home.SubscriptionPath+"{id}", a.described("PausableSubscriptionManager", a.endpoint((*call).subscription, smallRequest)))
	router.Handle(home.RegistrationPath+"{id}", a.described("PublisherRegistrationManager", a.endpoint((*call).registration, 0)))
}

// smallRequest is free of charge where consumers send theirs.
const smallRequest = 64 << 10

// call is one request that was read.
type call struct {
	*API
	*soap.Envelope
	ctx     context.Context
	request *http.Request
	home    *home.Home
	in, out tab // for the request, and for the reply
}

// operations carries out a call. A one-way operation returns no body.
type operations func(*call) (soap.Body, error)

func (a *API) endpoint(serve operations, free int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		started := time.Now()
		c := &call{API: a, ctx: r.Context(), request: r, in: tab{budget: &a.filling, free: free}, out: tab{budget: &a.draining}}
		a.metrics.underWay.Inc()
		defer a.metrics.underWay.Dec()
		defer c.in.close()
		defer c.out.close()
		body, err := a.carryOut(c, serve)
		status := http.StatusAccepted
		switch {
		case err != nil:
			status = c.refuse(w, err)
		case body != nil:
			status = c.reply(w, c.Reply(body))
		default:
			w.WriteHeader(status)
		}
		a.metrics.observe(c.Body, status, time.Since(started))
	}
}

func (a *API) carryOut(c *call, serve operations) (soap.Body, error) {
	contentType := c.request.Header.Get("Content-Type")
	if c.request.Method != http.MethodPost {
		return nil, httpFault{wsn.Faultf("this is a SOAP endpoint: POST an envelope to it, or GET it with ?wsdl"), http.StatusMethodNotAllowed}
	}
	doc, err := a.readBody(c.request, &c.in)
	if err != nil {
		return nil, err
	}
	if c.Envelope, err = soap.Read(doc, contentType, a.config.Limits); err != nil {
		return nil, err
	}
	if a.config.Limits.Strict {
		if !c.Version.Suits(contentType) {
			return nil, httpFault{wsn.Faultf("the Content-Type is %.80q, and not %q", contentType, c.Version.ContentType()), http.StatusUnsupportedMediaType}
		}
		if err := c.CheckAction(c.request.Header); err != nil {
			return nil, err
		}
	}
	if c.home, err = a.config.Home(); err != nil {
		return nil, err
	}
	return serve(c)
}
