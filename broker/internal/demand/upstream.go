package demand

import (
	"cmp"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/producer"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
)

const (
	// lease is short, since devices have few subscriptions to give, and one that is
	// forgotten should lapse.
	lease = 10 * time.Minute
	// maxRefusals is how often Unsubscribe is sent again to a publisher that refuses it.
	maxRefusals = 5
)

// upstream keeps one subscription at a publisher in step with the demand.
type upstream struct {
	*Publishers
	key   string
	ended <-chan struct{}
	// These three are zero if the registration ended in an earlier term.
	publisher wsn.Endpoint
	manner    *home.Manner
	request   *soap.Subscribe

	record   *Upstream // nil while there is no subscription
	remote   *producer.Producer
	form     producer.Form
	broker   string // the publisher's name, if it is a Belfry
	renewAt  time.Time
	refusals int    // of Unsubscribe, in a row
	status   Status // under Publishers.mu
}

func (u *upstream) run() {
	if u.request != nil {
		u.serve()
	}
	// By the end of one lease, the subscription has lapsed by itself.
	for failures, until := 0, time.Now().Add(lease); u.record != nil && u.term.Err() == nil; {
		if err := u.unsubscribe(); err != nil && time.Now().After(until) {
			_ = u.save(nil) // the next term will see to it
			return
		} else if err != nil {
			failures++
			_ = retry.Wait(u.term, u.config.Backoff.Delay(failures, u.config.Jitter()))
		}
	}
}

// serve runs until the registration or the term ends.
func (u *upstream) serve() {
	demand := u.home.Demand(u.request.Topics[0])
	defer demand.Close()
	u.form = u.record.GetForm()
	u.report(nil)
	for failures := 0; u.term.Err() == nil && !u.hasEnded(); {
		u.broker = cmp.Or(home.BrokerAt(u.record.GetSubscription().GetAddress(), home.SubscriptionPath), u.broker)
		changed, due := demand.Changed, (<-chan time.Time)(nil)
		if act := u.next(demand.Wanted(u.broker)); act == nil {
			if u.record != nil {
				due = time.After(time.Until(u.renewAt))
			}
			failures = 0
			u.report(nil)
		} else if err := act(); err == nil {
			u.report(nil)
			// A publisher that forgets each subscription at once must not be flooded.
			changed, due = nil, time.After(10*time.Millisecond)
		} else {
			failures++
			u.report(err)
			changed, due = nil, time.After(u.config.Backoff.Delay(failures, u.config.Jitter()))
		}
		select {
		case <-changed:
		case <-due:
		case <-u.ended:
		case <-u.term.Done():
		}
	}
}

func (u *upstream) hasEnded() bool {
	select {
	case <-u.ended:
		return true
	default:
		return false
	}
}

// next returns the request that is due, or nil.
func (u *upstream) next(wanted bool) func() error {
	switch {
	case u.record == nil && wanted:
		return u.subscribe
	case u.record == nil:
		return nil
	case wanted && u.record.Flow != Flow_FLOW_RUNNING:
		return func() error { return u.setFlow(Flow_FLOW_RUNNING, &soap.ResumeSubscription{}) }
	case !wanted && u.record.Flow != Flow_FLOW_PAUSED:
		return func() error { return u.setFlow(Flow_FLOW_PAUSED, &soap.PauseSubscription{}) }
	case !time.Now().Before(u.renewAt):
		return u.renew
	}
	return nil
}

// ask sends one request, whose response must be an R.
func ask[R soap.Body](u *upstream, to wsn.Endpoint, manner *home.Manner, request soap.Body) (response R, err error) {
	select {
	case u.calls <- struct{}{}:
		defer func() { <-u.calls }()
	case <-u.term.Done():
		return response, u.term.Err()
	}
	response, _, err = producer.Ask[R](u.term, u.remote, producer.Call{To: to, Manner: manner, Body: request, Timeout: u.config.Client.Timeout})
	return response, err
}

func (u *upstream) termination() soap.Termination { return u.remote.Termination(u.form, lease) }

func (u *upstream) schedule(now, endsAt time.Time) {
	u.renewAt = time.Now().Add(u.remote.GrantOf(now, endsAt).RenewAfter(lease))
}

func (u *upstream) subscribe() error {
	u.request.Termination = u.termination()
	response, err := ask[*soap.SubscribeResponse](u, u.publisher, u.manner, u.request)
	if errors.Is(err, producer.ErrRefused) { // perhaps for the way in which the time was asked
		u.form = (u.form + 1) % producer.Form(len(producer.Form_name))
	}
	if err != nil {
		return err
	}
	response.Subscription.Address = producer.Reach(response.Subscription.Address, u.publisher.Address, resource.RewriteNone)
	u.schedule(response.CurrentTime, response.TerminationTime)
	record := &Upstream{Subscription: home.StoreEndpoint(&response.Subscription), Manner: u.manner, Ends: !response.TerminationTime.IsZero(), Form: u.form}
	if home.BrokerAt(response.Subscription.Address, home.SubscriptionPath) != "" {
		record.Flow = Flow_FLOW_UNSURE // a Belfry may have returned an older one of the same name
	}
	return u.save(record)
}

// setFlow unsubscribes if the publisher will not pause or resume.
func (u *upstream) setFlow(flow Flow, request soap.Body) error {
	if u.record.Flow != Flow_FLOW_UNSURE {
		u.record.Flow = Flow_FLOW_UNSURE
		if err := u.save(u.record); err != nil {
			return err
		}
	}
	switch _, err := ask[soap.Body](u, *u.record.Subscription.Endpoint(), u.record.Manner, request); {
	case errors.Is(err, producer.ErrRefused):
		return u.unsubscribe()
	case err != nil:
		return err
	}
	u.record.Flow = flow
	return u.save(u.record)
}

func (u *upstream) renew() error {
	old := u.record
	response, err := ask[*soap.RenewResponse](u, *old.Subscription.Endpoint(), old.Manner, &soap.Renew{Termination: u.termination()})
	switch {
	case err == nil:
		u.schedule(response.CurrentTime, response.TerminationTime)
		return nil
	case errors.Is(err, producer.ErrGone):
		return u.save(nil)
	case !errors.Is(err, producer.ErrRefused):
		return err
	case !old.Ends && old.Form != producer.Form_FORM_NONE: // it may yet honour the time that was asked
		u.form = producer.Form_FORM_NONE
		return u.unsubscribe()
	case !old.Ends:
		u.schedule(time.Time{}, time.Time{})
		return nil
	case old.Flow != Flow_FLOW_RUNNING:
		return u.unsubscribe()
	}
	// The new subscription comes first, so that nothing falls between the two.
	if err := u.subscribe(); err != nil {
		return errors.Join(err, u.unsubscribeIfFull(err))
	}
	if !proto.Equal(old.Subscription, u.record.Subscription) {
		_, _ = ask[soap.Body](u, *old.Subscription.Endpoint(), old.Manner, &soap.Unsubscribe{}) // or it lapses
	}
	return nil
}

// unsubscribeIfFull makes room at a publisher that has refused a second subscription.
func (u *upstream) unsubscribeIfFull(err error) error {
	if !errors.Is(err, producer.ErrRefused) {
		return nil
	}
	u.form = u.record.Form
	return u.unsubscribe()
}

// unsubscribe forgets the subscription in the end, even if the publisher refuses.
func (u *upstream) unsubscribe() error {
	_, err := ask[soap.Body](u, *u.record.Subscription.Endpoint(), u.record.Manner, &soap.Unsubscribe{})
	switch {
	case err == nil, errors.Is(err, producer.ErrGone):
	case !errors.Is(err, producer.ErrRefused):
		return err
	case u.refusals < maxRefusals:
		u.refusals++
		return err
	}
	u.refusals = 0
	return u.save(nil)
}

func (u *upstream) save(record *Upstream) error {
	c := new(shard.Command)
	if u.record = record; record == nil {
		c.Delete(recordPrefix + u.key)
	} else {
		c.Put(recordPrefix+u.key, record)
	}
	return u.shard.Do(c)
}

// report logs only when a publisher begins to fail.
func (u *upstream) report(err error) {
	var status Status
	if u.record != nil {
		status.State = [...]string{Flow_FLOW_RUNNING: "subscribed", Flow_FLOW_PAUSED: "paused", Flow_FLOW_UNSURE: "unsure"}[u.record.Flow]
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if err != nil && u.term.Err() == nil {
		if status.Cause = err.Error(); u.status.Cause == "" {
			u.config.Log.Warn("cannot reach a publisher, and will keep trying", "publisher", access.WithoutSecrets(u.publisher.Address), "cause", err)
		}
	}
	u.status = status
}
