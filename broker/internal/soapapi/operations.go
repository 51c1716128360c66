package soapapi

import (
	"time"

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
		repeats, err := c.home.Publish(c.ctx, c.Header.Session, request.Messages)
		return c.published(request, repeats, err)
	case *soap.Subscribe:
		return c.subscribe(request)
	case *soap.GetCurrentMessage:
		return c.currentMessage(request)
	case *soap.CreatePullPoint: // so that a client needs only one URL
		return c.factory()
	}
	return nil, c.unsupported("the broker", "Notify, Subscribe, GetCurrentMessage and CreatePullPoint")
}

func (c *call) factory() (soap.Body, error) {
	request, ok := c.Body.(*soap.CreatePullPoint)
	if !ok {
		return nil, c.unsupported("this endpoint", "CreatePullPoint")
	}
	id, err := c.home.CreatePullPoint(c.ctx, request)
	return &soap.CreatePullPointResponse{PullPoint: wsn.Endpoint{Address: baseOf(c.request) + home.PullPointPath + id}}, err
}

func (c *call) subscription() (soap.Body, error) {
	id := mux.Vars(c.request)["id"]
	switch request := c.Body.(type) {
	case *soap.Renew:
		return c.renewed(c.home.Renew(c.ctx, id, request.Termination))
	case *soap.Unsubscribe:
		return &soap.UnsubscribeResponse{}, c.home.Unsubscribe(c.ctx, id)
	case *soap.PauseSubscription:
		return &soap.PauseSubscriptionResponse{}, c.home.SetPaused(c.ctx, id, true)
	case *soap.ResumeSubscription:
		return &soap.ResumeSubscriptionResponse{}, c.home.SetPaused(c.ctx, id, false)
	}
	return nil, c.unsupported("a subscription", "Renew, Unsubscribe, PauseSubscription and ResumeSubscription")
}

func (c *call) pullPoint() (soap.Body, error) {
	id := mux.Vars(c.request)["id"]
	switch request := c.Body.(type) {
	case *soap.GetMessages:
		messages, err := c.home.Pull(c.ctx, id, request, c.out.charge)
		return &soap.GetMessagesResponse{Messages: messages}, err
	case *soap.Notify:
		repeats, err := c.home.PublishTo(c.ctx, id, c.Header.Session, request.Messages)
		return c.published(request, repeats, err)
	case *soap.Renew:
		return c.renewed(c.home.RenewPullPoint(c.ctx, id, request.Termination))
	case *soap.DestroyPullPoint:
		return &soap.DestroyPullPointResponse{}, c.home.DestroyPullPoint(c.ctx, id)
	}
	return nil, c.unsupported("a PullPoint", "GetMessages, Notify, Renew and DestroyPullPoint")
}

func (c *call) published(request *soap.Notify, repeats int, err error) (soap.Body, error) {
	if err == nil {
		c.metrics.published.Add(float64(len(request.Messages) - repeats))
		c.metrics.repeats.Add(float64(repeats))
	}
	return nil, err
}

func (c *call) subscribe(request *soap.Subscribe) (soap.Body, error) {
	now := c.home.Now()
	s, err := c.home.Subscribe(c.ctx, baseOf(c.request), c.Version, request)
	if err != nil {
		return nil, err
	}
	return &soap.SubscribeResponse{
		Subscription: wsn.Endpoint{Address: s.Label.Address}, CurrentTime: now, TerminationTime: shard.Time(s.EndsAt),
	}, nil
}

func (c *call) renewed(endsAt time.Time, err error) (soap.Body, error) {
	return &soap.RenewResponse{CurrentTime: c.home.Now(), TerminationTime: endsAt}, err
}

func (c *call) currentMessage(request *soap.GetCurrentMessage) (soap.Body, error) {
	payload, err := c.home.CurrentMessage(request.Topic)
	if err == nil {
		err = c.out.charge(int64(len(payload.XML)))
	}
	return &soap.GetCurrentMessageResponse{Payload: payload}, err
}

func (c *call) unsupported(who, offered string) error {
	if raw, ok := c.Body.(*soap.Raw); ok {
		return wsn.Faultf("unknown operation %.200s at %s: %s takes %s", raw.Name, raw.Place, who, offered)
	}
	return wsn.Faultf("%s was sent to the wrong address: %s takes %s", c.Body.Operation(), who, offered)
}
