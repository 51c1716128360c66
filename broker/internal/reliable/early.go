package reliable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// hold stores a message until its turn. It is checked now, since nobody could be told later.
func (ss *Sequences) hold(ctx context.Context, s *Sequence, number uint64, r home.Request) error {
	sequel := &home.Sequel{Lane: s.Lane}
	if _, err := ss.home.PublishWith(ctx, r, sequel); err != nil {
		return err
	} else if err := ss.home.Charge(ctx); err != nil {
		return err
	}
	held := &Held{Envelope: (&soap.Envelope{Version: soap.V11, Body: &soap.Notify{Messages: r.Messages}}).Bytes(), PullPoint: r.PullPoint}
	size := int64(len(held.Envelope))
	if len(s.Early) >= maxEarly || s.earlyBytes() >= maxEarlyBytes || ss.earlyBytes.Load() >= maxAllEarlyBytes {
		return fmt.Errorf("too many messages wait for earlier ones, which must be sent first: %w", home.ErrBusy)
	}
	place, _ := slices.BinarySearchFunc(s.Early, number, func(e *Early, n uint64) int { return cmp.Compare(e.Number, n) })
	s.Early = slices.Insert(s.Early, place, &Early{Number: number, Size: size})
	c := s.save(ss.home.Now())
	c.Put(s.heldKey(number), held)
	err := ss.home.Keep(ctx, *cmp.Or(sequel.Lane, new(sched.Default)), c)
	if err == nil {
		ss.earlyBytes.Add(size)
	}
	return err
}

var asWritten = soap.Limits{XML: xml.NoLimits, Expression: math.MaxInt, Messages: math.MaxInt}

// catchUp publishes the held messages that are in turn. After an error, s is as it is stored, and will be due soon.
func (ss *Sequences) catchUp(s *Sequence) error {
	for s.behind() {
		early, after, held := s.Early[0], proto.CloneOf(s), new(Held)
		after.Early = after.Early[1:]
		after.notePublished(early.Number)
		ss.shard.Record(s.heldKey(early.Number), held)
		env, err := soap.Read(held.Envelope, "", asWritten)
		sequel := &home.Sequel{Lane: s.Lane, CheckedFor: &s.Owner}
		sequel.Command = func() *shard.Command {
			after.Lane = sequel.Lane
			c := after.save(ss.home.Now())
			c.Delete(s.heldKey(early.Number))
			return c
		}
		if err == nil {
			_, err = ss.home.PublishWith(home.AsBroker, home.Request{PullPoint: held.PullPoint, Messages: env.Body.(*soap.Notify).Messages}, sequel)
		}
		if errors.Is(err, wsn.ResourceUnknown) { // its PullPoint has ended, with all that was in it
			err = ss.shard.Do(sequel.Command())
		}
		if err != nil {
			ss.config.Log.Debug("a held message could not be published yet", "sequence", s.Id, "cause", err)
			return cmp.Or(ss.shard.Do(s.save(ss.home.Now())), err)
		}
		ss.earlyBytes.Add(-early.Size)
		s.Early, s.Published, s.Lane = after.Early, after.Published, after.Lane
	}
	return nil
}

// settle sets the timer of a sequence that has caught up, or forgets it if its time is over.
func (ss *Sequences) settle(s *Sequence) error {
	now := ss.home.Now()
	if s.EndsAt > now.UnixMilli() {
		return ss.shard.Do(s.save(now))
	}
	if len(s.Early) > 0 {
		ss.config.Log.Warn("a publisher's sequence has ended with a gap", "sequence", s.Id, "waiting", len(s.Early), "published", !s.Grouped)
	}
	if s.Closed = !s.Grouped; s.Closed { // whose held messages have been acknowledged
		if err := ss.catchUp(s); err != nil {
			return err
		}
	}
	c := new(shard.Command)
	c.Delete(s.key())
	c.SetTimer(s.key(), time.Time{})
	for _, e := range s.Early {
		c.Delete(s.heldKey(e.Number))
	}
	ss.count.Add(-1)
	ss.earlyBytes.Add(-s.earlyBytes())
	return ss.shard.Do(c)
}
