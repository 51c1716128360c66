package agent

import (
	"bytes"
	"encoding/base64"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn"
)

const stepStart, stepMiddle, stepEnd = `<belfry:Step xmlns:belfry="urn:belfry:1" head="`, `">`, `</belfry:Step>`

// contents returns where a message has XML.
func contents(m *engine.Message) (places []*[]byte) {
	for _, v := range m.GetValues() {
		places = append(places, &v.Xml)
	}
	for i := range m.GetRequest().GetParts() {
		places = append(places, &m.Request.Parts[i])
	}
	for i := range m.GetAnswer().GetParts() {
		places = append(places, &m.Answer.Parts[i])
	}
	return places
}

// payloadOf returns a message as it is published.
func payloadOf(whole *Head) wsn.Element {
	head, content := proto.CloneOf(whole), []byte(nil)
	for _, place := range contents(head.Message) {
		head.Sizes, content, *place = append(head.Sizes, int64(len(*place))), append(content, *place...), nil
	}
	doc := base64.StdEncoding.AppendEncode([]byte(stepStart), store.Encode(head))
	return wsn.Element{XML: append(append(append(doc, stepMiddle...), content...), stepEnd...)}
}

var errNoStep = errors.New("it is no message for an agent")

// headIn is the inverse of payloadOf.
func headIn(payload wsn.Element) (*Head, error) {
	encoded, content, _ := bytes.Cut(bytes.TrimPrefix(payload.XML, []byte(stepStart)), []byte(stepMiddle))
	decoded, err := base64.StdEncoding.AppendDecode(nil, encoded)
	head := new(Head)
	if err != nil || proto.Unmarshal(decoded, head) != nil || head.Message.GetPlace() == nil && head.Message.GetRequest() == nil && !head.Reply || len(head.Sizes) != len(contents(head.Message)) {
		return nil, errNoStep
	}
	for i, place := range contents(head.Message) {
		size := head.Sizes[i]
		if size <= 0 || size > int64(len(content)) {
			return nil, errNoStep
		}
		*place, content = content[:size:size], content[size:]
	}
	head.Sizes = nil
	return head, nil
}
