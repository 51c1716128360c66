package agent

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/wsn"
)

func FuzzAStepKeepsItsMessage(f *testing.F) {
	f.Add(payloadOf(&engine.Message{Request: &engine.Request{Parts: [][]byte{[]byte(`<a b="">x</a>`), []byte("<c/>")}}}).XML)
	f.Add(payloadOf(&engine.Message{Place: &engine.Place{Serial: 1}, Values: []*engine.Value{{Slot: 2, Xml: []byte("<d/>")}}}).XML)
	f.Fuzz(func(t *testing.T, payload []byte) {
		m, err := messageIn(wsn.Element{XML: payload})
		if err != nil {
			return
		}
		if again, err := messageIn(payloadOf(m)); err != nil || !proto.Equal(m, again) {
			t.Errorf("%v has become %v, %v", m, again, err)
		}
	})
}
