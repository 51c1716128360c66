package bpel

import (
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
)

// correlationSet is a declaration. Its slot has the values of the properties, once it is initiated.
type correlationSet struct {
	slot       *Slot
	properties []wsn.Name
}

// scope reads one, or the process. More may be nil, or declares what its parent adds.
func (p *parser) scope(a *Activity, e *element, more func()) {
	outer := p.exitOnFault
	defer func() { p.exitOnFault = outer }()
	p.exitOnFault = e.flag("exitOnStandardFault", outer)
	isolated := a.Parent != nil && e.flag("isolated", false)
	if isolated && p.enclosing(func(s *Activity) bool { return s.Kind == Scope && s.Handlers.Isolated }) != nil {
		e.failf("an isolated scope cannot be within another")
	}
	a.Handlers = &Handlers{Isolated: isolated}
	p.declarations(a, e)
	if more != nil {
		more()
	}
	if events := e.one("eventHandlers"); events != nil {
		p.events(a, events)
	}
	faults := e.one("faultHandlers")
	p.handlers(a, e, faults)
	if faults != nil {
		faults.finish()
	}
	a.Children = p.body(e)
}

func (p *parser) declarations(a *Activity, e *element) {
	for _, declared := range list(e, "partnerLinks", "partnerLink") {
		p.partnerLink(declared)
	}
	for _, declared := range list(e, "messageExchanges", "messageExchange") {
		p.declare(declared, "message exchange", declared.need("name"), a)
		declared.finish()
	}
	for _, declared := range list(e, "variables", "variable") {
		from := declared.one("from")
		var first Spec
		if from != nil {
			first = p.from(from)
		}
		v := p.newVariable(declared, declared.need("name"), declared.qname("messageType"), declared.qname("element"), declared.qname("type"))
		if declared.finish(); from != nil {
			a.Copies = append(a.Copies, &Copy{From: first, To: v.whole(), Line: from.line})
		}
	}
	for _, declared := range list(e, "correlationSets", "correlationSet") {
		name := declared.need("name")
		set := &correlationSet{slot: p.newSlot("correlation set "+name, wsn.Name{}, String)}
		set.slot.Correlates = true
		for property := range strings.FieldsSeq(declared.need("properties")) {
			set.properties = append(set.properties, declared.resolve(property))
			p.defs.find(declared, "property", declared.resolve(property))
		}
		p.declare(declared, "correlation set", name, set)
		declared.finish()
	}
}

func (p *parser) partnerLink(e *element) {
	link := &PartnerLink{Name: e.need("name"), Line: e.line}
	roles := p.defs.find(e, "partnerLinkType", e.resolve(e.need("partnerLinkType"))).named("role")
	portType := func(name string) *PortType {
		if name == "" {
			return nil
		}
		i := slices.IndexFunc(roles, func(role *element) bool { return role.attrs["name"] == name })
		if i < 0 {
			e.failf("the partner link's type has no role %.80q", name)
		}
		return p.defs.portType(roles[i], roles[i].nameIn("portType"))
	}
	if link.MyRole, link.PartnerRole = portType(e.attr("myRole")), portType(e.attr("partnerRole")); link.MyRole == nil && link.PartnerRole == nil {
		e.failf("the partner link %s needs a myRole or a partnerRole", link.Name)
	}
	e.flag("initializePartnerRole", false) // the deployment does so, if it has an address
	link.Slot = p.newSlot("partner link "+link.Name, wsn.Name{}, String)
	p.declare(e, "partner link", link.Name, link)
	if link.PartnerRole != nil {
		if slices.ContainsFunc(p.Partners, func(other *PartnerLink) bool { return other.Name == link.Name && other.PartnerRole != link.PartnerRole }) {
			e.failf("a second partner link %s with another port type is not supported, since the settings go by names: rename it", link.Name)
		}
		p.Partners = append(p.Partners, link)
	}
	e.finish()
}

// handlers takes those for compensation and termination from e, and those for faults from an element that may be nil.
func (p *parser) handlers(a *Activity, e, faults *element) {
	h := a.Handlers
	if h.ExitOnStandardFault = p.exitOnFault; faults != nil {
		for _, catch := range faults.all("catch") {
			h.Catches = append(h.Catches, p.begin(Catch, catch, func(c *Activity) { p.catch(c, catch, h.Catches) }))
		}
	}
	handler := func(kind Kind, e *element, usual *Activity) *Activity {
		if e == nil {
			return usual
		}
		h.Declared = true
		return p.begin(kind, e, func(handler *Activity) { handler.Children = p.body(e) })
	}
	var all *element
	if faults != nil {
		all = faults.one("catchAll")
	}
	h.Declared = h.Catches != nil || h.Events != nil
	h.Catches = append(h.Catches, handler(Catch, all, p.defaults.Catches[0]))
	h.Compensation = handler(Compensation, e.one("compensationHandler"), p.defaults.Compensation)
	h.Termination = handler(Termination, e.one("terminationHandler"), p.defaults.Termination)
	for scope := a; scope != nil && h.Compensation != p.defaults.Compensation; scope = scope.EnclosingScope() {
		scope.Handlers.Compensable = true
	}
}

func (p *parser) catch(a *Activity, e *element, before []*Activity) {
	if a.Fault = e.qname("faultName"); e.attrs["faultVariable"] != "" {
		a.Variable = p.newVariable(e, e.attr("faultVariable"), e.qname("faultMessageType"), e.qname("faultElement"), wsn.Name{})
	} else if a.Fault.Local == "" {
		e.failf("<catch> needs a faultName or a faultVariable")
	}
	if slices.ContainsFunc(before, func(other *Activity) bool {
		return other.Fault == a.Fault && other.Variable.typeName() == a.Variable.typeName()
	}) {
		e.failf("an earlier <catch> takes the same faults")
	}
	a.Children = p.body(e)
}

func (v *Variable) typeName() string {
	switch {
	case v == nil:
		return ""
	case v.Message != nil:
		return "message " + v.Message.Name.String()
	}
	return "element " + v.Slots[0].Element.String()
}

func (p *parser) events(a *Activity, e *element) {
	for _, event := range e.all("onEvent") {
		a.Handlers.Events = append(a.Handlers.Events, p.begin(OnEvent, event, func(handler *Activity) {
			p.scopeIn(handler, event, func() { p.onEvent(handler, event) })
		}))
	}
	for _, event := range e.all("onAlarm") {
		a.Handlers.Events = append(a.Handlers.Events, p.begin(OnAlarm, event, func(handler *Activity) {
			handler.Alarm = p.alarm(event, true)
			p.scopeIn(handler, event, nil)
		}))
	}
	e.finish()
}

// onEvent is read within its scope, which has its variables.
func (p *parser) onEvent(a *Activity, e *element) {
	var v *Variable
	if name := e.attr("variable"); name != "" {
		v = p.newVariable(e, name, e.qname("messageType"), e.qname("element"), wsn.Name{})
	}
	input := p.operation(e, lookup[*PartnerLink](p, e, "partner link", e.attrs["partnerLink"]).MyRole, "myRole").Input
	for _, parts := range e.named("fromParts") {
		for _, from := range parts.named("fromPart") {
			p.newVariable(from, from.attrs["toVariable"], wsn.Name{}, input.Parts[input.part(from, from.attrs["part"])].Element, wsn.Name{})
		}
	}
	p.inbound(a, e, false, v)
}
