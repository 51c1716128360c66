package push

import (
	"log/slog"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// mostRemoving is how many batches may have been delivered and not yet removed, and so be repeated after a
// crash. With fewer, a publisher whose requests are larger than a batch would outrun the pusher.
const mostRemoving = 8

// pusher delivers for one subscription, one request at a time.
type pusher struct {
	*Pushers
	id    string
	woken chan struct{}
	pace  pace
	stint sched.Stint
	// busy says that it has not seen the mailbox empty since its last request.
	busy bool

	shares sched.Scheduler
	// chosen is the end of the last batch that shares has picked. Nothing joins or overtakes
	// that, so a retry is the same request, and a rejected message is singled out.
	chosen mailbox.Cursor

	// While the consumer works on one batch, those before are being removed
	// from the mailbox, and the cursor stands beyond them.
	cursor   mailbox.Cursor
	removing []*shard.Pending

	// forgotten says that the subscription was paused, moved or ended, so that what
	// it has learnt of the consumer no longer holds. It is written under Pushers.mu.
	forgotten atomic.Bool

	// Under Pushers.mu.
	mailbox mailbox.ID
	ticket  *ticket
	resting *time.Timer
	trouble Trouble
}

func (p *pusher) pool() *pool {
	if p.pace.failures > 0 {
		return p.failing
	}
	return p.healthy
}

// run is one turn.
func (p *pusher) run(c *claim) {
	rest, more := p.drain(c)
	switch {
	case !p.removed(0), p.term.Err() != nil: // the term is over
	case rest > 0:
		p.rest(p, rest)
	default:
		p.endTurn(p, more)
	}
}

// drain delivers until there is nothing more to do, or says how long to rest, or
// that it has more to do but is leaving others a turn.
func (p *pusher) drain(c *claim) (rest time.Duration, more bool) {
	select {
	case <-p.woken: // it is about to look
	default:
	}
	outbox := p.home.Outbox(p.id)
	p.cursor = mailbox.Cursor{}
	for sent := false; outbox != nil && outbox.Open() && !p.forgotten.Load() && p.term.Err() == nil; {
		began := time.Now()
		count, shares := p.stint.Limit(p.home.Classes().Slack(), p.pace.count(outbox.Terms)), p.shares
		items, size := p.choose(outbox, count, &shares)
		switch p.busy = p.busy && len(items) > 0; {
		case len(items) == 0 && !c.pool.crowded() && p.wokenWhileRemoving():
			continue
		case len(items) == 0:
			return 0, false
		case sent && (c.pool != p.pool() || c.pool.crowded() || c.ctx.Err() != nil):
			return 0, true
		}
		if p.chosen == nil {
			p.shares, p.chosen = shares, mailbox.Cursor{}
			p.chosen.Pass(items)
		}
		if rest, sent = p.deliver(c, outbox, items, size, began); rest > 0 || !sent {
			return rest, false
		}
		_ = retry.Wait(p.term, linger(len(items), count, size))
	}
	return 0, false
}

// choose returns the rest of the last batch, or else a new one.
func (p *pusher) choose(outbox *home.Outbox, count int, shares *sched.Scheduler) ([]mailbox.Waiting, int64) {
	q := mailbox.Query{From: p.cursor, MaxCount: count, MaxBytes: maxBatchBytes}
	if open := outbox.Sending.GetBatch(); open != nil {
		if items, size := outbox.List(mailbox.Query{From: p.cursor, Until: open, MaxCount: maxBatch, MaxBytes: math.MaxInt64}); len(items) > 0 {
			return items, size
		}
		p.abandon(outbox) // for its number may be used up, or not
	}
	if q.Until = p.chosen; p.chosen != nil {
		if items, size := outbox.List(q); len(items) > 0 {
			return items, size
		}
	}
	q.Until, p.chosen = nil, nil
	return outbox.Choose(q, shares)
}

// deliver makes one request, of items that it began to choose at a time. It reports false if no more should follow.
func (p *pusher) deliver(c *claim, outbox *home.Outbox, items []mailbox.Waiting, size int64, began time.Time) (rest time.Duration, ok bool) {
	defer c.unload()
	items, err := c.load(p.term, items, size, outbox.Sending.GetBatch() != nil)
	if err != nil {
		return 0, false
	}
	letters := outbox.Read(items)
	if len(letters) == 0 || !outbox.Open() {
		return 0, true
	}
	sending, wasBusy := time.Now(), p.busy
	answer := p.send(c.ctx, outbox, letters)
	if p.busy = true; answer.verdict == taken {
		p.stint.Took(p.home.Classes().Slack(), len(letters), time.Since(sending))
		defer p.observers.tell(p.id, letters, began, wasBusy) // once it is free for the next
	} else if p.term.Lingering.Err() != nil || p.forgotten.Load() { // the answer may be a former consumer's
		return 0, false
	}
	p.report(outbox, answer)

	next := p.pace.step(answer.verdict, letters[0].Position, len(letters))
	switch {
	case next == split:
	case next == wait:
		return max(answer.retryAfter, p.config.Backoff.Delay(p.pace.attempts(), p.config.Jitter())), true
	case !p.removed(mostRemoving - 1):
		return 0, false
	case next == giveUp:
		p.log(slog.LevelWarn, "moved a message to the dead letters", "subscription", p.id, "message", letters[0].ID, "cause", answer.cause)
		p.removing = append(p.removing, outbox.Reject(letters[0], answer.cause))
		p.cursor.Pass(items)
	default:
		p.removing = append(p.removing, outbox.Acknowledge(letters, len(p.removing) == mostRemoving/2))
		p.cursor.Pass(items)
	}
	return 0, true
}

// report logs only when a consumer begins to fail, and when it is back.
func (p *pusher) report(outbox *home.Outbox, a answer) {
	p.config.Requests.WithLabelValues(a.verdict.String()).Inc()
	failures := p.pace.failures
	switch {
	case a.verdict >= unavailable:
		if failures == 0 {
			p.log(slog.LevelWarn, "cannot deliver, and will keep trying", "subscription", p.id, "consumer", access.WithoutSecrets(outbox.Consumer.Address), "cause", a.cause)
		}
		p.setTrouble(p, Trouble{Failures: failures + 1, Cause: a.cause})
	case failures > 0:
		p.log(slog.LevelInfo, "the consumer is back", "subscription", p.id, "failures", failures)
		p.setTrouble(p, Trouble{})
	}
}

// removed waits until no more than so many batches are left to leave the mailbox, and reports whether the others did.
func (p *pusher) removed(left int) bool {
	for len(p.removing) > left || len(p.removing) > 0 && p.removing[0].Ended() {
		if _, err := p.removing[0].Wait(); err != nil {
			return false
		}
		p.removing = slices.Delete(p.removing, 0, 1)
	}
	return true
}

// wokenWhileRemoving spares new messages the wait for that commit.
func (p *pusher) wokenWhileRemoving() bool {
	if len(p.removing) == 0 {
		return false
	}
	select {
	case <-p.woken:
		return true
	case <-p.removing[len(p.removing)-1].Done():
	case <-p.term.Done():
	}
	return false
}
