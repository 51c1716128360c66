package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// An instance that cannot be dialled pulls its calls from a PullPoint, and posts its answers.
// A call that it has not pulled can be taken back, and so be given to another.

const (
	// pickUpWithin is how long a call waits in a mailbox while there are other instances to try.
	pickUpWithin = time.Second
	// With maxUnpulled calls in its mailbox, an instance counts as declining.
	maxUnpulled = 256
)

// awaited is a call that has been put in a mailbox.
type awaited struct {
	instance, owner string
	// ended takes the first result.
	ended chan *Result
}

func (a *awaited) end(r *Result) {
	select {
	case a.ended <- r:
	default:
	}
}

func (i *hosted) viaMailbox(ctx context.Context, record *Instance, p *Packet, request *Request) *Result {
	id, a := i.newID(), &awaited{i.id, record.Owner, make(chan *Result, 1)}
	i.Services.mu.Lock()
	i.awaited[id] = a
	i.Services.mu.Unlock()
	defer func() {
		i.Services.mu.Lock()
		defer i.Services.mu.Unlock()
		delete(i.awaited, id)
	}()
	if r := i.deposit(record, id, p); r != nil {
		return r
	}
	timeout := millis(request.TimeoutMs)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var impatient <-chan time.Time
	if !request.Last {
		impatient = time.After(pickUpWithin)
	}
	for {
		select {
		case r := <-a.ended:
			return r
		case <-i.term.Done():
			return failure(Outcome_OUTCOME_BROKEN, errors.New("the instance's home has got another leader"))
		case <-impatient:
		case <-ctx.Done():
		}
		if recalled, _ := i.home.Recall(record.PullPoint, id); recalled != nil { // or the term is over
			return failure(Outcome_OUTCOME_UNSENT, errors.New("it has not taken the call from its mailbox"))
		} else if ctx.Err() != nil {
			return failure(Outcome_OUTCOME_TIMED_OUT, fmt.Errorf("%w within %v", outbound.ErrNoReply, timeout))
		}
	}
}

func (s *Services) newID() string { return soap.UUID([16]byte(s.config.Random(16))) }

// deposit returns nil if the call is in the mailbox.
func (i *hosted) deposit(record *Instance, id string, p *Packet) *Result {
	i.depositing.RLock()
	defer i.depositing.RUnlock()
	state, _ := i.home.Inbox(record.PullPoint)
	if i.closed || state == nil {
		return failure(Outcome_OUTCOME_UNSENT, errors.New("its mailbox has ended"))
	} else if state.Count() >= maxUnpulled {
		return &Result{Outcome: Outcome_OUTCOME_DECLINED, Cause: "its mailbox is full", RestMs: shortestRest.Milliseconds()}
	}
	m := wsn.Message{ID: id, Topic: access.ServiceTopic(i.service, access.Calls), Payload: services.Parcel{ID: id, Header: p.header(), Body: p.Body}.Payload()}
	switch err := i.home.Deposit(home.AsBroker, home.Deposit{Message: m, PullPoint: record.PullPoint}, nil); {
	case errors.Is(err, cluster.ErrOutcomeUnknown):
		return failure(Outcome_OUTCOME_BROKEN, err)
	case errors.Is(err, cluster.ErrNotLeader):
		return failure(Outcome_OUTCOME_NO_LEADER, err)
	case err != nil:
		return failure(Outcome_OUTCOME_UNSENT, err)
	}
	return nil
}

// closeMailbox ends an instance's PullPoint, if it has one, and lets others have the calls that are in it.
func (i *hosted) closeMailbox() error {
	pullPoint := i.record().PullPoint
	if pullPoint == "" {
		return nil
	}
	i.depositing.Lock()
	defer i.depositing.Unlock()
	i.closed = true
	recalled, err := i.home.Recall(pullPoint, "")
	i.Services.mu.Lock()
	for _, id := range recalled {
		if a := i.awaited[id]; a != nil {
			a.end(failure(Outcome_OUTCOME_UNSENT, errors.New("the instance has gone")))
		}
	}
	i.Services.mu.Unlock()
	return cmp.Or(err, i.destroy(pullPoint))
}

// abandonCalls ends those that an instance has taken, and will not answer.
func (i *hosted) abandonCalls() {
	i.Services.mu.Lock()
	defer i.Services.mu.Unlock()
	for _, a := range i.awaited {
		if a.instance == i.id {
			a.end(failure(Outcome_OUTCOME_BROKEN, errors.New("its lease has run out")))
		}
	}
}

// Answer ends a call that an instance has pulled. It may have been withdrawn since.
func (s *Services) Answer(ctx context.Context, instance string, answer *services.Answer) error {
	s.mu.Lock()
	a := s.awaited[answer.Call]
	s.mu.Unlock()
	limit, status := min(s.config.MaxReplyBytes, services.MaxAnswerBytes), cmp.Or(answer.Status, http.StatusOK)
	switch {
	case a == nil || a.instance != instance || !access.Owns(ctx, a.owner):
		return wsn.ResourceUnknown.Faultf("nobody waits for the call %.80q: it has been answered, or has timed out", answer.Call)
	case status < 200 || status > 599:
		return wsn.Faultf("the status is %d, and not from 200 to 599", status)
	case answer.TooLarge || int64(len(answer.Body)) > limit:
		a.end(failure(Outcome_OUTCOME_TOO_LARGE, overLimit(limit)))
		return nil
	}
	header := http.Header{}
	for name, values := range answer.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	a.end(judge(status, header, answer.Body))
	return nil
}
