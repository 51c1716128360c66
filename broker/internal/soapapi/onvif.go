package soapapi

import (
	"math"
	"slices"
	"time"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// The ONVIF services, for one source or for all. The body's element chooses the service, whatever the last step of the path.

// usualLifetime is that of a subscription which asks for none, since ONVIF's all have an end.
var usualLifetime = xsd.DurationOf(10 * time.Minute)

// usualLimit is that of a PullMessages which has none.
const usualLimit = 100

func (a *API) routeONVIF(router *mux.Router) {
	services := a.endpoint(port{serve: (*call).onvifService, free: smallRequest, onvif: true})
	router.Handle(resource.ONVIFPath+"{service}", services)
	router.Handle(resource.ONVIFPath+"{source}/{service}", services)
	router.Handle(home.EventsPath+"{id}", a.endpoint(port{serve: (*call).eventSubscription, path: home.EventsPath, free: smallRequest, onvif: true}))
	router.Handle(home.SourcePath+"{id}", a.endpoint(port{serve: (*call).pushed, path: home.SourcePath, secret: true}))
}

func (c *call) source() string { return mux.Vars(c.request)["source"] }

// asksTheTime is true of the one request that needs no account, since a client must know the time to sign in.
func (c *call) asksTheTime() bool {
	raw, ok := c.Body.(*soap.Raw)
	return ok && c.port.onvif && raw.Name == onvif.GetSystemDateAndTime.Name
}

func (c *call) onvifService() (soap.Body, error) {
	caller, now := c.caller(), c.home.Now()
	caller.ONVIF, caller.Source = true, c.source()
	switch request := c.Body.(type) {
	case *soap.CreatePullPointSubscription:
		s, endsAt, err := c.home.SubscribeToPoll(c.ctx, caller, c.forEvents(request.Subscribe), now)
		if err != nil {
			return nil, err
		}
		return &soap.CreatePullPointSubscriptionResponse{SubscribeResponse: *c.synchronized(s, now, endsAt)}, nil
	case *soap.Subscribe:
		s, err := c.home.Subscribe(c.ctx, caller, new(c.forEvents(*request)), now)
		if err != nil {
			return nil, err
		}
		return c.synchronized(s, now, shard.Time(s.EndsAt)), nil
	case *soap.Raw:
		return c.device(request)
	}
	return nil, c.unsupported("the event service", "CreatePullPointSubscription, Subscribe, GetEventProperties and GetServiceCapabilities")
}

// forEvents returns a request as the event service means it.
func (c *call) forEvents(request soap.Subscribe) soap.Subscribe {
	if request.Termination == (soap.Termination{}) {
		request.Termination.After = &usualLifetime
	}
	if c.source() != "" {
		request.Queries = append(slices.Clip(request.Queries), onvif.FromSource(c.source()))
	}
	return request
}

func (c *call) synchronized(s *home.Subscription, now, endsAt time.Time) *soap.SubscribeResponse {
	c.home.AwaitSync(c.ctx, s.Id)
	return &soap.SubscribeResponse{Subscription: wsn.Endpoint{Address: s.Label.Address}, CurrentTime: now, TerminationTime: endsAt, Unreached: c.home.Unreached(s.Id)}
}

func (c *call) eventSubscription() (soap.Body, error) {
	s, err := c.home.Subscription(c.ctx, c.id())
	if _, again := c.Body.(*soap.SetSynchronizationPoint); again && err != nil {
		return nil, err
	} else if again && s.Terms.Onvif {
		if err = c.home.Synchronize(c.ctx, s.Id); err == nil {
			c.home.AwaitSync(c.ctx, s.Id)
		}
		return &soap.SetSynchronizationPointResponse{}, err
	}
	pullPoint, now := s.GetTerms().GetPullPoint(), c.home.Now()
	switch request := c.Body.(type) {
	case *soap.PullMessages:
		if err == nil && !s.Terms.Polled {
			err = wsn.UnableToGetMessages.Faultf("this subscription pushes, and has nothing to pull")
		} else if err == nil {
			return c.poll(pullPoint, request)
		}
		return nil, err
	case *soap.Renew:
		if request.Termination == (soap.Termination{}) {
			request.Termination.After = &usualLifetime
		}
		if s.GetTerms().GetPolled() {
			endsAt, err := c.home.RenewPullPoint(c.ctx, pullPoint, request.Termination, now)
			return &soap.RenewResponse{CurrentTime: now, TerminationTime: endsAt}, err
		}
	case *soap.Unsubscribe:
		if s.GetTerms().GetPolled() {
			return &soap.UnsubscribeResponse{}, c.home.DestroyPullPoint(c.ctx, pullPoint)
		}
	}
	return c.subscription()
}

func (c *call) poll(pullPoint string, request *soap.PullMessages) (soap.Body, error) {
	if request.Timeout > home.MaxWait {
		return nil, soap.PullOutOfRange.Faultf("the Timeout is longer than the limit of %v", home.MaxWait)
	}
	get := &soap.GetMessages{Wait: request.Timeout, Maximum: request.Limit}
	if get.Maximum < 1 {
		get.Maximum = usualLimit
	}
	messages, endsAt, err := c.home.Poll(c.ctx, pullPoint, get, c.out.charge)
	return &soap.PullMessagesResponse{CurrentTime: c.home.Now(), TerminationTime: endsAt, Messages: messages}, err
}

// asONVIF returns the reply with a fault as ONVIF wants it.
func (c *call) asONVIF(fault wsn.Fault, status int) *soap.Envelope {
	if fault.Kind == wsn.FailedAuthentication || fault.Kind == wsn.AccessDenied {
		fault.Kind = soap.NotAuthorized
	} else if status == 0 && fault.Code == wsn.Sender && fault.Kind != "" {
		fault.Code = wsn.Receiver
	}
	reply := c.Reply(&soap.Fault{Fault: &fault, Limits: soap.PullLimits{Timeout: home.MaxWait, Messages: math.MaxInt32}})
	if reply.Header.Action != "" {
		reply.Header.Action = soap.ONVIFFaultAction
	}
	return reply
}

// pushed takes what a source sends. Nobody else knows the address.
func (c *call) pushed() (soap.Body, error) {
	request, ok := c.Body.(*soap.Notify)
	if !ok {
		return nil, c.unsupported("this address", "Notify")
	}
	sources, err := c.config.Sources(c.home)
	if err != nil {
		return nil, err
	}
	return nil, sources.Pushed(c.id(), request.Messages, c.Unreadable)
}
