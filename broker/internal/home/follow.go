package home

import (
	"context"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

const (
	// streamPrefix begins the name of a stream's PullPoint and subscription.
	streamPrefix = "events-"
	// A stream's PullPoint lasts streamLife after each renewal, beyond the time for resuming.
	renewEvery, streamLife = 30 * time.Second, 2 * time.Minute
)

// Follow asks for a Stream.
type Follow struct {
	Topics  []topics.Expression
	Queries []soap.Query
	// Since, unless it is zero, has a new one begin with what is archived.
	Since time.Time
	// From is where an earlier one was left, or nil.
	From *Place
	// Resume is how long messages are kept after they were sent, and the stream after it was closed.
	Resume time.Duration
}

// Follow makes or resumes a stream, on a PullPoint and a subscription of the caller's. It must be closed.
func (h *Home) Follow(ctx context.Context, caller Caller, request Follow) (*Stream, error) {
	s := &Stream{home: h, resume: request.Resume, at: request.From, release: func() {}}
	name := h.resumable(ctx, request.From)
	fresh, start := name == "", soap.Start{}
	if fresh {
		name = streamPrefix + hex.EncodeToString(h.config.Random(8))
		id, err := h.CreatePullPoint(ctx, &soap.CreatePullPoint{Name: name, Termination: soap.Termination{After: new(xsd.DurationOf(streamLife))}})
		if err != nil {
			return nil, err
		}
		s.at, s.Broken = &Place{PullPoint: id, cursor: mailbox.Cursor{}}, request.From != nil
		start.Since = request.Since
	}
	err := s.open(ctx, caller, &soap.Subscribe{
		Name: name, Consumer: wsn.Endpoint{Address: caller.Base + PullPointPath + s.at.PullPoint}, Topics: request.Topics, Queries: request.Queries, Start: start,
	})
	if err != nil && fresh {
		_ = h.DestroyPullPoint(ctx, s.at.PullPoint) // or it runs out
	} else if errors.Is(err, wsn.SubscribeCreationFailed) {
		err = wsn.Faultf("that id is of a stream with other topics or filters: ask for the same, or leave the id out")
	}
	return s, err
}

// resumable returns the name of the stream that can go on from a place, or "". One cannot
// that a backup has taken over, since nobody knows what that lacked.
func (h *Home) resumable(ctx context.Context, from *Place) string {
	if from == nil {
		return ""
	}
	p, err := h.PullPoint(ctx, from.PullPoint)
	if err != nil || !strings.HasPrefix(p.Name, streamPrefix) || h.route(h.newID(ctx, "subscription", p.Name)) == nil ||
		mailbox.IncarnationOf(p.Mailbox) != uint64(len(h.shard.Mailboxes.Summary().LastIds)) || !from.fits(h.Mailbox(p.Mailbox)) {
		return ""
	}
	return p.Name
}

func (s *Stream) open(ctx context.Context, caller Caller, request *soap.Subscribe) (err error) {
	if s.from, err = s.home.pullPoint(ctx, s.at.PullPoint); err != nil {
		return err
	}
	subscription, err := s.home.Subscribe(ctx, caller, request, s.home.Now())
	if err != nil {
		return err
	}
	s.Subscription, s.selection = subscription.Id, subscription.Terms.selection()
	s.takeOver()
	if err := s.lastFor(streamLife + s.resume); err != nil {
		return err
	}
	s.home.Confirm(ctx, s.Subscription)
	return s.remove(s.at.cursor)
}

// takeOver ends the stream that the client had before, whose connection may seem alive for a long time yet.
func (s *Stream) takeOver() {
	s.from.pulling.Lock()
	defer s.from.pulling.Unlock()
	if s.from.leases == nil {
		s.from.leases = s.home.loadLeases(s.from.id)
	}
	s.superseded = make(chan struct{})
	if earlier := s.from.leases.stream; earlier != nil {
		close(earlier)
	}
	s.from.leases.stream = s.superseded
	s.from.streamed.Store(nil)
}

func (s *Stream) current() bool {
	select {
	case <-s.superseded:
		return false
	default:
		return true
	}
}

// lastFor sets when the PullPoint ends. Its mailbox counts as in transit, because
// messages leave it long after they were sent, and would all seem late.
func (s *Stream) lastFor(d time.Duration) error {
	h, id := s.home, s.from.id
	defer h.turns.Take(id)()
	record := h.readPullPoint(id)
	if record == nil || !s.current() {
		return nil
	}
	s.renewedAt, record.EndsAt = h.Now(), h.Now().Add(d).UnixMilli()
	c := writeRecord(pullPointPrefix+id, record, record.EndsAt)
	c.Configure = h.pullPointSetup(record)
	c.Configure[0].Policy.Transit = true
	if err := h.shard.Do(c); err != nil {
		return err
	}
	s.from.endsAt.Store(record.EndsAt)
	return nil
}

// Close leaves the PullPoint to end once the time for resuming is over.
func (s *Stream) Close() {
	s.release()
	// These fail only with the term, and the PullPoint then ends a little later.
	if s.current() && s.tidy() == nil {
		_ = s.lastFor(s.resume)
	}
}
