package sdk

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// farewell bounds the requests that tidy up after a subscription's context has ended.
const farewell = 5 * time.Second

// Subscription is a subscription that this process is serving.
type Subscription struct {
	client  *Client
	options subscribeOptions
	request *soap.Subscribe
	// manager is the subscription's own reference. pullPoint is nil for a push subscription.
	manager   wsn.Endpoint
	pullPoint *wsn.Endpoint
	confirmed bool // when it was made

	done chan struct{}
	err  error
}

// Subscribe calls handler for each message on the topics that an expression
// selects, one at a time and in order within each class, until ctx ends. It needs no listening
// port. It returns once the subscription exists, so nothing published later is
// missed, unless part of a cluster is down: see [Subscription.WaitConfirmed].
//
// The expression has namespaces in braces, as in "{urn:shop}orders//.|alarms/*".
// The empty expression selects every message.
func (c *Client) Subscribe(ctx context.Context, expression string, handler Handler, options ...SubscribeOption) (*Subscription, error) {
	s, err := c.newSubscription(expression, options)
	if err != nil {
		return nil, err
	}
	created, err := ask[*soap.CreatePullPointResponse](ctx, c, s.at(c.pullPoints),
		&soap.CreatePullPoint{Name: s.request.Name, Termination: s.request.Termination, Lifetimes: s.options.lifetimes})
	if err != nil {
		return nil, fmt.Errorf("create a PullPoint: %w", err)
	}
	s.pullPoint, s.request.Consumer = &created.PullPoint, created.PullPoint
	return s.start(ctx, newReceiver(s, handler).run)
}

// SubscribePush has the broker POST those messages to a URL, such as that of a
// [NewConsumer]. It renews the subscription until ctx ends.
func (c *Client) SubscribePush(ctx context.Context, expression, url string, options ...SubscribeOption) (*Subscription, error) {
	s, err := c.newSubscription(expression, options)
	if err != nil {
		return nil, err
	}
	s.request.Consumer.Address, s.request.MaxBatch, s.request.Lifetimes = url, s.options.maxBatch, s.options.lifetimes
	s.request.Gzip = s.options.gzip
	return s.start(ctx, func(ctx context.Context) error { <-ctx.Done(); return nil })
}

// Address returns where the subscription is managed. Deliveries name it too.
func (s *Subscription) Address() string { return s.manager.Address }

// confirmPoll paces the questions of WaitConfirmed.
const confirmPoll = 250 * time.Millisecond

// WaitConfirmed returns nil once every part of a cluster knows of the subscription,
// so that whatever is published from then on reaches it. That is at once, unless a
// part was down or slow when it was made. If ctx ends first, the error names them.
func (s *Subscription) WaitConfirmed(ctx context.Context) error {
	for confirmed := s.confirmed; !confirmed; {
		response, err := ask[*soap.RenewResponse](ctx, s.client, target{Endpoint: s.manager}, &soap.Renew{Termination: s.request.Termination})
		if err != nil {
			return fmt.Errorf("confirm the subscription: %w", err)
		}
		if confirmed = len(response.Unreached) == 0; !confirmed && retry.Wait(ctx, confirmPoll) != nil {
			return fmt.Errorf("%w: the subscription has not reached the shards %s (gave up: %w)", ErrUnavailable, strings.Join(response.Unreached, ", "), ctx.Err())
		}
	}
	return nil
}

// Wait returns once the subscription's context has ended and the last message
// is settled. It returns early, with [wsn.ResourceUnknown], if the subscription
// ends at the broker.
func (s *Subscription) Wait() error {
	<-s.done
	return s.err
}

// Delete ends the subscription at the broker, for every process that shares it,
// and discards the messages that wait. One without a name ends by itself.
func (s *Subscription) Delete(ctx context.Context) error {
	var err error
	if s.manager.Address != "" {
		err = s.client.end(ctx, s.manager, &soap.Unsubscribe{})
	}
	if s.pullPoint != nil {
		err = cmp.Or(err, s.client.end(ctx, *s.pullPoint, &soap.DestroyPullPoint{}))
	}
	return err
}

// Unsubscribe is [Subscription.Delete] for what [Client.Subscribe] made under
// a name. The error is [wsn.ResourceUnknown] if it made nothing of that name.
func (c *Client) Unsubscribe(ctx context.Context, name string) error {
	if err := checkName("name", name); err != nil || name == "" {
		return cmp.Or(err, fmt.Errorf("%w name: it is empty", ErrInvalid))
	}
	found, err := ask[*soap.CreatePullPointResponse](ctx, c, target{Endpoint: wsn.Endpoint{Address: c.pullPoints}, home: homeOfNames}, &soap.CreatePullPoint{Name: name, Existing: true})
	if err != nil {
		return err
	}
	return c.end(ctx, found.PullPoint, &soap.DestroyPullPoint{})
}

// end takes "unknown" for success, which it is after a lost reply.
func (c *Client) end(ctx context.Context, resource wsn.Endpoint, request soap.Body) error {
	if _, err := c.call(ctx, target{Endpoint: resource}, request, soap.Session{}); !errors.Is(err, wsn.ResourceUnknown) {
		return err
	}
	return nil
}

func (c *Client) newSubscription(expression string, options []SubscribeOption) (*Subscription, error) {
	o, err := readOptions(options)
	if err != nil {
		return nil, err
	}
	// Even a passing subscription has a name, so that a retry cannot make a second.
	request := &soap.Subscribe{Name: cmp.Or(o.name, "temporary-"+rand.Text()), Queries: o.queries, Subtopics: o.subtopics, Start: o.start, ReorderWindow: o.window}
	if o.lifetime > 0 {
		request.Termination.After = new(xsd.DurationOf(o.lifetime))
	}
	if expression != "" {
		parsed, err := topics.ParseText(expression)
		if err != nil {
			return nil, fmt.Errorf("%w %w", ErrInvalid, err)
		}
		request.Topics = []topics.Expression{parsed}
	}
	return &Subscription{client: c, options: o, request: request, done: make(chan struct{})}, nil
}

func (s *Subscription) at(address string) target {
	if s.options.name != "" {
		return target{Endpoint: wsn.Endpoint{Address: address}, home: homeOfNames}
	}
	return target{Endpoint: wsn.Endpoint{Address: address}, home: ownHome}
}

func (s *Subscription) start(ctx context.Context, serve func(context.Context) error) (*Subscription, error) {
	response, err := ask[*soap.SubscribeResponse](ctx, s.client, s.at(s.client.endpoint), s.request)
	if err != nil {
		s.leave(ctx)
		return nil, fmt.Errorf("subscribe: %w", err)
	}
	if s.manager, s.confirmed = response.Subscription, len(response.Unreached) == 0; !s.confirmed {
		s.client.log.Warn("the subscription misses what is published at some shards, until they are back", "shards", response.Unreached)
	}
	go func() {
		defer close(s.done)
		running, stop := context.WithCancel(ctx)
		var renewing sync.WaitGroup
		var ended error
		renewing.Go(func() { ended = s.keepAlive(running); stop() })
		err := serve(running)
		stop()
		renewing.Wait()
		s.err = cmp.Or(ended, err)
		s.leave(ctx)
	}()
	return s, nil
}

// leave deletes a subscription that has no name. Failing that, it will expire.
func (s *Subscription) leave(ctx context.Context) {
	if s.options.name == "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
		defer cancel()
		_ = s.Delete(ctx)
	}
}

// keepAlive renews until ctx ends. A subscription with no end is renewed too,
// to learn if it has been deleted.
func (s *Subscription) keepAlive(ctx context.Context) error {
	renew := &soap.Renew{Termination: s.request.Termination}
	for retry.Wait(ctx, min(cmp.Or(s.options.lifetime/3, time.Minute), time.Minute)) == nil {
		if s.pullPoint != nil {
			// Other brokers' PullPoints have no Renew, and a lost one is noticed by pulling.
			_, _ = s.client.call(ctx, target{Endpoint: *s.pullPoint}, renew, soap.Session{})
		}
		switch _, err := s.client.call(ctx, target{Endpoint: s.manager}, renew, soap.Session{}); {
		case errors.Is(err, wsn.ResourceUnknown):
			return fmt.Errorf("the subscription has ended: %w", err)
		case err != nil && ctx.Err() == nil:
			s.client.log.Warn("could not renew a subscription", "subscription", s.manager.Address, "error", err)
		}
	}
	return nil
}
