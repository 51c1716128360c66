package soap

import (
	"encoding/hex"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
)

const (
	actionBase   = oasis + "/wsn/bw-2/"
	notifyAction = actionBase + "NotificationConsumer/Notify"
)

var portTypes = map[string]string{
	"Subscribe":          "NotificationProducer",
	"GetCurrentMessage":  "NotificationProducer",
	"Renew":              "SubscriptionManager",
	"Unsubscribe":        "SubscriptionManager",
	"PauseSubscription":  "SubscriptionManager",
	"ResumeSubscription": "SubscriptionManager",
	"CreatePullPoint":    "PullPoint",
	"GetMessages":        "PullPoint",
	"DestroyPullPoint":   "PullPoint",
}

// Action returns the WS-Addressing action of a body. A Raw has that of Notify.
func Action(body Body) string {
	switch body := body.(type) {
	case *Notify, *Raw:
		return notifyAction
	case *Fault:
		return faultAction(body.Kind)
	}
	operation, isResponse := strings.CutSuffix(body.Operation(), "Response")
	stem := actionBase + portTypes[operation] + "/" + operation
	if isResponse {
		return stem + "Response"
	}
	return stem + "Request"
}

func faultAction(kind wsn.FaultKind) string {
	switch spaceOfKind(kind) {
	case nsWSNT:
		return oasis + "/wsn/fault"
	case nsResource:
		return oasis + "/wsrf/fault"
	case nsWSA:
		return nsWSA + "/fault"
	}
	return nsWSA + "/soap/fault"
}

// UUID writes random bytes as a message id.
func UUID(b [16]byte) string {
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	id := append(make([]byte, 0, 45), "urn:uuid:"...)
	for _, group := range [...][]byte{b[:4], b[4:6], b[6:8], b[8:10]} {
		id = append(hex.AppendEncode(id, group), '-')
	}
	return string(hex.AppendEncode(id, b[10:]))
}

// Reply returns the envelope that answers e with body, in the same version of
// SOAP. It has WS-Addressing headers only if e had some.
func (e *Envelope) Reply(body Body) *Envelope {
	reply := &Envelope{Version: e.Version, Body: body}
	if !e.Header.Addressed {
		return reply
	}
	reply.Header = Header{Action: replyAction(e.Header.Action, body), RelatesTo: e.Header.MessageID}
	to := e.Header.ReplyTo
	if _, isFault := body.(*Fault); isFault && e.Header.FaultTo != nil {
		to = e.Header.FaultTo
	}
	if to != nil {
		reply.Header.Parameters = to.Parameters
	}
	return reply
}

// replyAction keeps the client's stem, since toolkits name the same operation
// after different port types and check the action of the reply.
func replyAction(request string, body Body) string {
	operation, isResponse := strings.CutSuffix(body.Operation(), "Response")
	stem := strings.TrimSuffix(request, "Request")
	if isResponse && strings.HasSuffix(stem, "/"+operation) {
		return stem + "Response"
	}
	return Action(body)
}
