package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/producer"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// maxMisses is how often a device may answer at its event service and not at a subscription that has worked, before that counts as gone.
const maxMisses = 3

// phrasing is one way to ask for a subscription.
type phrasing struct {
	manner *home.Manner
	form   producer.Form
}

// phrasings has first the one that has worked. A device always gets a time, since some fail without.
func (s *session) phrasings() []phrasing {
	forms, manners := []producer.Form{producer.Form_FORM_DURATION, producer.Form_FORM_DATE_TIME}, []*home.Manner{soap12}
	if !s.isDevice() {
		forms, manners = append(forms, producer.Form_FORM_NONE), []*home.Manner{soap11, soap12}
	}
	all := []phrasing{{cmp.Or(s.record.Manner, manners[0]), s.record.Form}}
	for _, form := range forms {
		for _, manner := range manners {
			if form != all[0].form || manner.SoapVersion != all[0].manner.SoapVersion {
				all = append(all, phrasing{manner, form})
			}
		}
	}
	return all
}

func (s *session) subscribe() (err error) {
	if err := s.checkConsumer(); err != nil {
		return err
	}
	if s.stillborn > 1 && time.Now().Before(s.lapsedAt) {
		return errors.New("the device gives subscriptions and then does not know them, so the next is made when they have lapsed: if it is behind NAT, set rewrite to all")
	} else if s.isDevice() {
		s.tellings.expect(s.home, s.name)
	}
	for _, p := range s.phrasings() {
		response, failure := s.create(p)
		if failure == nil {
			return s.adopt(p, response)
		} else if !producer.MayHelpToRephrase(failure) || s.ctx.Err() != nil {
			return s.explainRefusal(failure)
		}
		// A fault says more than a status, and that about the version of SOAP least of all.
		if refusal, _ := errors.AsType[*producer.RefusalError](failure); err == nil || refusal.Fault() != nil && refusal.Fault().Code == wsn.Sender {
			err = failure
		}
	}
	return s.explainRefusal(err)
}

// create is not given up when the definition changes, or the subscription would be lost to it.
func (s *session) create(p phrasing) (*soap.SubscribeResponse, error) {
	request := soap.Subscribe{Consumer: wsn.Endpoint{Address: s.consumer()}, Termination: s.remote.Termination(p.form, s.lease())}
	if request.Topics, _ = s.Selection(); s.isDevice() { // which has been checked
		request.Style = topics.Style{Space: topics.ONVIF}.Passed()
	}
	call := s.callTo(s.events, &request)
	if call.Manner = p.manner; s.mode() == resource.Push {
		response, _, err := producer.Ask[*soap.SubscribeResponse](s.term.Lingering, s.remote, call)
		return response, err
	}
	call.Body = &soap.CreatePullPointSubscription{Subscribe: request}
	response, _, err := producer.Ask[*soap.CreatePullPointSubscriptionResponse](s.term.Lingering, s.remote, call)
	if err != nil {
		return nil, err
	}
	return &response.SubscribeResponse, nil
}

func (s *session) adopt(p phrasing, response *soap.SubscribeResponse) error {
	const maxReferenceBytes = 64 << 10
	r, reference := s.record, response.Subscription
	reference.Address, reference.Metadata = producer.Mend(reference.Address), nil
	r.Kind, r.Manner, r.Form = cmp.Or(r.Kind, Kind_KIND_PRODUCER), p.manner, p.form
	made := &Subscription{
		Reference: home.StoreEndpoint(&reference), Address: s.reach(reference.Address),
		Consumer: s.consumer(), Ends: !response.TerminationTime.IsZero(),
	}
	if proto.Size(made) > maxReferenceBytes {
		return fmt.Errorf("the reference of its subscription is larger than the limit of %d bytes", maxReferenceBytes)
	}
	r.Subscription, s.standing = made, standing{}
	if err := s.save(); err != nil { // so the next leader would not know of it
		_ = s.unsubscribe(s.term.Lingering, made) // or it lapses
		return err
	}
	s.schedule(response.CurrentTime, response.TerminationTime)
	if s.isDevice() { // it should tell its state unasked
		s.syncAt = time.Now().Add(time.Second)
	}
	if made.Consumer != "" {
		s.succeed()
	}
	return nil
}

func (s *session) schedule(now, endsAt time.Time) {
	grant := s.remote.GrantOf(now, endsAt)
	if s.renewAt, s.endsAt = time.Now().Add(grant.RenewAfter(s.lease())), (time.Time{}); grant.Ends {
		s.endsAt = time.Now().Add(cmp.Or(grant.Left, s.lease()))
	}
	if grant.Senseless() { // it may have misread the time
		s.record.Form = otherForm(s.record.Form)
	}
}

func otherForm(form producer.Form) producer.Form {
	if form == producer.Form_FORM_DURATION {
		return producer.Form_FORM_DATE_TIME
	}
	return producer.Form_FORM_DURATION
}

func (s *session) askToRenew(form producer.Form) error {
	request := &soap.Renew{Termination: s.remote.Termination(form, s.lease())}
	response, _, err := producer.Ask[*soap.RenewResponse](s.ctx, s.remote, s.callAt(s.record.Subscription, request))
	if err == nil {
		s.record.Form = form
		s.schedule(response.CurrentTime, response.TerminationTime)
	}
	return err
}

// renew also finds out whether a subscription is still there, in a new term and after a failure.
func (s *session) renew() error {
	doubted, subscription := s.renewAt.IsZero(), s.record.Subscription
	subscription.Address = s.reach(subscription.Reference.Address) // since rewrite may have changed
	s.pulled = false
	err := s.askToRenew(s.record.Form)
	if producer.MayHelpToRephrase(err) {
		err = s.askToRenew(otherForm(s.record.Form))
	}
	switch {
	case s.ctx.Err() != nil:
		return s.ctx.Err()
	case errors.Is(err, producer.ErrGone):
		return s.forget()
	case errors.Is(err, producer.ErrDenied) && (!doubted || !s.isDevice()): // a device may just have another clock
		if s.isDevice() {
			return err
		}
		return s.explain(subscription.Address, err)
	case errors.Is(err, producer.ErrRefused), errors.Is(err, producer.ErrCut) && subscription.Consumer == "":
		// Renew is optional. Then pulls keep a subscription alive, and show whether it is there.
		if alive := subscription.Consumer == "" && s.refusing.IsZero() || !subscription.Ends && !s.isDevice(); !alive {
			return s.replace()
		}
		s.renewAt = time.Now().Add(producer.Grant{Ends: errors.Is(err, producer.ErrMute) || errors.Is(err, producer.ErrCut)}.RenewAfter(s.lease())) // soon, if it may yet work
	case err != nil:
		return s.missed(err)
	default:
		s.worked, s.misses = true, 0
	}
	if doubted && s.isDevice() {
		s.tellings.expect(s.home, s.name)
		s.syncAt, s.gapped = time.Now(), true
	}
	if subscription.Consumer != "" {
		s.succeed()
	}
	if doubted { // with its kind
		return s.save()
	}
	s.saveNotes()
	return nil
}

// missed gives a subscription up that cannot be reached, but only once it surely takes no slot.
func (s *session) missed(err error) error {
	err = s.explainAt(s.record.Subscription.Address, err)
	if s.misses++; s.isDevice() && s.worked && s.misses >= maxMisses || !s.endsAt.IsZero() && time.Now().After(s.endsAt) {
		return cmp.Or(s.forget(), err)
	}
	return err
}

// synchronize never fails, so that events flow whatever a device makes of the request.
func (s *session) synchronize() {
	if s.syncAt = (time.Time{}); s.tellings.begun() && !s.gapped {
		return
	}
	_, _, err := producer.Ask[soap.Body](s.ctx, s.remote, s.callAt(s.record.Subscription, &soap.SetSynchronizationPoint{}))
	refused := errors.Is(err, producer.ErrRefused) && !errors.Is(err, producer.ErrMute)
	switch s.syncFailures++; {
	case err == nil, refused && !s.gapped:
		s.gapped, s.syncFailures = false, 0
		s.tellings.asked()
	case !refused && s.syncFailures < maxMisses:
		s.syncAt = time.Now().Add(time.Second)
	default:
		s.tellings.abandon()
		s.spent = s.gapped && !s.LetExpire
	}
}

func (s *session) forget() error {
	if s.stillborn++; s.worked || s.record.Subscription.Consumer != "" {
		s.stillborn = 0
	}
	s.record.Subscription, s.lapsedAt = nil, cmp.Or(s.endsAt, time.Now().Add(s.lease()))
	return s.save()
}

// replace leaves a device's subscription first, since it has few, and tells its state anyway. With another producer nothing must fall between the two.
func (s *session) replace() error {
	old := s.record.Subscription
	if !s.isDevice() && s.subscribe() == nil {
		if !proto.Equal(old.Reference, s.record.Subscription.Reference) {
			_ = s.unsubscribe(s.term, old) // or it lapses
		}
		return nil
	}
	if err := s.unsubscribe(s.ctx, old); err != nil {
		return s.missed(err)
	}
	return s.forget()
}

// unsubscribe fails only if the source has not answered.
func (s *session) unsubscribe(ctx context.Context, subscription *Subscription) error {
	if s.LetExpire {
		return nil
	}
	_, _, err := producer.Ask[soap.Body](ctx, s.remote, s.callAt(subscription, &soap.Unsubscribe{}))
	if s.worked = s.worked || err == nil; errors.Is(err, producer.ErrRefused) {
		return nil
	}
	return err
}

// leave tries once, since the next definition waits. The subscription lapses otherwise.
func (s *session) leave(old *Record) {
	const within = 5 * time.Second
	if s.LetExpire || old.Denials > 0 {
		return
	}
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeout(s.ctx, within)
	defer cancel()
	if old.Kind == Kind_KIND_DEVICE && s.User != "" {
		_, _ = s.readClock(s.deviceService()) // or the token has our time
	}
	call := s.callAt(old.Subscription, &soap.Unsubscribe{})
	call.Manner = old.Manner
	_, _ = s.remote.Send(s.ctx, call)
}
