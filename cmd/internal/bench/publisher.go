package bench

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/belfry-mq/belfry/wsn/retry"
)

// pauseAfterFailure keeps a publisher from spinning while the broker is down.
const pauseAfterFailure = 50 * time.Millisecond

// publisher sends numbered messages, one request at a time, and never sends one twice.
type publisher struct {
	*run
	id     uint64
	next   uint64
	stored bitset // the numbers that were acknowledged

	sender   Sender
	random   *rand.Rand
	payloads [][]byte
}

func newPublisher(r *run, id int, sender Sender) *publisher {
	return &publisher{run: r, id: uint64(id), sender: sender, random: rand.New(rand.NewPCG(rand.Uint64(), 0)), payloads: make([][]byte, r.Batch)}
}

func (p *publisher) publish(ctx context.Context) {
	for ctx.Err() == nil {
		sent := p.now()
		if p.Rate > 0 {
			// Latency counts from when a message was due, so that a stall is not hidden.
			due := time.Duration(float64(p.next*uint64(p.Connections)+p.id*uint64(p.Batch)) / p.Rate * float64(time.Second))
			if due > sent && retry.Wait(ctx, due-sent) != nil {
				return
			}
			if due <= sent {
				sent = due
			} else {
				sent = p.now()
			}
		}
		if err := p.send(sent); err != nil {
			p.note(err)
			_ = retry.Wait(ctx, pauseAfterFailure)
		}
	}
}

func (p *publisher) send(sent time.Duration) error {
	first, count := p.next, int64(p.Batch)
	for i := range p.payloads {
		p.payloads[i] = appendPayload(p.payloads[i][:0], stamp{p.id, p.next, sent}, p.Size, p.random)
		p.next++
	}
	if err := p.sender.Send(p.payloads); err != nil {
		if refused(err) {
			p.refused.Add(count)
		} else {
			p.unknown.Add(count)
		}
		return err
	}
	p.acknowledged.Add(count)
	for number, now := first, p.now(); number < p.next; number++ {
		p.stored.set(number)
		p.measure(&p.publishLatency, sent, now)
	}
	return nil
}
