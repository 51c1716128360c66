package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// pauseAfterFailure keeps a publisher from spinning while the broker is down.
const pauseAfterFailure = 50 * time.Millisecond

// publisher sends numbered messages, one request at a time, and never sends one twice.
type publisher struct {
	*run
	id     uint64
	next   uint64
	stored bitset // the numbers that were acknowledged

	random   *rand.Rand
	envelope *soap.Envelope
	messages []soap.Notification
	doc      []byte
}

func newPublisher(r *run, id int) *publisher {
	p := &publisher{run: r, id: uint64(id), random: rand.New(rand.NewPCG(rand.Uint64(), 0)), messages: make([]soap.Notification, r.Batch)}
	p.envelope = &soap.Envelope{Version: soap.V11, Body: &soap.Notify{Messages: p.messages}}
	if r.SOAP12 {
		p.envelope.Version = soap.V12
	}
	return p
}

func (p *publisher) publish(ctx context.Context) {
	header := http.Header{}
	p.envelope.SetRequestHeaders(header)
	conn := newConnection(p.Client.Endpoint(), header)
	defer conn.close()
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
		if err := p.send(conn, sent); err != nil {
			p.note(err)
			_ = retry.Wait(ctx, pauseAfterFailure)
		}
	}
}

func (p *publisher) send(conn *connection, sent time.Duration) error {
	first, count := p.next, int64(p.Batch)
	for i := range p.messages {
		m := &p.messages[i]
		m.Topic, m.Payload.XML = p.Topic, appendPayload(m.Payload.XML[:0], stamp{p.id, p.next, sent}, p.Size, p.random)
		p.next++
	}
	p.doc = p.envelope.Append(p.doc[:0])
	if err := conn.open(); err != nil {
		p.refused.Add(count)
		return err
	}
	response, reply, err := conn.post(p.doc)
	if err != nil {
		p.unknown.Add(count)
		return err
	}
	if response.StatusCode/100 != 2 {
		fault := soap.FaultIn(reply, response.Header.Get("Content-Type"))
		if fault == nil {
			p.refused.Add(count)
			return fmt.Errorf("HTTP %d: %.200q", response.StatusCode, reply)
		}
		if fault.OutcomeUnknown {
			p.unknown.Add(count)
		} else {
			p.refused.Add(count)
		}
		return fault
	}
	p.acknowledged.Add(count)
	for number, now := first, p.now(); number < p.next; number++ {
		p.stored.set(number)
		p.measure(&p.publishLatency, sent, now)
	}
	return nil
}
