package reliable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// Answer is what a sender is told.
type Answer struct {
	// Header goes with a fault too.
	Header soap.Reliable
	// AcksTo is where a reply goes that has nothing but the header. Nil stands for the HTTP response.
	AcksTo *wsn.Endpoint
	// Repeats counts the messages that have come before.
	Repeats int
}

// Receive publishes or holds the messages of a numbered request.
func (ss *Sequences) Receive(ctx context.Context, h *soap.Reliable, r home.Request) (a Answer, err error) {
	n, now := h.Numbered, ss.home.Now()
	a.Header = soap.Reliable{Grouped: h.Grouped, About: n.ID}
	s, done := ss.open(ctx, n.ID, h.Grouped)
	defer done()
	fresh := s == nil
	if fresh && !h.Grouped {
		return a, ss.unknown(n.ID)
	} else if fresh {
		s = &Sequence{Id: n.ID, Owner: string(access.OwnerOf(ctx)), Grouped: true, Single: n.Single, Ordered: n.Ordered, ExpiresAt: shard.Millis(n.GroupExpires)}
		err = ss.room()
	}
	switch err = cmp.Or(err, s.check(n, now)); {
	case errors.Is(err, soap.SequenceClosed):
		a.Header.Acks = []soap.Ack{s.ack()}
	case err != nil:
	case s.arrived().Has(n.Number):
		a.Repeats = len(r.Messages)
	default:
		if s.prolong(n, now); n.Last {
			s.Last = &n.Number
		}
		if a.Repeats, err = ss.take(ctx, s, n.Number, r); err == nil && fresh {
			ss.count.Add(1)
		}
	}
	if err != nil {
		return a, err
	}
	_ = ss.catchUp(s) // or its timer does
	ack := s.ack()
	if !h.Grouped && !slices.Contains(h.Asked, s.Id) {
		ack.Nacks = s.missing()
	}
	if a.AcksTo = s.AcksTo.Endpoint(); n.Pattern != soap.OnPoll {
		a.Header.Acks = []soap.Ack{ack}
	}
	if n.Pattern == soap.OnCallback {
		a.AcksTo = &wsn.Endpoint{Address: h.ReplyTo}
	}
	return a, nil
}

func (x *Sequence) check(n *soap.Numbered, now time.Time) error {
	switch {
	case x.Closed:
		return soap.SequenceClosed.Faultf("the sequence is closed, and takes no more messages")
	case !x.Grouped && n.Number >= math.MaxInt64:
		return soap.MessageNumberRollover.Faultf("the sequence has run out of numbers: create another")
	case !x.Grouped:
		return nil
	case !n.Expires.After(now):
		return soap.InvalidExpiryTime.Faultf("the message has expired: the broker's time is %s", xsd.FormatDateTime(now))
	case n.Single != x.Single || x.Last != nil && n.Number > *x.Last:
		return soap.InvalidMessageID.Faultf("the group has had its last message")
	case n.Ordered != x.Ordered:
		return soap.InvalidMessageParameters.Faultf("MessageOrder must be on all messages of a group, or on none")
	}
	x.ExpiresAt = max(x.ExpiresAt, shard.Millis(n.GroupExpires))
	return nil
}

// take commits a message that has not come before.
func (ss *Sequences) take(ctx context.Context, s *Sequence, number uint64, r home.Request) (repeats int, err error) {
	if !s.inTurn(number) {
		return 0, ss.hold(ctx, s, number, r)
	}
	before := len(s.Published)
	if s.notePublished(number); len(s.Published) > max(before, 2*maxEarly) {
		return 0, fmt.Errorf("the group has the limit of %d gaps, which must be filled first: %w", maxEarly, home.ErrBusy)
	}
	sequel := &home.Sequel{Lane: s.Lane}
	sequel.Command = func() *shard.Command {
		s.Lane = sequel.Lane
		return s.save(ss.home.Now())
	}
	return ss.home.PublishWith(ctx, r, sequel)
}

// Acknowledge answers an AckRequested or a PollRequest. A group that is not known has nothing to acknowledge.
func (ss *Sequences) Acknowledge(ctx context.Context, h *soap.Reliable) (a Answer, err error) {
	if a.Header.Grouped = h.Grouped; h.ReplyTo != "" {
		a.AcksTo = &wsn.Endpoint{Address: h.ReplyTo}
	}
	for _, id := range h.Asked {
		s, done := ss.open(ctx, id, h.Grouped)
		if done(); s != nil {
			a.Header.Acks, a.AcksTo = append(a.Header.Acks, s.ack()), cmp.Or(a.AcksTo, s.AcksTo.Endpoint())
		} else if !h.Grouped {
			a.Header.About = id
			return a, ss.unknown(id)
		}
	}
	return a, nil
}
