package soap

import (
	"encoding/hex"
	"strings"
)

// UUID writes random bytes as a message id.
func UUID(b [16]byte) string {
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	id := append(make([]byte, 0, 45), "urn:uuid:"...)
	for _, group := range [...][]byte{b[:4], b[4:6], b[6:8], b[8:10]} {
		id = append(hex.AppendEncode(id, group), '-')
	}
	return string(hex.AppendEncode(id, b[10:]))
}

// ParseUUID is the inverse of UUID, and reports whether id is one that it writes.
func ParseUUID(id string) (b [16]byte, ok bool) {
	if id == "" {
		return b, false
	}
	decoded, _ := hex.DecodeString(strings.ReplaceAll(strings.TrimPrefix(id, "urn:uuid:"), "-", ""))
	copy(b[:], decoded)
	return b, UUID(b) == id
}

// Reply returns the envelope that answers e with body, in the same version of
// SOAP. It has WS-Addressing headers only if e had some, and a To header only if
// it is not meant for the HTTP response.
func (e *Envelope) Reply(body Body) *Envelope {
	reply := &Envelope{Version: e.Version, Body: body}
	if !e.Header.Addressed {
		return reply
	}
	reply.Header = Header{Action: replyAction(e.Header.Action, body), RelatesTo: e.Header.MessageID, Of2004: e.Header.Of2004}
	to := e.Header.ReplyTo
	if _, isFault := body.(*Fault); isFault && e.Header.FaultTo != nil {
		to = e.Header.FaultTo
	}
	if to != nil {
		reply.Header.Parameters = to.Parameters
		if to.Address != Anonymous {
			reply.Header.To = to.Address
		}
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
