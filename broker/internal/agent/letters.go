package agent

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// patient is the error of a message that may yet be taken within some time.
type patient struct {
	error
	within time.Duration
}

var errNotYet error = patient{errors.New("it is not its turn"), math.MaxInt64}

// takeLetter reports whether it has settled it.
func (b *batch) takeLetter(from mailbox.ID, letter home.Letter) bool {
	now, parked := time.Now(), b.parked[letter.Position]
	if parked == nil {
		parked = &parking{since: now}
	}
	var head *Head
	var err error
	if letter.Topic != b.topic(b.config.Name) { // so one of the process's topics has selected it
		head, err = b.published(letter.Payload)
	} else {
		head, err = headIn(letter.Payload)
	}
	if err == nil {
		head.SentAt = cmp.Or(head.SentAt, letter.Published.UnixNano())
		err = b.deliver(head, now.Sub(parked.since))
	}
	if p, ok := errors.AsType[patient](err); ok && now.Sub(parked.since) < p.within {
		parked.next, b.parked[letter.Position] = now.Add(retryEvery), parked
		return false
	}
	if delete(b.parked, letter.Position); err == nil || b.refuse(head.GetMessage().GetRequest(), err) {
		b.command.Acknowledge(from, letter.Position)
	} else {
		b.command.Reject(from, letter.Position, err.Error())
	}
	return true
}

// deliver gives a message to the agent, wherever that is.
func (b *batch) deliver(head *Head, waited time.Duration) error {
	switch {
	case head.Reply:
		answer := head.Message.GetAnswer()
		b.reply(engine.Reply{Request: answer.GetCall(), Parts: answer.GetParts(), Fault: answer.GetFault()})
		return nil
	case head.Epoch > b.Where(b.Name).Epoch: // so a site has been lost, with the agent or with the record of its move
		b.directory.hear(&Residence{Agent: b.String(), Home: b.config.Name, Epoch: head.Epoch})
		b.closed = true
		return errNotYet
	case !b.here:
		b.number(head)
		head.SentFrom = cmp.Or(head.SentFrom, b.config.Name)
		b.address(b.Name, head)
		return nil
	case !b.inTurn(head, waited):
		return errNotYet
	}
	return b.take(head, func(s *state) { b.meterArrival(s, head) })
}

func (b *batch) send(to Name, head *Head) {
	head.Sender, head.SentFrom, head.SentAt = b.String(), b.config.Name, b.home.Now().UnixNano()
	b.address(to, head)
}

// address sends a message to where this home takes an agent to be. If it has moved on, that home knows where to.
func (b *batch) address(to Name, head *Head) {
	at := b.Where(to)
	if head.Reply {
		at = to.firstResidence()
	}
	head.Epoch = at.Epoch
	b.messages = append(b.messages, wsn.Message{Topic: to.topic(at.Home), Payload: payloadOf(head)})
	kind := "work"
	if head.Doubt || head.Message.Forget {
		kind = "cleanup"
	} else if to.Agent == "" || ParseName(head.Sender).Agent == "" {
		kind = "coordination"
	}
	if at.Home != b.config.Name {
		b.afterwards = append(b.afterwards, b.config.Metrics.messages.WithLabelValues(b.Process, kind).Inc)
	}
}

// reply answers a caller, who waits at the door.
func (b *batch) reply(r engine.Reply) {
	if b.isDoor() {
		b.afterwards = append(b.afterwards, func() { b.answer(r) })
	} else {
		b.send(b.Name, &Head{Message: &engine.Message{Answer: &engine.Answer{Call: r.Request, Parts: r.Parts, Fault: r.Fault}}, Reply: true})
	}
}
