package source

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/broker/internal/producer"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
)

var usualPull = soap.PullMessages{Timeout: 20 * time.Second, Limit: 100}

const (
	// These keep a device that answers at once, or cuts at once, from being polled in a loop.
	leastPull, leastEmptyPull = 50 * time.Millisecond, 500 * time.Millisecond
	// patience is how long pulls may be refused on a subscription that is there. The last leader's may still be waiting.
	patience = 35 * time.Second
)

func (s *session) pullOnce() error {
	began, request := time.Now(), s.pull
	if request.Timeout = min(request.Timeout, s.idleFor().Round(time.Second)); request.Timeout < time.Second && s.pulled {
		return retry.Wait(s.ctx, s.idleFor())
	} else if request.Timeout < time.Second || s.spent || s.state() != resource.Following { // the last so that it soon shows that all is well
		request.Timeout = time.Second
	}
	call := s.callAt(s.record.Subscription, &request)
	call.Timeout, s.pulled = call.Timeout+request.Timeout, true
	response, reply, err := producer.Ask[*soap.PullMessagesResponse](s.ctx, s.remote, call)
	if err != nil {
		return s.pullFailed(err, reply, time.Since(began))
	}
	s.worked, s.misses, s.refusing = true, 0, time.Time{}
	if err := s.store(response.Messages, reply.Unreadable); err != nil {
		return err
	}
	s.succeed()
	switch count := len(response.Messages) + len(reply.Unreadable); {
	case count >= request.Limit:
		return nil
	case s.spent: // and now empty
		return s.replace()
	case count > 0:
		return retry.Wait(s.ctx, leastPull-time.Since(began))
	}
	return retry.Wait(s.ctx, leastEmptyPull-time.Since(began))
}

// store tries until it works, since the device has let go of the messages.
func (s *session) store(messages []soap.Notification, unreadable []error) error {
	for failures := 1; ; failures, unreadable = failures+1, nil {
		err := s.publish(messages, unreadable)
		if err == nil {
			return nil
		}
		pause := s.config.Backoff.Delay(failures, s.config.Jitter())
		if s.report(resource.SourceFailing, fmt.Errorf("its events cannot be stored: %w", err), pause); s.home.Ended() || retry.Wait(s.ctx, pause) != nil {
			return err
		} else if time.Now().After(s.renewAt) {
			_ = s.askToRenew(s.record.Form) // or the next pull fails
		}
	}
}

func (s *session) pullFailed(err error, reply *producer.Reply, lasted time.Duration) error {
	address := s.record.Subscription.Address
	switch cut := errors.Is(err, producer.ErrCut) || reply != nil && reply.StatusCode == http.StatusGatewayTimeout; {
	case s.ctx.Err() != nil:
		return s.ctx.Err()
	case cut && lasted >= leastEmptyPull: // as some do to a long one, or else the next fails too
		s.succeed()
		if s.spent {
			return s.replace()
		}
		return nil
	case errors.Is(err, soap.PullOutOfRange) && s.heed(reply.Fault().Limits):
		return nil
	case errors.Is(err, producer.ErrGone):
		return cmp.Or(s.forget(), fmt.Errorf("the device does not know the subscription at %s (%w)", hostOf(address), err))
	case errors.Is(err, outbound.ErrUnsent):
		return s.explainAt(address, err)
	case !s.worked:
		err = fmt.Errorf("%w; if the device cannot take pulls, set its mode to push", err)
	}
	if s.refusing = cmp.Or(s.refusing, time.Now()); time.Since(s.refusing) > patience && errors.Is(err, producer.ErrRefused) {
		return cmp.Or(s.replace(), err)
	}
	return s.explainAt(address, err)
}

// heed reports whether a device's limits have made pulls smaller.
func (s *session) heed(limits soap.PullLimits) bool {
	was := s.pull
	if limits.Timeout >= time.Second {
		s.pull.Timeout = min(s.pull.Timeout, limits.Timeout.Truncate(time.Second))
	}
	if limits.Messages > 0 {
		s.pull.Limit = min(s.pull.Limit, limits.Messages)
	}
	return s.pull != was
}
