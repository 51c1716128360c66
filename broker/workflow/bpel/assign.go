package bpel

import (
	"strings"
)

func (p *parser) assign(a *Activity, e *element) {
	if e.flag("validate", false) {
		e.failf(`validate="yes" is not supported`)
	}
	for _, c := range e.all("copy") {
		a.Copies = append(a.Copies, &Copy{
			From: p.from(c.needOne("from")), To: p.to(c.needOne("to")), Line: c.line,
			KeepName: c.flag("keepSrcElementName", false), IgnoreMissing: c.flag("ignoreMissingFromData", false),
		})
		c.finish()
	}
	if e.finish(); a.Copies == nil {
		e.failf("<assign> needs a <copy>")
	}
}

func (v *Variable) whole() Spec {
	if v.Message != nil {
		return Spec{Message: v}
	}
	return Spec{Slot: v.Slots[0]}
}

// inVariable reads the forms of a spec that name one.
func (p *parser) inVariable(e *element) (s Spec) {
	defer e.finish()
	name := e.attr("variable")
	if property := e.qname("property"); property.Local != "" {
		return p.property(e, name, property)
	}
	v, part, query := p.variable(e, name), e.attr("part"), e.one("query")
	if part == "" && query == nil {
		return v.whole()
	}
	return Spec{Slot: v.slot(e, part), Query: expression(query, p)}
}

func (p *parser) from(e *element) Spec {
	switch literal := e.one("literal"); {
	case literal != nil:
		e.finish()
		return literalIn(literal)
	case e.attrs["variable"] != "":
		return p.inVariable(e)
	case e.attrs["partnerLink"] == "":
		return Spec{Expression: expression(e, p)}
	}
	link, role := lookup[*PartnerLink](p, e, "partner link", e.attr("partnerLink")), e.need("endpointReference")
	if e.finish(); map[string]*PortType{"myRole": link.MyRole, "partnerRole": link.PartnerRole}[role] == nil {
		e.failf("the partner link %s has no %.40s", link.Name, role)
	}
	return Spec{Partner: link, MyRole: role == "myRole"}
}

func literalIn(e *element) Spec {
	if len(e.children) > 1 || len(e.children) == 1 && strings.TrimSpace(e.text) != "" {
		e.failf("a <literal> holds either one element or text")
	} else if len(e.children) == 1 {
		return Spec{Element: e.children[0].source.Standalone()}
	}
	return Spec{Text: e.text}
}

func (p *parser) to(e *element) Spec {
	if e.attrs["variable"] != "" {
		return p.inVariable(e)
	} else if name := e.attr("partnerLink"); name != "" {
		link := lookup[*PartnerLink](p, e, "partner link", name)
		if e.finish(); link.PartnerRole == nil {
			e.failf("the partner link %s has no partnerRole", name)
		}
		link.Assigned = true
		return Spec{Partner: link}
	}
	target := expression(e, p)
	if !strings.HasPrefix(target.Text, "$") {
		e.failf("the expression of a <to> must begin with a variable")
	} else if slot := target.reads[0]; target.Text == "$"+slot.Name {
		return Spec{Slot: slot}
	}
	return Spec{Slot: target.reads[0], Expression: target}
}
