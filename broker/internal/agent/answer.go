package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

func failed(name string, m *bpel.Message, format string, args ...any) *engine.Answer {
	return &engine.Answer{Fault: &data.Fault{Space: data.Space, Local: name, Reason: fmt.Sprintf("the partner %s ", m.Partner.Name) + fmt.Sprintf(format, args...)}}
}

func answerIn(reply *service.Reply, m *bpel.Message) *engine.Answer {
	t, err := soap.ReadTransit(reply.Body, reply.Header.Get("Content-Type"), xml.Limits{})
	switch {
	case err == nil && t.Fault != nil:
		return faultIn(t, m)
	case reply.Status/100 != 2:
		return failed("partnerFailed", m, "has answered HTTP %d", reply.Status)
	case m.Operation.Output == nil:
		return new(engine.Answer)
	case err != nil:
		return failed("partnerFailed", m, "has answered with no SOAP message: %.200v", err)
	}
	parts, names := partsOf(childOf(envelopeOf(t), "Body"))
	if wanted := elementsOf(m.Operation.Output); !slices.Equal(names, wanted) {
		return failed("partnerFailed", m, "has answered with the elements %.300v, and not %.300v", names, wanted)
	}
	return &engine.Answer{Parts: parts}
}

// faultIn names a fault as the operation declares its detail, or else by the element of that.
func faultIn(t *soap.Transit, m *bpel.Message) *engine.Answer {
	answer := failed("partnerFault", m, "has said: %.400s", t.Fault.Reason)
	parts, names := partsOf(childOf(childOf(childOf(envelopeOf(t), "Body"), "Fault"), "detail"))
	f := answer.Fault
	for _, declared := range m.Operation.Faults {
		if i := slices.IndexFunc(names, func(n wsn.Name) bool { return slices.Equal(elementsOf(declared.Message), []wsn.Name{n}) }); i >= 0 {
			f.Space, f.Local, f.MessageType, f.Parts = declared.Name.Space, declared.Name.Local, declared.Message.Name.String(), parts[i:i+1]
			return answer
		}
	}
	if parts != nil {
		f.Space, f.Local, f.Parts = names[0].Space, names[0].Local, parts[:1]
	}
	return answer
}

func envelopeOf(t *soap.Transit) xpath.Node {
	tree, err := xpath.Parse(t.Envelope())
	store.Must(err) // it has been read once
	return tree.Element()
}

var nothing, _ = xpath.Parse([]byte("<nothing/>"))

// childOf returns the first that has a local name in either version of SOAP, or else an empty element.
func childOf(parent xpath.Node, local string) xpath.Node {
	for child := range parent.Elements {
		if strings.EqualFold(child.Name().Local, local) {
			return child
		}
	}
	return nothing.Element()
}

func partsOf(parent xpath.Node) (parts [][]byte, names []wsn.Name) {
	for child := range parent.Elements {
		parts, names = append(parts, child.AppendXML(nil)), append(names, child.Name())
	}
	return parts, names
}

func elementsOf(t *bpel.MessageType) (names []wsn.Name) {
	for _, part := range t.Parts {
		names = append(names, part.Element)
	}
	return names
}
