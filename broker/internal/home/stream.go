package home

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
)

const (
	// streamTick is how often an idle stream looks at its rights and its clocks.
	streamTick                          = time.Second
	maxStreamBatch, maxStreamBatchBytes = 256, 256 << 10
)

// Stream reads a PullPoint for a client that acknowledges nothing, but says where it was
// when it comes back. So messages stay for a while after they have been sent.
type Stream struct {
	Subscription string
	// Broken says that the stream which was to be resumed is gone, so that this is a new one.
	Broken bool

	home      *Home
	from      *pullPoint
	at        *Place
	resume    time.Duration
	selection []topics.Expression
	shares    sched.Scheduler
	// superseded is closed when the client has come back over another connection.
	superseded chan struct{}
	renewedAt  time.Time

	// sending is the size of the last batch, and release frees its memory.
	sending int64
	release func()
	sent    []mark
}

// Batch is what a stream has next.
type Batch struct {
	// Lost comes before the messages, and Told is the place after it.
	Lost     wsn.Loss
	Told     string
	Messages []Placed
}

// Placed is a message and the place after it.
type Placed struct {
	wsn.Message
	Place string
}

// Place returns the one after the last batch.
func (s *Stream) Place() string { return s.at.String() }

// Unreached returns the shards that are not known to route by the subscription.
func (s *Stream) Unreached() []string { return s.home.Unreached(s.Subscription) }

// Next is called when the last batch has been sent. It returns an empty one after a second
// without news, or an error that says why the stream ends. It has reserve find the memory.
func (s *Stream) Next(ctx context.Context, reserve func(bytes int64) (release func(), err error)) (Batch, error) {
	s.release()
	s.release = func() {}
	if s.sending > 0 && s.current() {
		s.from.streamed.Store(&progress{maps.Clone(s.at.cursor), s.home.Now().UnixMilli()})
	}
	tick := time.NewTimer(streamTick)
	defer tick.Stop()
	for {
		news := s.from.news.Next()
		subscription, err := s.tend(ctx)
		if err != nil {
			return Batch{}, err
		}
		if batch := s.read(subscription, reserve); batch.Lost.Count > 0 || s.sending > 0 {
			return batch, nil
		}
		select {
		case <-tick.C:
			return Batch{}, nil
		case <-news:
		case <-ctx.Done():
		case <-s.superseded:
		case <-s.home.term.Done():
		}
	}
}

// tend returns the subscription if the stream may go on, and keeps its PullPoint alive and small.
func (s *Stream) tend(ctx context.Context) (*Subscription, error) {
	h := s.home
	if ctx.Err() != nil || h.term.Err() != nil {
		return nil, errors.New("the node is stopping, or no longer leads the stream's home")
	} else if !s.current() {
		return nil, errors.New("the stream has been resumed over another connection")
	}
	subscription := h.readSubscription(s.Subscription)
	if subscription == nil || !h.alive(subscription) {
		return nil, errors.New("the stream's subscription has been ended")
	}
	if a := h.account(subscription.Owner); a.Role == access.Nobody || !a.MayReadSome(s.selection...) {
		return nil, errors.New("the account may no longer read these topics")
	}
	if h.Now().Sub(s.renewedAt) >= renewEvery {
		if err := s.lastFor(streamLife + s.resume); err != nil {
			return nil, err
		}
	}
	return subscription, s.tidy()
}

func (s *Stream) read(subscription *Subscription, reserve func(int64) (func(), error)) (batch Batch) {
	h, id, at := s.home, s.from.mailbox, s.at
	for _, lane := range h.Mailbox(id).GetLanes() {
		at.reach(id, mailbox.Position{Priority: lane.Priority, Number: lane.Head})
	}
	if total := at.missed + lostIn(h.Mailbox(subscription.Mailbox).GetTally()); total > at.told { // the second while it is paused
		batch.Lost, at.told = wsn.Loss{Count: total - at.told, Total: total}, total
		batch.Told = at.String()
	}
	items := h.shard.Choose(id, mailbox.Query{From: at.cursor, MaxCount: maxStreamBatch, MaxBytes: maxStreamBatchBytes}, &s.shares)
	release, err := reserve(mailbox.SizeOf(items))
	if err != nil { // they can wait for the next tick
		return batch
	}
	s.sending, s.release = mailbox.SizeOf(items), release
	letters := h.read(id, items, nil)
	permitted := h.permitted(s.from.owner, id, slices.Clone(letters))
	for _, letter := range letters {
		at.reach(id, letter.Position)
		at.cursor[letter.Priority] = letter.Position.Number + 1
		if len(permitted) > 0 && permitted[0].Position == letter.Position {
			batch.Messages, permitted = append(batch.Messages, Placed{letter.Message, at.String()}), permitted[1:]
		}
	}
	return batch
}
