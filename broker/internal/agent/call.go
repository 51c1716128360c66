package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

var callBackoff = retry.Backoff{First: 100 * time.Millisecond, Max: 5 * time.Second}

// call is one to a partner, until its state no longer has it.
type call struct {
	partner string
	place   *engine.Place
	began   time.Time
	// cancel cuts it off, and stop only keeps it from trying again.
	cancel, stop context.CancelFunc
	lastError    atomic.Pointer[string]
	// lentAt is under Agents.mu.
	lentAt time.Time

	// The rest is for after done. The answer is nil if it has been stopped.
	done   chan struct{}
	answer *engine.Answer
	bill
}

// reconcile makes the calls that a committed state has, and gives up those that it has no more.
// If the agent has just moved, its former home may have them under way.
func (w *worker) reconcile(s *state) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var moved *Residence
	if w.inherited[s.key] {
		moved = w.whereabouts.Last
		delete(w.inherited, s.key)
	}
	before, now := w.calls[s.key], map[string]*call{}
	for _, c := range s.calls() {
		if now[c.Id] = before[c.Id]; now[c.Id] == nil && s.program.topicOf(c) == "" {
			now[c.Id] = w.beginCall(s, c, moved)
		}
	}
	for id, c := range before {
		if now[id] == nil && c != nil {
			c.cancel()
		}
	}
	if w.calls[s.key] = now; len(now) == 0 {
		delete(w.calls, s.key)
	}
}

func (w *worker) beginCall(s *state, c *engine.Call, moved *Residence) *call {
	ctx, cancel := context.WithCancel(w.term)
	trying, stop := context.WithCancel(ctx)
	p := s.program
	made := &call{
		partner: p.messageOf(c).Partner.Name, place: s.place(), began: time.Now(), cancel: cancel, stop: stop, done: make(chan struct{}),
		bill: bill{path: s.cost().GetPath(), asked: s.stepped},
	}
	w.term.Go(func() {
		if made.answer = made.persist(ctx, trying, w, p, c, moved); ctx.Err() != nil {
			made.answer = nil
		}
		if made.answer != nil {
			made.answer.Call = c.Id
		}
		if close(made.done); made.answer != nil {
			w.inject(input{answered: made})
		}
	})
	return made
}

// persist tries until the partner has answered, or its time is up.
func (made *call) persist(ctx, trying context.Context, w *worker, p *program, c *engine.Call, moved *Residence) *engine.Answer {
	select {
	case w.calling <- struct{}{}:
		defer func() { <-w.calling }()
	case <-trying.Done():
		if moved == nil { // or its outcome may be at a former home
			return nil
		}
	}
	var earlier *Reply
	if moved.GetFrom() != "" {
		if earlier = w.collect(ctx, moved, c); earlier.Answer != nil {
			return earlier.Answer
		}
	}
	m := p.messageOf(c)
	partner := p.source.Partners[m.Partner.Name]
	made.tried = time.Now().Add(-time.Duration(earlier.GetTriedMs()) * time.Millisecond)
	ctx, cancel := context.WithDeadline(ctx, made.tried.Add(partner.Timeout))
	defer cancel()
	defer context.AfterFunc(ctx, made.stop)()
	for failures, instance := 1, c.Instance; trying.Err() == nil; failures, instance = failures+1, "" {
		reply, err := made.try(ctx, w.Agents, p, c, instance)
		if err == nil {
			defer made.marshalSince(time.Now())
			return answerIn(reply, m)
		} else if ctx.Err() == nil {
			made.lastError.Store(new(err.Error()))
		}
		if errors.Is(err, wsn.ReplyTooLarge) || errors.Is(err, wsn.HopLimitExceeded) {
			return failed("partnerFailed", m, "%v", err)
		} else if instance == "" {
			_ = retry.Wait(trying, callBackoff.Delay(failures, rand.Float64())) // or the loop ends
		}
	}
	if ctx.Err() == nil {
		return nil
	}
	made.lastError.CompareAndSwap(nil, new("there has been no reply"))
	return failed("partnerTimeout", m, "has been tried for %v: %s", partner.Timeout, *made.lastError.Load())
}

func (made *call) try(ctx context.Context, a *Agents, p *program, c *engine.Call, instance string) (*service.Reply, error) {
	began := time.Now()
	m, version, sum := p.messageOf(c), soap.V11, sha256.Sum256([]byte(c.Id))
	id := soap.UUID([16]byte(sum[:16]))
	header := http.Header{"Content-Type": {version.ContentType()}, "Soapaction": {strconv.Quote(m.Operation.Action)}, "Idempotency-Key": {id}}
	if m.Partner.PartnerRole.SOAP12 {
		version = soap.V12
		header["Content-Type"], header["Soapaction"] = []string{version.ContentType() + "; action=" + strconv.Quote(m.Operation.Action)}, nil
	}
	partner, addressing := p.source.Partners[m.Partner.Name], soap.Header{MessageID: id, Action: m.Operation.Action}
	message, err := soap.ReadTransit(soap.Wrap(version, addressing, c.Parts...), header.Get("Content-Type"), xml.NoLimits)
	if err != nil {
		return nil, err
	}
	call, address := service.Call{Service: partner.Service, Choice: a.choice(p, partner), Message: message, Header: header}, cmp.Or(c.Address, partner.Address)
	if m.Operation.Output != nil { // since another may wait in a queue, and must not for an instance that is gone
		call.Choice.Instance = instance
	}
	made.marshalSince(began)
	reply, err := a.config.Services.Invoke(access.As(ctx, access.System), address, call, partner.Timeout)
	if made.calling, made.party = time.Since(made.tried)-made.marshalling, address; err != nil {
		return nil, err
	}
	if made.bytes = len(message.Doc) + len(reply.Body); address == "" {
		instance = cmp.Or(reply.Header.Get(services.InstanceHeader), instance)
		made.party, made.price = home.Of(instance), a.config.Services.Price(partner.Service, instance)
	}
	return reply, nil
}
