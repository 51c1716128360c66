package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// The seam: once all shards route by a subscription, each home says where its archives end. What is before those ends is
// copied, and so is dropped wherever it turns up live. What is after them has been routed, and waits in the intake.

const (
	// A replay keeps no more than this ahead of its consumer.
	aheadCount, aheadBytes = 4096, 8 << 20
	// turnLength is how long it may keep others from copying, and batchTime how long it may look for one commit's messages.
	turnLength, batchTime = 2 * time.Second, 200 * time.Millisecond
	// inFlight is how old a live message may be that is still on its way when a replay begins.
	inFlight = time.Minute
)

var errAhead = errors.New("its consumer has yet to take what has been replayed")

// advance takes a replay a step further.
func (r *Replays) advance(s *home.Subscription) (err error) {
	switch replay := s.Replay; replay.Phase {
	case home.ReplayPhase_REPLAY_PHASE_CUTTING:
		if unreached := r.home.Confirm(r.term, s.Id); len(unreached) > 0 {
			return fmt.Errorf("the shards %s do not know of the subscription yet", strings.Join(unreached, ", "))
		}
		replay.Tracks, _, err = r.askAll(r.term, &Question{Since: replay.Since, Cut: true})
		replay.Owed = min(cmp.Or(replay.Owed, math.MaxInt64), r.shard.Now().Add(-inFlight).UnixNano())
	case home.ReplayPhase_REPLAY_PHASE_CLEARING:
		r.home.Exchange.Hold()() // which waits for whatever was matched before the tracks were known
		err = cmp.Or(r.clear(s, s.Intake, nil), r.clear(s, s.Mailbox, nil), r.clear(s, s.ForwardTo, store.Encode(s.Label)))
	default:
		if over, err := r.copy(s); !over {
			return err
		}
	}
	if err != nil {
		return err
	}
	s.Replay.Phase++
	return r.home.Advance(s, s.Replay, nil)
}

// clear removes from a mailbox what the replay is going to bring, and has a label, unless that is nil.
func (r *Replays) clear(s *home.Subscription, id mailbox.ID, label []byte) error {
	q := mailbox.Query{From: mailbox.Cursor{}, Until: mailbox.Cursor{}, MaxCount: pageCount, MaxBytes: aheadBytes}
	for _, lane := range r.home.Mailbox(id).GetLanes() {
		q.Until[lane.Priority] = lane.Next
	}
	for items := r.shard.Mailboxes.List(id, q); len(items) > 0; items = r.shard.Mailboxes.List(id, q) {
		c := new(shard.Command)
		for item, body := range r.shard.Mailboxes.Bodies(id, items) {
			if body := home.DecodeBody(body); (label == nil || bytes.Equal(item.Label, label)) && s.Replay.Covers(body) {
				s.Replay.Owed = min(s.Replay.Owed, body.PublishedAt)
				c.Acknowledge(id, item.Position)
			}
		}
		if q.From.Pass(items); len(c.Settle) > 0 {
			if err := r.home.Advance(s, s.Replay, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// room returns how many more bytes the consumer's mailbox should get for now.
func (r *Replays) room(s *home.Subscription) int64 {
	own, fed := r.home.Mailbox(s.Mailbox), r.home.Mailbox(s.ForwardTo)
	room := int64(aheadBytes)
	if quota := r.home.Limits().Quota(cmp.Or(fed, own).GetPolicy()); quota > 0 {
		room = min(room, quota/4)
	}
	if own.Count()+fed.Count() >= aheadCount {
		return 0
	}
	return room - own.GetBytes() - fed.GetBytes()
}

// copy goes on for one turn, and reports whether all has been copied.
func (r *Replays) copy(s *home.Subscription) (over bool, err error) {
	if r.room(s) <= 0 {
		return false, errAhead
	}
	select {
	case r.copying <- struct{}{}:
		defer func() { <-r.copying }()
	case <-r.term.Done():
		return false, r.term.Err()
	}
	m := r.newMerge(s.Replay.Tracks, &Question{Topics: r.topicsOf(s)})
	for until := time.Now().Add(turnLength); m.earliest() != nil && time.Now().Before(until); {
		if room := r.room(s); room <= 0 {
			_ = retry.Wait(r.term, 10*time.Millisecond) // and it keeps its pages
		} else if err := r.copyBatch(r.term, s, m, min(room, pageBytes)); err != nil {
			return false, err
		}
		if r.term.Err() != nil {
			return false, r.term.Err()
		}
	}
	return m.earliest() == nil, nil
}

func (r *Replays) copyBatch(ctx context.Context, s *home.Subscription, m *merge, room int64) (failure error) {
	c, until := new(shard.Command), time.Now().Add(batchTime)
	for t := m.earliest(); t != nil && room > 0 && len(c.Publish) < pageCount && failure == nil && time.Now().Before(until); t = m.earliest() {
		var e *Entry
		if e, failure = m.take(ctx, t); e == nil {
			continue
		}
		body := home.DecodeBody(e.Body)
		message := r.messageFor(s, body)
		if message == nil {
			continue
		}
		if message.Body, message.Priority = e.Body, t.Shelf.Priority; body.Once != nil { // two homes may have archived it
			message.Once = &shard.Once{Key: fmt.Append(body.Once, "\x00", s.Mailbox, s.Replay.Number), Number: 1}
		}
		c.Publish, room = append(c.Publish, message), room-int64(len(e.Body))
	}
	for lane, count := range m.missed {
		if count > 0 {
			c.Settle = append(c.Settle, &shard.Settle{Mailbox: s.Mailbox, Priority: lane, Count: count, Missed: true})
		}
	}
	clear(m.missed)
	s.Replay.Copied += int64(len(c.Publish))
	return cmp.Or(r.home.Advance(s, s.Replay, c), failure)
}

func (r *Replays) topicsOf(s *home.Subscription) (texts []string) {
	for _, e := range r.home.Filed(s.Id) {
		texts = append(texts, e.String())
	}
	return texts
}

// messageFor returns one that is addressed to a subscription, or nil if that does not want the body.
func (r *Replays) messageFor(s *home.Subscription, body *home.Body) *shard.Message {
	message := &shard.Message{PublishedAt: r.shard.Now().UnixMilli()} // from which it can be late
	switch wanted, err := r.home.Wants(s.Id, body); {
	case wanted:
		message.Mailboxes = []mailbox.ID{s.Mailbox}
	case err != nil:
		message.Unfit, message.Reason = []mailbox.ID{s.Mailbox}, "the filter could not be applied: "+err.Error()
	default:
		return nil
	}
	return message
}
