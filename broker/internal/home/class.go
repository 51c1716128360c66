package home

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/pde"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Classes returns those in force, which nobody may change.
func (h *Home) Classes() *sched.Classes { return h.config.Rules().Classes() }

// label returns the lane of a message that was sent to a registration, or to none. What the message claims is not asked.
func (h *Home) label(ctx context.Context, registration string, n *soap.Notification, m *filter.Message, rules *settings.Rules) sched.Lane {
	event := pde.Message{Topic: m.Topic, Tree: m.Tree}
	if n.Producer != nil {
		event.Publisher = n.Producer.Address
	}
	if registration != "" {
		h.mu.RLock()
		if r := h.registrations[registration]; r != nil && r.publisher != "" {
			event.Publisher = r.publisher
		}
		h.mu.RUnlock()
	}
	event.Publisher = rules.Priorities.Rules().Publisher(string(access.OwnerOf(ctx)), event.Publisher)
	lane := rules.Priorities.Label(event)
	if classes := rules.Classes(); lane == sched.Default && isFragment(n.Payload) { // so that all else overtakes a stream
		return classes.Lane(len(classes.List) - 1)
	}
	return lane
}

type pressureKey struct{}

// WithPressure returns a context for a request that finds so much of one of a node's limits taken.
func WithPressure(ctx context.Context, share float64) context.Context {
	return context.WithValue(ctx, pressureKey{}, share)
}

// PressureOf returns that share, or 0.
func PressureOf(ctx context.Context) float64 {
	share, _ := ctx.Value(pressureKey{}).(float64)
	return share
}

// RefusedError is an ErrBusy for messages, of which the most urgent are of some class.
type RefusedError struct {
	Class string
	error
}

func (e RefusedError) Unwrap() error { return e.error }

// makeRoom admits messages whose most urgent is in a lane. The least urgent class is the first to be refused.
func (h *Home) makeRoom(ctx context.Context, lane sched.Lane, bytes int64) (done func(), err error) {
	classes := h.Classes()
	tolerance, class := classes.Tolerance(lane), classes.Of(lane).Name
	if tolerance < 1 && PressureOf(ctx) > tolerance {
		err = fmt.Errorf("the broker is overloaded: %w", ErrBusy)
	} else if done, err = h.config.Room(bytes, tolerance); err == nil {
		return done, nil
	}
	if tolerance < 1 {
		err = fmt.Errorf("messages of the class %s are refused first, and %w", class, err)
	}
	return nil, RefusedError{class, err}
}

// storeLifetimes returns those of a request as they are stored, or a fault of that kind.
func (h *Home) storeLifetimes(lifetimes soap.Lifetimes, kind wsn.FaultKind) (stored map[string]int64, err error) {
	classes := h.Classes()
	for class, lifetime := range lifetimes {
		if class != "" && classes.Find(class) < 0 {
			return nil, kind.Faultf("a MessageLifetime is for the class %.80q, and there are only %s", class, strings.Join(classes.Names(), ", "))
		}
		if stored == nil {
			stored = map[string]int64{}
		}
		stored[class] = Millis(lifetime)
	}
	return stored, nil
}

// Millis rounds a lifetime or a deadline up, so that a short one does not become none. Forever stays negative.
func Millis(d time.Duration) int64 {
	if d < 0 {
		return -1
	}
	return d.Milliseconds() + int64(min(d%time.Millisecond, 1))
}

func (h *Home) policyOf(owner string, lifetimes map[string]int64) *mailbox.Policy {
	byClass := maps.Clone(lifetimes)
	delete(byClass, "")
	return &mailbox.Policy{LifetimeMs: lifetimes[""], ClassLifetimesMs: byClass, QuotaBytes: h.account(owner).Limits().MailboxQuotaBytes}
}
