package service

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// returns are the places that a request names for its reply and its fault.
func returns(h soap.Header) (addresses []string) {
	for _, e := range []*wsn.Endpoint{h.ReplyTo, h.FaultTo} {
		if elsewhere(e) && e.Address != soap.None {
			addresses = append(addresses, e.Address)
		}
	}
	return addresses
}

func sameReturns(a, b soap.Header) bool {
	return elsewhere(a.ReplyTo) == elsewhere(b.ReplyTo) && slices.Equal(returns(a), returns(b))
}

// PullPointIn returns the id of a PullPoint of an overlay that a request's reply or fault is for, or "". Its home must take the call.
func PullPointIn(h soap.Header, overlay string) string {
	for _, address := range returns(h) {
		if id, ok := home.PullPointAt(address, overlay); ok {
			return id
		}
	}
	return ""
}

func (s *Services) pullPointAt(address string) (string, bool) {
	return home.PullPointAt(address, s.config.Node.Roster().Overlay)
}

// checkReturns says why the broker could never deliver the reply or the fault.
func (j *journey) checkReturns(ctx context.Context) error {
	for _, address := range returns(j.message.Header) {
		id, ours := j.pullPointAt(address)
		if !ours && (id == "" || strings.Contains(id, ".")) { // as is any id of another overlay
			if err := j.config.Client.Allows(ctx, address); err != nil {
				return wsn.InvalidAddressingHeader.Faultf("the address of the ReplyTo or the FaultTo cannot be used: %.400v", err)
			} else if err := j.home.RoomForCourier(access.ServiceTopic(j.contract.name, access.Replies), address); err != nil {
				return err
			}
		} else if _, err := j.home.PullPoint(ctx, id); err != nil {
			if !j.home.StillLeads() {
				return cluster.ErrNotLeader
			}
			return wsn.InvalidAddressingHeader.Faultf("the PullPoint %.100q has ended, never was, or is of another home than that of the ReplyTo", id)
		}
	}
	return nil
}

// anonymous has the service answer in its HTTP response, since it is the broker that delivers.
func (j *journey) anonymous() error {
	h := j.message.Header
	set, here := soap.Header{Of2004: h.Of2004}, &wsn.Endpoint{Address: soap.Anonymous}
	if elsewhere(h.ReplyTo) && h.ReplyTo.Address != soap.None {
		set.ReplyTo = here
	}
	if elsewhere(h.FaultTo) {
		set.FaultTo = here
	}
	return j.goOnWith(j.message.Edit(nil, set))
}

// addressed returns the answer to a request with some headers as it is to be stored for the caller, or nil if that wants none.
func (j *journey) addressed(request soap.Header, answer *soap.Transit) *home.Deposit {
	to, action := request.ReplyTo, cmp.Or(answer.Operation.Space, "urn:belfry:1")+"/"+answer.Operation.Local
	if asked := j.message.Action(j.header.Get("Soapaction")); asked != "" {
		action = strings.TrimSuffix(asked, "Request") + "Response"
	}
	if answer.Fault != nil {
		to, action = cmp.Or(request.FaultTo, to), soap.FaultAction("")
	}
	if !elsewhere(to) || to.Address == soap.None {
		return nil
	}
	set := soap.Header{
		Of2004: request.Of2004, To: to.Address, Parameters: to.Parameters, RelatesTo: request.MessageID,
		Action: cmp.Or(answer.Header.Action, action), MessageID: cmp.Or(answer.Header.MessageID, j.newID()),
	}
	doc, contentType := answer.Edit(nil, set)
	d := &home.Deposit{Message: wsn.Message{Topic: access.ServiceTopic(j.contract.name, access.Replies)}, Address: to.Address}
	if id, ours := j.pullPointAt(to.Address); ours {
		d.PullPoint, d.Payload = id, payloadOf(doc, contentType)
		return d
	}
	header := http.Header{"Content-Type": {contentType}}
	if answer.Version == soap.V11 {
		header["SOAPAction"] = []string{strconv.Quote(set.Action)}
	}
	d.Payload = services.Parcel{Header: header, Body: doc}.Payload()
	return d
}

// answerIn returns what the caller of a waiting call is to be told of a result, or nil if that is nothing.
func (j *journey) answerIn(r *Result) *soap.Transit {
	if r.Packet != nil {
		reply := replyOf(r)
		j.archiveReply(reply)
		if t, err := soap.ReadTransit(reply.Body, reply.Header.Get("Content-Type"), xml.NoLimits); err == nil {
			return t
		} else if reply.Status/100 == 2 && (len(bytes.TrimSpace(reply.Body)) == 0 || j.manner().oneWay) {
			return nil
		}
		r.Outcome, r.Cause = Outcome_OUTCOME_BROKEN, "it has answered "+statusText(reply.Status)+", without a SOAP message"
	}
	f := r.fault("the service " + j.contract.name)
	f.Time = j.home.Now()
	t, _ := soap.ReadTransit(j.message.FaultAbout(f).Bytes(), j.message.Version.ContentType(), xml.NoLimits) // it has just been written
	return t
}
