package source

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/producer"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/units"
)

const (
	// A device has few subscriptions to give, so one that is forgotten must soon lapse. Another producer's should outlast a restart.
	deviceLease, producerLease = time.Minute, 10 * time.Minute
	// callTimeout is for all but pulls.
	callTimeout = 10 * time.Second
	// Devices lock an account after a few wrong passwords within half an hour.
	firstDenial, laterDenials = time.Minute, 30 * time.Minute
)

// session follows a source under one definition.
type session struct {
	*follower
	settings.Source
	ctx    context.Context
	remote *producer.Producer

	// events is the address of its event service. It is empty when that is to be looked for.
	events   string
	services onvif.Services
	pull     soap.PullMessages
	failures int
	// stillborn counts the subscriptions in a row at which nothing was ever answered. They may still take slots, until lapsedAt.
	stillborn int
	lapsedAt  time.Time
	standing
}

// standing is what is known of the present subscription.
type standing struct {
	// It is to be renewed at renewAt, which is zero while it is in doubt. It has lapsed at endsAt, unless that is zero.
	renewAt, endsAt time.Time
	// worked says that something has been answered at its address, and misses how often in a row nothing has.
	worked bool
	misses int
	// pulled says that it has been since it was renewed, and refusing since when that has failed.
	pulled   bool
	refusing time.Time
	// syncAt is when to ask for the state, unless that has come by itself. It is zero if there is no need.
	syncAt       time.Time
	syncFailures int
	// gapped says that it may have missed events, and spent that only a new one can make up for them.
	gapped, spent bool
}

func (f *follower) newSession(ctx context.Context, definition settings.Source) *session {
	return &session{
		follower: f, Source: definition, ctx: ctx, standing: standing{worked: true}, pull: usualPull,
		remote: &producer.Producer{
			Client: f.config.Client, Random: f.config.Random, Now: f.home.Now,
			Credentials: producer.Credentials{User: definition.User, Password: definition.Password, Method: definition.SignIn},
		},
	}
}

// run goes on until the definition changes or the term ends.
func (s *session) run() {
	if s.record.Subscription.GetEnds() {
		s.endsAt = time.Now().Add(s.lease())
	}
	if pause := min(shard.Time(s.record.DeniedUntil).Sub(s.home.Now()), laterDenials); pause > 0 {
		s.report(resource.Denied, nil, pause)
		_ = retry.Wait(s.ctx, pause) // or the loop ends
	}
	for s.ctx.Err() == nil {
		if err := s.step(); s.home.Ended() {
			return
		} else if err != nil && s.ctx.Err() == nil {
			_ = retry.Wait(s.ctx, s.fail(err)) // likewise
		}
	}
}

// step does what is most pressing.
func (s *session) step() error {
	switch now, subscription := time.Now(), s.record.Subscription; {
	case s.events == "":
		return s.discover()
	case subscription == nil:
		return s.subscribe()
	case subscription.Consumer != s.consumer(): // another node has taken over
		return s.replace()
	case !now.Before(s.renewAt):
		return s.renew()
	case !s.syncAt.IsZero() && !now.Before(s.syncAt):
		s.synchronize()
		return nil
	case s.spent && subscription.Consumer != "":
		return s.replace()
	case s.syncAt.IsZero() && s.tellings.due(now):
		return s.deleteStale()
	case subscription.Consumer == "":
		return s.pullOnce()
	}
	// What is pushed meanwhile may make something due.
	return retry.Wait(s.ctx, min(s.idleFor(), laterSettleTime))
}

// idleFor returns how long nothing else is due.
func (s *session) idleFor() time.Duration {
	idle := time.Until(s.renewAt)
	if at := cmp.Or(s.syncAt, s.tellings.dueAt()); !at.IsZero() {
		idle = min(idle, time.Until(at))
	}
	return idle
}

// fail returns how long to wait. After any failure the device may have another clock and other
// addresses, the subscription may be gone, and events may have been missed.
func (s *session) fail(err error) (pause time.Duration) {
	s.failures++
	s.events, s.renewAt = "", time.Time{}
	if !errors.Is(err, errDenied) {
		pause = s.config.Backoff.Delay(s.failures, s.config.Jitter())
		s.report(resource.SourceFailing, err, pause)
		s.saveNotes()
		return pause
	}
	if s.record.Denials, pause = s.record.Denials+1, firstDenial; s.record.Denials > 1 {
		pause = laterDenials
	}
	s.record.DeniedUntil = s.home.Now().Add(pause).UnixMilli()
	s.note(err)
	_ = s.save() // or the term is over
	s.report(resource.Denied, err, pause)
	return pause
}

// succeed says that events can flow.
func (s *session) succeed() {
	s.failures, s.record.Denials, s.record.DeniedUntil = 0, 0, 0
	s.record.Kind = cmp.Or(s.record.Kind, Kind_KIND_PRODUCER)
	s.report(resource.Following, nil, 0)
}

func (s *session) isDevice() bool { return s.record.Kind == Kind_KIND_DEVICE }

func (s *session) mode() string {
	if s.isDevice() {
		return cmp.Or(s.Mode, resource.Pull)
	}
	return resource.Push
}

// consumer returns the address that it is to push to, or "".
func (s *session) consumer() string {
	if s.mode() == resource.Pull {
		return ""
	}
	return cmp.Or(s.Callback, s.config.Node.Self().GetUrl()) + home.SourcePath + s.id
}

func (s *session) lease() time.Duration {
	if lease, err := units.ParseDuration(s.Lease); err == nil && lease > 0 {
		return lease
	} else if s.isDevice() {
		return deviceLease
	}
	return producerLease
}

// reach returns where a subscription is, by the address that the source has handed out.
func (s *session) reach(handedOut string) string {
	if s.isDevice() {
		return s.reachAtDevice(handedOut, s.events)
	}
	return producer.Reach(handedOut, s.events, s.Rewrite)
}

// reachAtDevice by default keeps the credentials at the host that the operator has named.
func (s *session) reachAtDevice(handedOut, known string) string {
	return producer.Reach(handedOut, known, cmp.Or(s.Rewrite, resource.RewriteHost))
}

var soap11, soap12 = &home.Manner{SoapVersion: uint32(soap.V11)}, &home.Manner{SoapVersion: uint32(soap.V12)}

func (s *session) callTo(address string, body soap.Body) producer.Call {
	return producer.Call{To: wsn.Endpoint{Address: address}, Manner: soap12, Body: body, Timeout: callTimeout}
}

func (s *session) callAt(subscription *Subscription, body soap.Body) producer.Call {
	call := s.callTo("", body)
	call.To, call.Address, call.Manner = *subscription.Reference.Endpoint(), subscription.Address, s.record.Manner
	return call
}
