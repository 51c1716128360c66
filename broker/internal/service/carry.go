package service

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// maxBroken is how often a call may be refused, or an idempotent one time out or break off, before it is taken to be the cause.
const maxBroken = 5

// carriage is a call from a queue, while it is made.
type carriage struct {
	*journey
	queue *queue
	at    mailbox.Position
	// request has the headers that it came with.
	request soap.Header
	// sending is nil unless its record has been written.
	sending *Sending
}

func (x *Sending) key() string {
	return fmt.Sprint(sendingPrefix, x.PullPoint, "/", x.Priority, "/", x.Number)
}

// carry makes a call and settles it. It returns a result if the call is to be tried again.
func (q *queue) carry(terms *contract, item mailbox.Waiting) *Result {
	letter, ok := q.home.Read(q.Mailbox, item)
	if !ok {
		return nil
	}
	charge, release := q.config.Tab()
	defer release()
	c := &carriage{journey: &journey{Services: q.Services, contract: terms, choice: q.choice, charge: charge, acknowledged: true}, queue: q, at: item.Position}
	if err := c.unpack(letter.Payload); err != nil {
		return c.settle(nil, err.Error())
	}
	sending := &Sending{PullPoint: q.ID, Priority: c.at.Priority, Number: c.at.Number}
	if r := q.awaitInherited(sending); r != nil {
		c.sending = sending
		return c.conclude(r)
	}
	// The record tells the next leader that it may have been executed.
	if !c.manner().idempotent {
		record := new(shard.Command)
		record.Put(sending.key(), sending)
		if c.sending = sending; q.shard.Do(record) != nil {
			return c.handOver(failure(Outcome_OUTCOME_UNSENT, errors.New("the home has got another leader")))
		}
	}
	r := c.send(q.config.Work.lasting())
	if again := c.conclude(r); again == nil || !q.over() {
		return again
	}
	return c.handOver(r)
}

func (c *carriage) unpack(payload wsn.Element) error {
	parcel, err := services.Unpack(payload)
	if err != nil {
		return err
	}
	c.id, c.compressed, c.header = parcel.ID, parcel.Roles == compressRole, parcel.Header
	c.hops, _ = strconv.Atoi(c.header.Get(services.HopsHeader)) // as the broker has written it
	if c.message, err = soap.ReadTransit(parcel.Body, c.header.Get("Content-Type"), xml.NoLimits); err != nil {
		return err
	}
	c.request = c.message.Header
	return c.anonymous()
}

// conclude is carry, from the result on.
func (c *carriage) conclude(r *Result) *Result {
	if r.Outcome.unexecuted() && !r.Refused || (r.Refused || r.Outcome.failed() && c.sending == nil) && c.queue.mayRepeat(c.at) {
		if c.sending != nil {
			_ = c.shard.Do(c.command()) // or the term is over
		}
		return r
	}
	answer := c.answerIn(r)
	var reply *home.Deposit
	if answer != nil {
		reply = c.addressed(c.request, answer)
	}
	switch {
	case r.Outcome != Outcome_OUTCOME_ANSWERED: // so an operator is to decide
		return c.settle(reply, cmp.Or(answer.Fault, wsn.Faultf("%s", r.Cause)).Error())
	case answer != nil && answer.Fault != nil && reply == nil:
		return c.settle(nil, fmt.Sprintf("the service has answered with a fault: %.400v", answer.Fault))
	}
	return c.settle(reply, "")
}

func (q *queue) mayRepeat(at mailbox.Position) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.broken[at]++
	return q.broken[at] < maxBroken
}

// command returns one that removes the call's record, if it has one.
func (c *carriage) command() *shard.Command {
	command := new(shard.Command)
	if c.sending != nil {
		command.Delete(c.sending.key())
	}
	return command
}

// settle takes the call out of its queue, to the dead letters if there is a reason, in one commit with its reply, which may be nil.
func (c *carriage) settle(reply *home.Deposit, reason string) *Result {
	for failures := 1; ; failures++ {
		command := c.command()
		if reason == "" {
			command.Acknowledge(c.queue.Mailbox, c.at)
		} else {
			command.Reject(c.queue.Mailbox, c.at, reason)
		}
		var err error
		if reply == nil {
			err = c.shard.Do(command)
		} else {
			err = c.home.Deposit(home.AsBroker, *reply, command)
		}
		switch {
		case err == nil && reason != "":
			c.config.Log.Warn("moved a call to the dead letters", "service", c.contract.name, "pullpoint", c.queue.ID, "cause", reason)
			return nil
		case err == nil:
			return nil
		case errors.Is(err, wsn.ResourceUnknown):
			reply, reason = nil, cmp.Or(reason, "it has been executed, but the PullPoint for its reply has ended")
		case c.waitInTerm(queueBackoff.Delay(failures, 0)) != nil: // for room on the disk, or for a courier
			return failure(Outcome_OUTCOME_NO_LEADER, err)
		}
	}
}

func (s *Services) waitInTerm(d time.Duration) error {
	ctx, cancel := s.config.Work.until(s.term)
	defer cancel()
	return retry.Wait(ctx, d)
}

// handOver tells the next leader how a call with a record has ended.
func (c *carriage) handOver(r *Result) *Result {
	if c.sending == nil {
		return r
	}
	_ = c.waitInTerm(c.config.Node.Patience()) // which is about to end
	e, giveUp := &Errand{What: &Errand_Handover{&Handover{Call: c.sending, Result: r}}}, time.Now().Add(c.config.Node.Patience())
	for c.sendErrand(c.config.Work.lasting(), c.config.Name, e, 0).Outcome != Outcome_OUTCOME_ANSWERED {
		if time.Now().After(giveUp) || retry.Wait(c.config.Work.lasting(), overlay.SearchEvery) != nil {
			break
		}
	}
	return r
}

// inherit loads the records of the calls that an earlier leader has sent, and drops those whose calls have left since.
func (s *Services) inherit() {
	stale := new(shard.Command)
	for sending := range shard.Records[Sending](s.shard.Reader, sendingPrefix, "") {
		at := mailbox.Position{Priority: sending.Priority, Number: sending.Number}
		if s.home.Holds(sending.PullPoint, at) {
			s.inherited[sending.key()] = make(chan *Result, 1)
		} else {
			stale.Delete(sending.key())
		}
	}
	if s.began = time.Now(); len(stale.Records) > 0 {
		_ = s.shard.Do(stale) // or the term is over
	}
}

func (s *Services) takeOver(h *Handover) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case s.inherited[h.Call.key()] <- h.Result:
	default: // it has been settled, or given up
	}
}

// awaitInherited returns nil unless an earlier leader has sent the call. That has a few seconds to say how it has ended.
func (s *Services) awaitInherited(sending *Sending) (r *Result) {
	s.mu.Lock()
	told := s.inherited[sending.key()]
	s.mu.Unlock()
	if told == nil {
		return nil
	}
	select {
	case r = <-told:
	case <-time.After(max(time.Until(s.began.Add(s.config.Node.Patience())), time.Millisecond)):
		r = failure(Outcome_OUTCOME_BROKEN, errors.New("the broker has stopped while the call was under way"))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.inherited, sending.key())
	return r
}
