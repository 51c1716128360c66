package service

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/buffers"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Call is a request to a service.
type Call struct {
	Service string
	Choice  Choice
	Message *soap.Transit
	// Header has the HTTP headers that are to be passed on.
	Header http.Header
	// Hops counts the brokers and intermediaries that it has passed.
	Hops       int
	AcceptGzip bool
	// Charge finds the memory for its reply.
	Charge func(bytes int64) error
}

// Reply is an HTTP response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

func replyOf(r *Result) *Reply {
	reply := &Reply{int(r.Packet.Status), r.Packet.header(), r.Packet.Body}
	if r.Instance != "" {
		reply.Header.Set(services.InstanceHeader, r.Instance)
	}
	return reply
}

// Call returns what the service has answered, or an empty 202 if the call waits in a mailbox.
func (s *Services) Call(ctx context.Context, c Call) (*Reply, error) {
	contract := s.directory.contract(c.Service)
	if err := mayCall(ctx, c.Service); err != nil {
		return nil, err
	} else if contract == nil {
		return nil, unknownService(c.Service)
	}
	ctx, done, err := s.config.Work.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	j := &journey{Services: s, contract: contract, choice: c.Choice, message: c.Message, header: c.Header.Clone(), hops: c.Hops, charge: c.Charge}
	j.header.Set(services.CallerHeader, url.PathEscape(string(access.OwnerOf(ctx))))
	reply, outcome, err := j.run(ctx)
	if err != nil {
		outcome = "failed"
	} else if j.compressed && c.AcceptGzip && len(reply.Body) > 0 && reply.Header.Get("Content-Encoding") == "" {
		reply.Body = buffers.Gzip(reply.Body)
		reply.Header.Set("Content-Encoding", "gzip")
	}
	s.config.Work.calls.WithLabelValues(c.Service, outcome).Inc()
	return reply, err
}

func mayCall(ctx context.Context, service string) error {
	if a := access.Of(ctx); !a.MayCall(service) {
		return wsn.AccessDenied.Faultf("the account %s may not call the service %.140q", a.Name, service)
	}
	return nil
}

func unknownService(name string) error {
	return wsn.ServiceUnknown.Faultf("no service is advertised as %.140q", name)
}

// run also returns the outcome, for the metrics.
func (j *journey) run(ctx context.Context) (reply *Reply, outcome string, err error) {
	if err := cmp.Or(j.home.Charge(ctx), j.checkReturns(ctx)); err != nil {
		return nil, "", err
	}
	if reply, err = j.travel(ctx); reply != nil || err != nil {
		return reply, "answered", err
	}
	m := j.manner()
	if m.oneWay || elsewhere(j.message.Header.ReplyTo) {
		return &Reply{Status: http.StatusAccepted}, "queued", j.enqueue(ctx)
	}
	r, outcome := (*Result)(nil), "answered"
	if m.cacheFor == 0 {
		r = j.send(ctx)
	} else if r, outcome = j.sendOnce(ctx, m.cacheFor); outcome == cached {
		reply = j.related(replyOf(r))
	}
	if r.Packet == nil {
		return nil, "", r.fault("the service " + j.contract.name)
	}
	reply = cmp.Or(reply, replyOf(r))
	j.archiveReply(reply)
	return reply, outcome, nil
}

// elsewhere reports whether a reference, which may be nil, is to anything but the HTTP response.
func elsewhere(e *wsn.Endpoint) bool {
	return e != nil && e.Address != soap.Anonymous && strings.TrimSpace(e.Address) != ""
}
