// Package soapapi serves WS-Notification over HTTP: it reads requests, has the
// home carry them out, and writes replies and faults.
package soapapi

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gorilla/mux"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/agent"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/internal/reliable"
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/source"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Config is what the API needs of its node.
type Config struct {
	Relay *relay.Relay
	Gate  *access.Gate
	// Available says why clients should rather go to another node.
	Available                                    func() error
	Limits                                       soap.Limits
	MaxRequest, MaxBytesInFlight, MaxConnections int64
	// Excess says why a request's connection is one too many, if it is.
	Excess func(context.Context) error
	// BodyTimeout bounds the reading of a request, and the writing of a reply.
	BodyTimeout time.Duration
	Now         func() time.Time
	Metrics     prometheus.Registerer
	Addresses
	// Services returns those of a home that this node leads.
	Services func(*home.Home) (*service.Services, error)
	// Agents does so too.
	Agents    func(*home.Home) (*agent.Agents, error)
	Sources   func(*home.Home) (*source.Sources, error)
	Rules     func() *settings.Rules
	Version   string
	Sequences func(*home.Home) (*reliable.Sequences, error)
	// Acknowledged passes on what a consumer has sent to the address with an id.
	Acknowledged   func(h *home.Home, id string, acks []soap.Ack)
	HomesOfProcess func(ctx context.Context, name string) (home.OfProcess, error)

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
	// publishing counts the Notify requests that have been read and not answered.
	publishing atomic.Int64
	metrics    *metrics
}

// Route adds the SOAP endpoints to router.
func Route(router *mux.Router, config Config) *API {
	a := &API{config: config}
	a.filling.limit, a.draining.limit = config.MaxBytesInFlight, config.MaxBytesInFlight
	a.metrics = newMetrics(config.Metrics, func() int64 { return a.filling.used.Load() + a.draining.used.Load() })
	broker := a.described("NotificationBroker", a.endpoint(port{serve: reliably((*call).broker, func(string) home.Request { return home.Request{} }), path: brokerPath}))
	for _, path := range append([]string{brokerPath}, config.BrokerPaths...) {
		router.Handle(path, a.guiding(broker))
	}
	for _, path := range append([]string{pullPointPath}, config.PullPointPaths...) {
		router.Handle(path, a.described("CreatePullPoint", a.endpoint(port{serve: (*call).factory, path: pullPointPath, free: smallRequest})))
	}
	pullPoint := reliably((*call).pullPoint, func(id string) home.Request { return home.Request{PullPoint: id} })
	registration := reliably((*call).registration, func(id string) home.Request { return home.Request{Registration: id} })
	router.Handle(home.AcksPath+"{id}", a.endpoint(port{serve: (*call).acknowledgements, path: home.AcksPath, free: smallRequest, secret: true}))
	router.Handle(home.PullPointPath+"{id}", a.described("PullPoint", a.endpoint(port{serve: pullPoint, path: home.PullPointPath, free: smallRequest})))
	router.Handle(home.SubscriptionPath+"{id}", a.described("PausableSubscriptionManager", a.endpoint(port{serve: (*call).subscription, path: home.SubscriptionPath, free: smallRequest})))
	router.Handle(home.RegistrationPath+"{id}", a.described("PublisherRegistrationManager", a.endpoint(port{serve: registration, path: home.RegistrationPath})))
	router.HandleFunc(services.Path+"{name}", a.proxy)
	router.HandleFunc(workflow.Path+"{name}", a.proxy)
	a.routeONVIF(router)
	return a
}

// smallRequest is free of charge where consumers send theirs.
const smallRequest = 64 << 10

// call is one request that was read.
type call struct {
	*API
	*soap.Envelope
	ctx     context.Context
	request *http.Request
	doc     []byte
	home    *home.Home
	in, out tab // for the request, and for the reply
	told    reliable.Answer
	port    port
	// passedOn is the reply of a device, which takes the place of a body.
	passedOn *http.Response
}

// port is a kind of endpoint.
type port struct {
	// serve carries out a call. A one-way operation returns no body.
	serve func(*call) (soap.Body, error)
	// path is the one that every node has for it, before any id. If it is empty, all have that of the request.
	path string
	free int64
	// secret says that nobody signs in, since only the right caller has the address.
	secret, onvif bool
}

func (a *API) endpoint(p port) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		started := time.Now()
		c := &call{API: a, ctx: r.Context(), request: r, port: p, in: tab{budget: &a.filling, free: p.free}, out: tab{budget: &a.draining}}
		a.metrics.underWay.Inc()
		defer a.metrics.underWay.Dec()
		defer c.in.close()
		defer c.out.close()
		body, response, err := c.carryOut()
		status := http.StatusAccepted
		switch {
		case err != nil:
			status = c.refuse(w, err)
		case response != nil:
			status = response.StatusCode
			relay.Copy(w, response)
		case body != nil:
			status = c.reply(w, c.Reply(body))
		default:
			w.WriteHeader(status)
		}
		if !relay.Arrived(c.ctx) { // or the node that it came to counts it
			a.metrics.observe(c.Body, status, time.Since(started))
			c.audit(status, err)
		}
	}
}

// carryOut returns the body of the reply, or the whole response of another node.
func (c *call) carryOut() (body soap.Body, response *http.Response, err error) {
	if err = c.read(); err == nil && c.asksTheTime() {
		c.Header.ReplyTo, c.Header.FaultTo = nil, nil
		return onvif.Time(c.config.Now()), nil, nil
	} else if !c.port.secret {
		err = c.signIn(err)
	} else if c.Envelope != nil {
		c.Header.ReplyTo, c.Header.FaultTo = nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	if _, publishes := c.Body.(*soap.Notify); publishes {
		defer c.weigh()()
	} else if err := c.config.Excess(c.ctx); err != nil {
		return nil, nil, err
	}
	name, err := c.chooseHome()
	if err != nil {
		return nil, nil, err
	}
	response, err = c.config.Relay.Do(c.ctx, name, relay.Work{
		Here: func(h *home.Home) (err error) {
			c.home = h
			body, err = c.port.serve(c)
			return err
		},
		There: func() *http.Request { return c.forwarded(cmp.Or(c.port.path+c.id(), c.request.URL.Path)) },
	})
	return body, cmp.Or(response, c.passedOn), err
}

func notPosted() error {
	return httpFault{wsn.Faultf("this is a SOAP endpoint: POST an envelope to it, or GET it with ?wsdl"), http.StatusMethodNotAllowed}
}

func (c *call) read() (err error) {
	contentType, limits := c.request.Header.Get("Content-Type"), c.config.Limits
	limits.SignsIn, limits.Reliable = c.config.Gate.Accounts() != nil, true
	if limits.ONVIF = c.port.onvif; c.port.path == home.SourcePath {
		limits.FromDevice, limits.Strict = true, false
	}
	if c.request.Method != http.MethodPost {
		return notPosted()
	}
	if c.doc, err = c.readBody(c.request, &c.in); err != nil {
		return err
	}
	if c.Envelope, err = soap.Read(c.doc, contentType, limits); err != nil || !limits.Strict {
		return err
	}
	if !c.Version.Suits(contentType) {
		return httpFault{wsn.Faultf("the Content-Type is %.80q, and not %q", contentType, c.Version.ContentType()), http.StatusUnsupportedMediaType}
	}
	return c.CheckAction(c.request.Header)
}
