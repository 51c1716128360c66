package push

import (
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// pusher delivers for one subscription, one request at a time.
type pusher struct {
	*Pushers
	id    string
	woken chan struct{}
	pace  pace

	// While the consumer works on one batch, the batch before is being removed
	// from the mailbox, and the cursor stands beyond it.
	cursor   mailbox.Cursor
	removing *shard.Pending

	// Under Pushers.mu.
	resting *time.Timer
	trouble Trouble
}

func (p *pusher) run() {
	for p.stopping.Err() == nil {
		delay := p.drain()
		switch {
		case !p.removed():
			return // the term is over
		case delay > 0:
			p.rest(p, delay)
			return
		case p.retire(p):
			return
		}
	}
}

// drain delivers until there is nothing more to do, or returns how long to rest.
func (p *pusher) drain() time.Duration {
	outbox := p.home.Outbox(p.id)
	p.cursor = mailbox.Cursor{}
	for outbox != nil && outbox.Open() && p.stopping.Err() == nil {
		count := p.pace.count(outbox.Terms)
		items, size := outbox.List(mailbox.Query{From: p.cursor, MaxCount: count, MaxBytes: maxBatchBytes})
		if len(items) == 0 {
			if !p.wokenWhileRemoving() {
				break
			}
			continue
		}
		if delay, ok := p.deliver(outbox, items, size); delay > 0 || !ok {
			return delay
		}
		_ = retry.Wait(p.stopping, linger(len(items), count, size))
	}
	return 0
}

// deliver makes one request. It reports false if no more should follow.
func (p *pusher) deliver(outbox *home.Outbox, items []mailbox.Waiting, size int64) (rest time.Duration, ok bool) {
	from := p.healthy
	if p.pace.failures > 0 {
		from = p.failing
	}
	claim := from.newClaim(p.aborting)
	defer claim.release()
	items, err := claim.acquire(p.stopping, items, size)
	if err != nil {
		return 0, false
	}
	letters := outbox.Read(items)
	if len(letters) == 0 || !outbox.Open() {
		return 0, true
	}
	answer := p.send(claim.ctx, outbox.Subscription, letters)
	if answer.verdict != taken && p.aborting.Err() != nil {
		return 0, false
	}
	p.report(outbox, answer)

	next := p.pace.step(answer.verdict, letters[0].Position, len(letters))
	switch {
	case next == split:
	case next == wait:
		return max(answer.retryAfter, p.config.Backoff.Delay(p.pace.attempts(), p.config.Jitter())), true
	case !p.removed():
		return 0, false
	case next == giveUp:
		p.config.Log.Warn("moved a message to the dead letters", "subscription", p.id, "message", letters[0].ID, "cause", answer.cause)
		p.removing = outbox.Reject(letters[0], answer.cause)
		p.cursor.Pass(items)
	default:
		p.removing = outbox.Acknowledge(letters)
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
			p.config.Log.Warn("cannot deliver, and will keep trying", "subscription", p.id, "consumer", outbox.Consumer.Address, "cause", a.cause)
		}
		p.setTrouble(p, Trouble{failures + 1, a.cause})
	case failures > 0:
		p.config.Log.Info("the consumer is back", "subscription", p.id, "failures", failures)
		p.setTrouble(p, Trouble{})
	}
}

// removed waits for the last batch to leave the mailbox, and reports whether it did.
func (p *pusher) removed() bool {
	if p.removing != nil {
		if _, err := p.removing.Wait(); err != nil {
			return false
		}
		p.removing = nil
	}
	return true
}

// wokenWhileRemoving spares new messages the wait for that commit.
func (p *pusher) wokenWhileRemoving() bool {
	if p.removing == nil {
		return false
	}
	select {
	case <-p.woken:
		return true
	case <-p.removing.Done():
		return false
	}
}
