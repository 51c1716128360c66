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
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

var callBackoff = retry.Backoff{First: 100 * time.Millisecond, Max: 5 * time.Second}

// call is one to a partner, until its state no longer has it.
type call struct {
	partner   string
	began     time.Time
	cancel    context.CancelFunc
	lastError atomic.Pointer[string]
}

// reconcile makes the calls that a committed state has, and gives up those that it has no more.
func (w *worker) reconcile(s *state) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before, now := w.calls[s.key], map[string]*call{}
	for _, c := range s.calls() {
		if now[c.Id] = before[c.Id]; now[c.Id] == nil && s.program.topicOf(c) == "" {
			ctx, cancel := context.WithCancel(w.term)
			made, p, place := &call{partner: s.program.messageOf(c).Partner.Name, began: time.Now(), cancel: cancel}, s.program, s.place()
			now[c.Id] = made
			w.chore(func() {
				if answer := made.persist(ctx, w.Agents, p, c); ctx.Err() == nil {
					answer.Call = c.Id
					w.inject(input{message: &engine.Message{Place: place, Answer: answer}})
				}
			})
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

// persist tries until the partner has answered, or its time is up.
func (made *call) persist(ctx context.Context, a *Agents, p *program, c *engine.Call) *engine.Answer {
	select {
	case a.calling <- struct{}{}:
		defer func() { <-a.calling }()
	case <-ctx.Done():
		return nil
	}
	m := p.messageOf(c)
	partner := p.source.Partners[m.Partner.Name]
	ctx, cancel := context.WithTimeout(ctx, partner.Timeout)
	defer cancel()
	for failures, instance := 1, c.Instance; ; failures, instance = failures+1, "" {
		reply, err := a.try(ctx, p, c, instance)
		if err == nil {
			return answerIn(reply, m)
		} else if ctx.Err() == nil {
			made.lastError.Store(new(err.Error()))
		}
		if errors.Is(err, wsn.ReplyTooLarge) || errors.Is(err, wsn.HopLimitExceeded) {
			return failed("partnerFailed", m, "%v", err)
		} else if instance == "" && retry.Wait(ctx, callBackoff.Delay(failures, rand.Float64())) != nil || ctx.Err() != nil {
			made.lastError.CompareAndSwap(nil, new("there has been no reply"))
			return failed("partnerTimeout", m, "has been tried for %v: %s", partner.Timeout, *made.lastError.Load())
		}
	}
}

func (a *Agents) try(ctx context.Context, p *program, c *engine.Call, instance string) (*service.Reply, error) {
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
	call := service.Call{Service: partner.Service, Choice: service.Choice{Policy: partner.Policy, Instance: instance}, Message: message, Header: header}
	if m.Operation.Output == nil { // which may wait in a queue, and must not for an instance that is gone
		call.Choice.Instance = ""
	}
	return a.config.Services.Invoke(access.As(ctx, access.System), cmp.Or(c.Address, partner.Address), call, partner.Timeout)
}
