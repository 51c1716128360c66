package soapapi

import (
	"errors"
	"slices"
	"strings"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// The body's element chooses the operation: clients spell actions in too many
// ways, or send none.

func (c *call) broker() (soap.Body, error) {
	switch request := c.Body.(type) {
	case *soap.Notify:
		return c.published(c.home.Publish(c.ctx, "", c.Header.Session, request.Messages))
	case *soap.Subscribe:
		return c.subscribe(request)
	case *soap.GetCurrentMessage:
		return c.currentMessage(request)
	case *soap.RegisterPublisher:
		r, err := c.home.Register(c.ctx, c.caller(), request)
		if err != nil {
			return nil, err
		}
		c.home.Confirm(c.ctx, r.Id)
		address := wsn.Endpoint{Address: r.Address}
		return &soap.RegisterPublisherResponse{Registration: address, Consumer: address}, nil
	case *soap.GetProperties:
		return c.answer(c.home.Properties(c.ctx), request)
	case *soap.CreatePullPoint: // so that a client needs only one URL
		return c.factory()
	}
	return nil, c.unsupported("the broker", "Notify, Subscribe, GetCurrentMessage, RegisterPublisher, CreatePullPoint and requests for its properties")
}

func (c *call) factory() (soap.Body, error) {
	request, ok := c.Body.(*soap.CreatePullPoint)
	if !ok {
		return nil, c.unsupported("this endpoint", "CreatePullPoint")
	}
	id, err := c.home.CreatePullPoint(c.ctx, request)
	return &soap.CreatePullPointResponse{PullPoint: wsn.Endpoint{Address: c.config.Base(c.request) + home.PullPointPath + id}}, err
}

func (c *call) id() string { return mux.Vars(c.request)["id"] }

func (c *call) subscription() (soap.Body, error) {
	switch c.Body.(type) {
	case *soap.Unsubscribe:
		return &soap.UnsubscribeResponse{}, c.home.Unsubscribe(c.ctx, c.id())
	case *soap.PauseSubscription:
		return &soap.PauseSubscriptionResponse{}, c.home.SetPaused(c.ctx, c.id(), true)
	case *soap.ResumeSubscription:
		return &soap.ResumeSubscriptionResponse{}, c.home.SetPaused(c.ctx, c.id(), false)
	}
	body, err := c.resource(resourceKind{
		"a subscription", "Unsubscribe, PauseSubscription, ResumeSubscription", c.home.Renew, c.home.Unsubscribe,
		func() (*soap.Properties, error) {
			s, err := c.home.Subscription(c.ctx, c.id())
			if err != nil {
				return nil, err
			}
			return soap.SubscriptionProperties(s.Request(), shard.Time(s.CreatedAt), c.home.Now()), nil
		},
	})
	if renewed, ok := body.(*soap.RenewResponse); ok {
		renewed.Unreached = c.home.Unreached(c.id())
	}
	return body, err
}

func (c *call) pullPoint() (soap.Body, error) {
	switch request := c.Body.(type) {
	case *soap.GetMessages:
		messages, err := c.home.Pull(c.ctx, c.id(), request, c.out.charge)
		return &soap.GetMessagesResponse{Messages: messages}, err
	case *soap.Notify:
		return c.published(c.home.PublishTo(c.ctx, c.id(), c.Header.Session, request.Messages))
	case *soap.DestroyPullPoint:
		return &soap.DestroyPullPointResponse{}, c.home.DestroyPullPoint(c.ctx, c.id())
	}
	return c.resource(resourceKind{
		"a PullPoint", "GetMessages, Notify, DestroyPullPoint", c.home.RenewPullPoint, c.home.DestroyPullPoint,
		func() (*soap.Properties, error) {
			p, err := c.home.PullPoint(c.ctx, c.id())
			return soap.PullPointProperties(c.home.Now(), shard.Time(p.GetEndsAt())), err
		},
	})
}

func (c *call) registration() (soap.Body, error) {
	switch request := c.Body.(type) {
	case *soap.Notify:
		return c.published(c.home.Publish(c.ctx, c.id(), c.Header.Session, request.Messages))
	case *soap.DestroyRegistration:
		return &soap.DestroyRegistrationResponse{}, c.home.DestroyRegistration(c.ctx, c.id())
	}
	return c.resource(resourceKind{
		"a registration", "Notify, DestroyRegistration", c.home.RenewRegistration, c.home.DestroyRegistration,
		func() (*soap.Properties, error) {
			r, err := c.home.Registration(c.ctx, c.id())
			if err != nil {
				return nil, err
			}
			return soap.RegistrationProperties(r.Request(), shard.Time(r.CreatedAt), c.home.Now()), nil
		},
	})
}

func (c *call) caller() home.Caller {
	return home.Caller{Base: c.config.Base(c.request), Version: c.Version, Of2004: c.Header.Of2004}
}

func (c *call) published(repeats int, err error) (soap.Body, error) {
	if err == nil {
		c.metrics.published.Add(float64(len(c.Body.(*soap.Notify).Messages) - repeats))
		c.metrics.repeats.Add(float64(repeats))
	} else if refused, ok := errors.AsType[home.RefusedError](err); ok {
		c.metrics.refused.WithLabelValues(refused.Class).Inc()
	}
	return nil, err
}

func (c *call) subscribe(request *soap.Subscribe) (soap.Body, error) {
	now := c.home.Now()
	s, err := c.home.Subscribe(c.ctx, c.caller(), request, now)
	if err != nil {
		return nil, err
	}
	return &soap.SubscribeResponse{
		Subscription: wsn.Endpoint{Address: s.Label.Address}, CurrentTime: now, TerminationTime: shard.Time(s.EndsAt),
		Unreached: c.home.Confirm(c.ctx, s.Id),
	}, nil
}

func (c *call) currentMessage(request *soap.GetCurrentMessage) (soap.Body, error) {
	payload, err := c.home.CurrentMessage(c.ctx, request.Topic)
	if err == nil {
		err = c.out.charge(int64(len(payload.XML)))
	}
	return &soap.GetCurrentMessageResponse{Payload: payload}, err
}

func (c *call) unsupported(who, offered string) error {
	if raw, ok := c.Body.(*soap.Raw); ok {
		if slices.Contains(strings.Fields(strings.ReplaceAll(offered, ",", "")), raw.Name.Local) {
			return wsn.Faultf("unknown operation %.200s at %s: it is not in the namespace that the WSDL gives it", raw.Name, raw.Place)
		}
		return wsn.Faultf("unknown operation %.200s at %s: %s takes %s", raw.Name, raw.Place, who, offered)
	}
	return wsn.Faultf("%s was sent to the wrong address: %s takes %s", c.Body.Operation(), who, offered)
}
