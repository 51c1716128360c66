package agent

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/wsn"
)

func FuzzAStepKeepsItsMessage(f *testing.F) {
	f.Add(payloadOf(&Head{Message: &engine.Message{Request: &engine.Request{Parts: [][]byte{[]byte(`<a b="">x</a>`), []byte("<c/>")}}}}).XML)
	f.Add(payloadOf(&Head{Message: &engine.Message{Place: &engine.Place{Serial: 1}, Values: []*engine.Value{{Slot: 2, Xml: []byte("<d/>")}}}}).XML)
	f.Fuzz(func(t *testing.T, payload []byte) {
		m, err := headIn(wsn.Element{XML: payload})
		if err != nil {
			return
		}
		if again, err := headIn(payloadOf(m)); err != nil || !proto.Equal(m, again) {
			t.Errorf("%v has become %v, %v", m, again, err)
		}
	})
}

func TestAMailboxNamesItsAgentWhateverThatIsCalled(t *testing.T) {
	for _, process := range []string{"p", "from", "h1"} {
		for _, agent := range []string{"", "a", "from", "hx-1"} {
			for _, at := range []string{"x-1", "x-2"} {
				if n := (Name{process, agent, "x-1"}); nameOf(n.mailbox(at), at) != n || ParseName(n.String()+"/state/a/1") != n {
					t.Errorf("%v at %s has become %v", n, at, nameOf(n.mailbox(at), at))
				}
			}
		}
	}
}
