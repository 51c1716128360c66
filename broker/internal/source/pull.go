package source

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/outbound"
	producer "github.com/belfry-mq/belfry/broker/internal/producer"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
)

var usualPull = soap.PullMessages{Timeout: 20 * time.Second, Limit: 100}

const (
	// leastPull keeps a device that answers at once, or cuts at once, from being polled in a loop.
	leastPull = 500 * time.Millisecond
	// patience is how long pulls may be refused on a subscription that is there. The last leader's may still be waiting.
	patience = 35 * time.Second
)

func (s *session) pullOnce() error {
	began, request := time.Now(), s.pull
	if s.failures > 0 || s.state() != resource.Following { // so that it soon shows that all is well
		request.Timeout = time.Second
	} else if request.Timeout = min(request.Timeout, s.idleFor().Round(time.Second)); request.Timeout < time.Second {
		return retry.Wait(s.ctx, s.idleFor())
	}
	call := s.callAt(s.record.Subscription, &request)
	call.Timeout += request.Timeout
	response, reply, err := producer.Ask[*soap.PullMessagesResponse](s.ctx, s.remote, call)
	if err != nil {
		return s.pullFailed(err, reply, time.Since(began))
	}
	s.worked, s.misses, s.refusing = true, 0, time.Time{}
	if len(response.Messages)+len(reply.Unreadable) == 0 {
		s.succeed()
		return retry.Wait(s.ctx, leastPull-time.Since(began))
	}
	// The device has let go of them. If the definition changes meanwhile, they are still published.
	for failures, unreadable := 1, reply.Unreadable; ; failures, unreadable = failures+1, nil {
		if err = s.publish(response.Messages, unreadable); err == nil {
			s.succeed()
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
	switch cut := errors.Is(err, producer.ErrCut) || reply != nil && reply.StatusCode == http.StatusGatewayTimeout; {
	case s.ctx.Err() != nil:
		return nil
	case cut && lasted >= leastPull: // as some do to a long one, or else the next fails too
		return nil
	case errors.Is(err, soap.PullOutOfRange) && s.heed(reply.Fault().Limits):
		return nil
	case errors.Is(err, producer.ErrGone):
		return cmp.Or(s.forget(), fmt.Errorf("the device has forgotten the subscription (%w)", err))
	case errors.Is(err, producer.ErrRefused):
		if s.refusing = cmp.Or(s.refusing, time.Now()); time.Since(s.refusing) > patience {
			return cmp.Or(s.replace(), err)
		}
		return err
	}
	if !s.worked && !errors.Is(err, outbound.ErrUnsent) {
		err = fmt.Errorf("%w; if pulls make the device fail, set its mode to push", err)
	}
	return s.explainAt(s.record.Subscription.Address, err)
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
