// Package soapapi serves WS-Notification over HTTP: it reads requests, has the
// home carry them out, and writes replies and faults.
package soapapi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/gorilla/mux"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/cluster"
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
	router.Handle("/wsn/NotificationBroker", a.endpoint((*call).broker, 0))
	router.Handle(home.PullPointPath+"{id}", a.endpoint((*call).pullPoint, smallRequest))
	router.Handle(home.SubscriptionPath+"{id}", a.endpoint((*call).subscription, smallRequest))
	router.Handle("/wsn/CreatePullPoint", a.endpoint((*call).factory, smallRequest))
}

// smallRequest is free of charge where consumers send theirs.
const smallRequest = 64 << 10

// call is one request that was read.
type call struct {
	*soap.Envelope
	ctx     context.Context
	request *http.Request
	home    *home.Home
	in, out tab // for the request, and for the reply
	metrics *metrics
}

// operations carries out a call. A one-way operation returns no body.
type operations func(*call) (soap.Body, error)

func (a *API) endpoint(serve operations, free int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		started := time.Now()
		c := &call{ctx: r.Context(), request: r, in: tab{budget: &a.filling, free: free}, out: tab{budget: &a.draining}, metrics: a.metrics}
		a.metrics.underWay.Inc()
		defer a.metrics.underWay.Dec()
		defer c.in.close()
		defer c.out.close()
		body, err := a.carryOut(c, serve)
		status := http.StatusAccepted
		switch {
		case err != nil:
			status = a.refuse(w, c, err)
		case body != nil:
			status = http.StatusOK
			a.write(w, c.Reply(body), status)
		default:
			w.WriteHeader(status)
		}
		a.metrics.observe(c.Body, status, time.Since(started))
	}
}

func (a *API) carryOut(c *call, serve operations) (soap.Body, error) {
	contentType := c.request.Header.Get("Content-Type")
	if c.request.Method != http.MethodPost {
		return nil, httpFault{wsn.Faultf("this is a SOAP endpoint: POST an envelope to it"), http.StatusMethodNotAllowed}
	}
	doc, err := a.readBody(c.request, &c.in)
	if err != nil {
		return nil, err
	}
	if c.Envelope, err = soap.Read(doc, contentType, a.config.Limits); err != nil {
		return nil, err
	}
	if c.home, err = a.config.Home(); err != nil {
		return nil, err
	}
	return serve(c)
}

// refuse answers with the fault that err stands for, and returns its status.
func (a *API) refuse(w http.ResponseWriter, c *call, err error) (status int) {
	var below httpFault
	var fault *wsn.Fault
	switch {
	case errors.As(err, &below):
		fault, status = below.Fault, below.status
	case errors.As(err, &fault):
	default: // the home is busy, or between two leaders
		fault = &wsn.Fault{Code: wsn.Receiver, Reason: err.Error(), OutcomeUnknown: errors.Is(err, cluster.ErrOutcomeUnknown)}
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", "1")
	}
	if status == http.StatusMethodNotAllowed {
		w.Header().Set("Allow", http.MethodPost)
	}
	if fault.Time.IsZero() {
		fault.Time = a.config.Now()
	}
	if c.Envelope == nil {
		c.Envelope = &soap.Envelope{Version: soap.VersionOf(c.request.Header.Get("Content-Type"))}
	}
	reply := c.Reply(&soap.Fault{Fault: fault})
	if status == 0 {
		status = reply.Status()
	}
	a.write(w, reply, status)
	return status
}

func (a *API) write(w http.ResponseWriter, reply *soap.Envelope, status int) {
	// It fails only on a connection that is closed, and so will the write.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(a.config.BodyTimeout))
	reply.Write(w, status)
}
