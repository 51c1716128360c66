package soapapi

import (
	"cmp"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// sequenceID returns the sequence of WS-ReliableMessaging that a call is about, or "".
func (c *call) sequenceID() string {
	switch h := c.Header.Reliable; {
	case h == nil || h.Grouped:
	case h.Numbered != nil:
		return h.Numbered.ID
	case len(h.Asked) > 0:
		return h.Asked[0]
	}
	if request, ok := c.Body.(*soap.SequenceCall); ok {
		return request.ID
	}
	return ""
}

// reliably is for the endpoints that take a Notify, and adds reliable messaging to them. to is where that goes.
func reliably(serve func(*call) (soap.Body, error), to func(id string) home.Request) func(*call) (soap.Body, error) {
	return func(c *call) (body soap.Body, err error) {
		h := c.Header.Reliable
		request, isCall := c.Body.(*soap.SequenceCall)
		_, empty := c.Body.(*soap.Empty)
		if !isCall && !empty && (h == nil || h.Numbered == nil) {
			return serve(c)
		}
		sequences, err := c.config.Sequences(c.home)
		switch notify, isNotify := c.Body.(*soap.Notify); {
		case err != nil:
		case isCall:
			body, c.told, err = sequences.Call(c.ctx, request, cmp.Or(c.Header.To, c.config.Base(c.request)+c.request.URL.Path))
			return body, err
		case empty:
			c.told, err = sequences.Acknowledge(c.ctx, h)
		case isNotify:
			r := to(c.id())
			r.Messages = notify.Messages
			c.told, err = sequences.Receive(c.ctx, h, r)
			_, err = c.published(c.told.Repeats, err)
		default:
			err = wsn.Faultf("only a Notify can be part of a sequence or a group: send the %.80s outside of it", c.Operation)
		}
		if asks := empty && len(h.Asked) > 0; err != nil || len(c.told.Header.Acks) == 0 && !asks {
			return nil, err
		}
		return &soap.Empty{Grouped: h.Grouped}, nil
	}
}

// acknowledgements takes those of a consumer, who needs no account, since the address cannot be guessed.
func (c *call) acknowledgements() (soap.Body, error) {
	if c.Header.Reliable == nil {
		return nil, c.unsupported("this endpoint", "acknowledgements")
	}
	c.config.Acknowledged(c.home, c.id(), c.Header.Reliable.Acks)
	return nil, nil
}

// Reply is that of the envelope, with what reliable messaging has to say.
func (c *call) Reply(body soap.Body) *soap.Envelope {
	reply, asked := c.Envelope.Reply(body), c.Header.Reliable
	reply.Header.Reliable = &c.told.Header
	switch body := body.(type) {
	case *soap.Empty:
		to := cmp.Or(c.told.AcksTo, new(wsn.Endpoint))
		reply.Header.To, reply.Header.Parameters, reply.Header.RelatesTo = to.Address, to.Parameters, ""
	case *soap.Fault:
		if asked != nil && asked.Grouped && asked.Numbered != nil && asked.Numbered.ID != "" && !body.OutcomeUnknown {
			n := asked.Numbered
			ack := soap.Ack{ID: n.ID, Single: n.Single, Ranges: soap.Ranges{{From: n.Number, To: n.Number}}, Fault: soap.GroupFault(body.Fault)}
			reply.Header.Reliable = &soap.Reliable{Grouped: true, Acks: []soap.Ack{ack}}
		}
	}
	return reply
}
