package shard

import (
	"cmp"
	"iter"
	"slices"

	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// SetWeights gives the lanes their shares, wherever work waits in this term.
func (l *Leader) SetWeights(w *sched.Weights) { l.proposer.weights.Store(w) }

// Weights returns what was last set.
func (l *Leader) Weights() *sched.Weights { return l.proposer.weights.Load() }

// Choose is Mailboxes.List, with the room shared between the lanes by a reader's scheduler.
// A lane that has the room to itself is not charged.
func (l *Leader) Choose(id mailbox.ID, q mailbox.Query, s *sched.Scheduler) (items []mailbox.Waiting) {
	lanes := l.Mailboxes.Lanes(id, q)
	if len(lanes) < 2 {
		return q.List(lanes)
	}
	var heads [sched.Lanes]struct {
		mailbox.Waiting
		next func() (mailbox.Waiting, bool)
	}
	var waiting sched.Set
	for _, lane := range lanes {
		next, stop := iter.Pull(lane)
		defer stop()
		if first, ok := next(); ok {
			heads[first.Priority].Waiting, heads[first.Priority].next, waiting = first, next, waiting.With(first.Priority)
		}
	}
	for weights, size := l.Weights(), int64(0); waiting != 0; {
		ahead := *s // since asking may end a round
		lane := ahead.Next(weights, waiting)
		head := &heads[lane]
		if size += head.Size(); q.Full(len(items), size) {
			break
		}
		*s = ahead
		s.Charge(lane, sched.Cost(head.Size()))
		items = append(items, head.Waiting)
		var more bool
		if head.Waiting, more = head.next(); !more {
			waiting = waiting.Without(lane)
		}
	}
	slices.SortStableFunc(items, func(a, b mailbox.Waiting) int { return cmp.Compare(a.Priority, b.Priority) })
	return items
}
