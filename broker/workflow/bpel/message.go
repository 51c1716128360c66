package bpel

import (
	"cmp"
	"slices"
)

// operation returns the one that an activity names, of one role of its partner link. It leaves the attributes.
func (p *parser) operation(e *element, t *PortType, role string) *Operation {
	if t == nil {
		e.failf("the partner link %s has no %s", e.attrs["partnerLink"], role)
	}
	o := t.operation(e.attrs["operation"])
	switch named := e.nameIn("portType"); {
	case named.Local != "" && named != t.Name:
		e.failf("the portType is %s, but the partner link's is %s", named.Local, t.Name.Local)
	case o == nil:
		e.failf("the port type %s has no operation %.80q", t.Name.Local, e.attrs["operation"])
	case t.unusable != "":
		e.failf("the binding of %s has %s, which is not supported: only document/literal is", t.Name.Local, t.unusable)
	}
	for _, m := range []*MessageType{o.Input, o.Output} {
		for i := 0; m != nil && i < len(m.Parts); i++ {
			if part := m.Parts[i]; part.Element.Local == "" {
				e.failf("the part %s of the message %s has a type, which is not supported: document/literal needs an element there, in %s", part.Name, m.Name.Local, t.File)
			}
		}
	}
	return o
}

func (p *parser) message(e *element, mine bool) *Message {
	m := &Message{Partner: lookup[*PartnerLink](p, e, "partner link", e.attrs["partnerLink"])}
	if mine {
		m.Operation, m.ExchangeName = p.operation(e, m.Partner.MyRole, "myRole"), e.attr("messageExchange")
		m.Exchange = p.exchange(e, m.ExchangeName)
	} else {
		m.Operation = p.operation(e, m.Partner.PartnerRole, "partnerRole")
	}
	for _, attr := range []string{"partnerLink", "portType", "operation"} {
		e.attr(attr)
	}
	return m
}

// exchange returns the scope that declares one. The process, an event and a parallel branch each have a default.
func (p *parser) exchange(e *element, name string) *Activity {
	if name != "" {
		return lookup[*Activity](p, e, "message exchange", name)
	}
	a := p.current
	for a.Parent != nil && a.Parent.Kind != OnEvent && (a.Parent.Kind != ForEach || !a.Parent.Counter.Parallel) {
		a = a.Parent
	}
	return a
}

// payload takes a variable, which may be nil, or else the element's fromParts or toParts.
func (p *parser) payload(e *element, t *MessageType, v *Variable, direction string) *Payload {
	payload, parts := &Payload{Type: t, Slots: make([]*Slot, len(t.Parts))}, list(e, direction+"Parts", direction+"Part")
	for _, part := range parts {
		other := p.variable(part, part.need(map[string]string{"from": "toVariable", "to": "fromVariable"}[direction]))
		payload.Slots[t.part(part, part.need("part"))] = other.slot(part, "")
		part.finish()
	}
	switch {
	case v != nil && parts != nil:
		e.failf("<%s> has both a variable and <%sParts>", e.Local, direction)
	case v == nil && direction == "to" && slices.Contains(payload.Slots, nil):
		e.failf("<%s> needs a variable, or a <toPart> for each part of %s", e.Local, t.Name.Local)
	case v == nil:
	case v.Message == t, v.Message == nil && len(t.Parts) == 1 && v.Slots[0].Declared && v.Slots[0].Element == t.Parts[0].Element:
		payload.Slots = v.Slots
	default:
		e.failf("the variable %s is not of the message type %s, nor the element of its one part", v.Name, t.Name.Local)
	}
	return payload
}

// correlations takes those of an activity, for its request and its response. Only an invoke has both.
func (p *parser) correlations(e *element, request, response *Payload) {
	for _, c := range list(e, "correlations", "correlation") {
		set, initiate := lookup[*correlationSet](p, c, "correlation set", c.need("set")), cmp.Or(c.attr("initiate"), "no")
		if !slices.Contains([]string{"yes", "no", "join"}, initiate) {
			c.failf("initiate is %.40q, and none of yes, no and join", initiate)
		}
		payloads := []*Payload{request}
		if response != nil {
			payloads = map[string][]*Payload{"request": {request}, "response": {response}, "request-response": {request, response}}[c.attr("pattern")]
		}
		if payloads == nil {
			c.failf("the pattern must be request, response or request-response")
		}
		for _, payload := range payloads {
			correlation := Correlation{Set: set.slot, Initiate: initiate}
			for _, property := range set.properties {
				correlation.Properties = append(correlation.Properties, p.defs.alias(c, property, &Variable{Name: payload.Type.Name.Local, Message: payload.Type}))
			}
			payload.Correlations, initiate = append(payload.Correlations, correlation), "no"
		}
		c.finish()
	}
}

func (p *parser) receive(a *Activity, e *element) {
	p.inbound(a, e, e.flag("createInstance", false), p.variableIn(e, "variable"))
}

func (p *parser) inbound(a *Activity, e *element, starts bool, v *Variable) {
	m := p.message(e, true)
	m.Starts, m.Taken = starts, p.payload(e, m.Operation.Input, v, "from")
	if p.correlations(e, m.Taken, nil); !starts && m.Taken.Correlations == nil {
		e.failf("<%s> creates no instance, so it needs a correlation by which a message finds one", e.Local)
	}
	a.Message, p.Inbound = m, append(p.Inbound, a)
}

func (p *parser) reply(a *Activity, e *element) {
	m := p.message(e, true)
	sent := m.Operation.Output
	if m.Fault = e.qname("faultName"); sent == nil {
		e.failf("the operation %s is one-way, and takes no reply", m.Operation.Name)
	} else if m.Fault.Local != "" {
		i := slices.IndexFunc(m.Operation.Faults, func(f Fault) bool { return f.Name == m.Fault })
		if i < 0 {
			e.failf("the operation %s declares no fault %.200s", m.Operation.Name, m.Fault)
		}
		sent = m.Operation.Faults[i].Message
	}
	a.Message, m.Sent = m, p.payload(e, sent, p.variableIn(e, "variable"), "to")
	p.correlations(e, m.Sent, nil)
}

// invoke makes a scope around one that has handlers.
func (p *parser) invoke(a *Activity, e *element) {
	if len(e.named("catch"))+len(e.named("catchAll"))+len(e.named("compensationHandler")) > 0 {
		a.Kind, a.Handlers = Scope, new(Handlers)
		p.handlers(a, e, e)
		a.Children = []*Activity{p.begin(Invoke, e, func(inner *Activity) { inner.Name = a.Name; p.call(inner, e) })}
		return
	}
	p.call(a, e)
}

func (p *parser) call(a *Activity, e *element) {
	m := p.message(e, false)
	a.Message, m.Sent = m, p.payload(e, m.Operation.Input, p.variableIn(e, "inputVariable"), "to")
	if m.Operation.Output != nil {
		m.Taken = p.payload(e, m.Operation.Output, p.variableIn(e, "outputVariable"), "from")
	}
	p.correlations(e, m.Sent, m.Taken)
	m.Partner.Invoked = true
}
