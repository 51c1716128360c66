package push

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// A consumer that has asked for reliable messaging gets each batch as one numbered message, and the next when it has
// acknowledged that. What a number stands for is committed before it is sent, so a new leader sends the same again.

const (
	// ackPatience is how long an acknowledgement may take before the message is sent again.
	ackPatience = 2 * time.Second
	// A group lasts groupLife, and takes new messages for half of that.
	groupLife = 48 * time.Hour
)

// numbered is one try to deliver a batch so.
type numbered struct {
	*Pushers
	*home.Outbox
	ctx     context.Context
	letters []home.Letter
	acks    <-chan []soap.Ack

	// What the consumer has said: of this sequence at all, and of this message.
	told, arrived, nacked bool
	fault                 wsn.FaultKind
}

var patterns = map[soap.Reliability]soap.Pattern{soap.ByResponse: soap.InResponse, soap.ByPoll: soap.OnPoll, soap.ByCallback: soap.OnCallback}

// pattern is empty for WS-ReliableMessaging.
func (n *numbered) pattern() soap.Pattern { return patterns[soap.Reliability(n.Terms.Reliable)] }

func (p *pusher) sendNumbered(ctx context.Context, outbox *home.Outbox, letters []home.Letter) (a answer) {
	acks, stop := p.listen(outbox.AcksID())
	defer stop()
	for range 3 { // a Nack or a lost sequence needs no rest
		n := &numbered{Pushers: p.Pushers, Outbox: outbox, ctx: ctx, letters: letters, acks: acks}
		if a = n.begin(); a.verdict != taken {
			return a
		}
		a = n.offer()
		s := outbox.Sending
		// A batch that is too much for the consumer can shrink only once it surely has not arrived.
		if a.verdict == strained && len(letters) > p.pace.limit && n.pattern() == "" && n.close().verdict == taken && !n.arrived {
			p.abandon(outbox)
			return a
		}
		switch {
		case a.verdict == rejected: // and nobody knows whether its number is used up
			p.abandon(outbox)
			return a
		case n.arrived:
			s.Number, s.Batch = s.Number+1, nil
			return answer{verdict: taken}
		case n.over():
			s.Id = ""
		case !n.nacked:
			return a
		}
	}
	return a
}

func (n *numbered) over() bool {
	return n.Sending.Id == "" || slices.Contains([]wsn.FaultKind{soap.UnknownSequence, soap.SequenceTerminated, soap.MessageNumberRollover, soap.GroupAborted}, n.fault)
}

// abandon gives up the sequence, and with it the open batch.
func (ps *Pushers) abandon(outbox *home.Outbox) {
	if was := proto.CloneOf(outbox.Sending); outbox.Abandon() == nil { // or the term or the subscription is over
		ps.Part(outbox.Subscription, was)
	}
}

// begin gives the batch a number, in a new sequence if need be.
func (n *numbered) begin() answer {
	s, now := n.Sending, n.home.Now()
	if left := shard.Time(s.ExpiresAt).Sub(now); n.pattern() != "" && (left <= 0 || s.Batch == nil && left < groupLife/2) {
		s.Id = ""
	}
	switch {
	case s.Id != "" && s.Batch != nil:
		return answer{}
	case s.Id != "":
	case n.pattern() != "":
		s.Id, s.Number, s.ExpiresAt = soap.UUID([16]byte(n.config.Random(16))), 0, now.Add(groupLife).UnixMilli()
	default:
		acksTo := soap.Anonymous
		if s.Callback {
			acksTo = n.AcksAddress()
		}
		reply, a := n.call(&soap.SequenceCall{Name: soap.CreateSequence, AcksTo: &wsn.Endpoint{Address: acksTo}}, nil)
		created, ok := reply.(*soap.SequenceCall)
		if !ok {
			return answer{verdict: unavailable, cause: "no sequence has been created: " + cmp.Or(a.cause, "the reply is no CreateSequenceResponse"), retryAfter: a.retryAfter}
		}
		s.Id, s.Number = created.ID, 1
	}
	if err := n.OpenBatch(n.letters); err != nil {
		return answer{verdict: unavailable, cause: err.Error()}
	}
	return answer{}
}

// offer sends the batch, and waits for its acknowledgement. The answer is of no account if it has arrived.
func (n *numbered) offer() answer {
	s, env := n.Sending, envelope(n.Subscription, n.letters)
	h := &soap.Reliable{Grouped: n.pattern() != "", Numbered: &soap.Numbered{ID: s.Id, Number: s.Number}}
	if env.Header.Reliable = h; h.Grouped {
		m := h.Numbered
		m.Unique, m.Ordered, m.Pattern, m.Expires, m.GroupExpires = true, true, n.pattern(), shard.Time(s.ExpiresAt), shard.Time(s.ExpiresAt)
	} else {
		h.Asked = []string{s.Id}
	}
	if n.pattern() == soap.OnCallback {
		h.ReplyTo = n.AcksAddress()
	}
	_, a := n.exchange(env)
	if a.verdict == taken && n.pattern() != soap.InResponse {
		a = n.await()
	}
	if !h.Grouped && !n.arrived && (n.fault == soap.SequenceClosed || a.verdict == taken && !n.told && !s.Callback) {
		silent := n.fault == "" // as gSOAP's consumers are, and so its next sequence has an address for acknowledgements
		a = n.close()
		s.Callback = s.Callback || silent && a.verdict == taken
	}
	switch {
	case n.fault == soap.PermanentProcessingFailure:
		return answer{verdict: rejected, cause: cmp.Or(a.cause, string(n.fault))}
	case n.fault != "":
		return answer{verdict: unavailable, cause: cmp.Or(a.cause, string(n.fault)), retryAfter: a.retryAfter}
	case a.verdict != taken:
		return a
	case s.Callback || h.ReplyTo != "":
		return answer{verdict: unavailable, cause: "no acknowledgement has come to " + strings.TrimSuffix(n.AcksAddress(), n.AcksID())}
	}
	return answer{verdict: unavailable, cause: "the consumer has not acknowledged the message"}
}

// await asks for an acknowledgement, or waits for one, until there is no more point in it.
func (n *numbered) await() (a answer) {
	asks := n.pattern() != soap.OnCallback
	for pause := 10 * time.Millisecond; !n.arrived && !n.nacked && n.fault == "" && pause < ackPatience; pause *= 2 {
		if asks {
			grouped := n.pattern() != ""
			_, a = n.call(&soap.Empty{Asks: true, Grouped: grouped}, &soap.Reliable{Grouped: grouped, Asked: []string{n.Sending.Id}})
			if a.verdict != taken {
				return answer{verdict: unavailable, cause: a.cause}
			} else if n.arrived || !grouped && !n.told && !n.Sending.Callback {
				return a
			}
		}
		select {
		case acks := <-n.acks:
			n.hear(acks)
		case <-time.After(pause):
		case <-n.ctx.Done():
			return a
		}
	}
	return a
}

// close ends the sequence, and learns from its final acknowledgement whether the batch has arrived.
func (n *numbered) close() answer {
	s := n.Sending
	n.fault = ""
	if _, a := n.call(&soap.SequenceCall{Name: soap.CloseSequence, ID: s.Id, Last: s.Number}, nil); a.verdict != taken {
		return answer{verdict: unavailable, cause: a.cause}
	}
	if !n.arrived { // or the next leader may have to ask again
		n.Part(n.Subscription, proto.CloneOf(s))
	}
	s.Id = ""
	return answer{}
}

func (n *numbered) call(body soap.Body, h *soap.Reliable) (soap.Body, answer) {
	env := n.request(n.Subscription, body)
	env.Header.Reliable = h
	return n.exchange(env)
}

func (ps *Pushers) request(s *home.Subscription, body soap.Body) *soap.Envelope {
	return s.Manner.Envelope(s.Consumer.Endpoint(), body, soap.UUID([16]byte(ps.config.Random(16))))
}

func (n *numbered) exchange(request *soap.Envelope) (soap.Body, answer) {
	response, reply, err := n.postEnvelope(n.ctx, n.Terms, request)
	a := n.answerOf(response, reply, err)
	if err != nil || len(reply) == 0 {
		return nil, a
	}
	env, _ := soap.Read(reply, response.Header.Get("Content-Type"), soap.Limits{Reliable: true}) // or it says nothing
	if f, ok := env.Body.(*soap.Fault); ok {
		if a.cause = cmp.Or(a.cause, f.Error()); soap.AboutSequence(f.Fault) {
			n.fault, a.verdict = f.Kind, unavailable
		}
	}
	if h := env.Header.Reliable; h != nil {
		n.hear(h.Acks)
	}
	return env.Body, a
}

func (n *numbered) hear(acks []soap.Ack) {
	for _, a := range acks {
		if a.ID != n.Sending.Id {
			continue
		}
		n.told, n.nacked = true, n.nacked || slices.Contains(a.Nacks, n.Sending.Number)
		if a.Ranges.Has(n.Sending.Number) {
			n.arrived, n.fault = n.arrived || a.Fault == "", a.Fault
		}
	}
}

// Part implements home.Pushers. It tries once to terminate a sequence, which the consumer otherwise forgets in time.
func (ps *Pushers) Part(s *home.Subscription, sending *home.Sending) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if sending.Id == "" || soap.Reliability(s.Terms.Reliable) != soap.ByWSRM || ps.term.Err() != nil || ps.parting >= maxParting {
		return
	}
	call := &soap.SequenceCall{Name: soap.TerminateSequence, ID: sending.Id, Last: sending.Number}
	if sending.Batch == nil {
		call.Last--
	}
	ps.parting++
	ps.term.Go(func() {
		_, _, _ = ps.config.Client.Post(ps.term.Lingering, ps.request(s, call))
		ps.mu.Lock()
		defer ps.mu.Unlock()
		ps.parting--
	})
}

const maxParting = 256

func (ps *Pushers) listen(id string) (_ <-chan []soap.Ack, stop func()) {
	acks := make(chan []soap.Ack, 4)
	ps.listeners.Store(id, acks)
	return acks, func() { ps.listeners.Delete(id) }
}

// Acknowledged takes what a consumer has sent to the address with an id. If nobody waits for it, the message is sent again, and so is that.
func (ps *Pushers) Acknowledged(id string, acks []soap.Ack) {
	if listener, ok := ps.listeners.Load(id); ok {
		select {
		case listener.(chan []soap.Ack) <- acks:
		default:
		}
	}
}
