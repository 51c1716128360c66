package soap

import (
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// Wrap returns the envelope of any service's message. Each part is an element that stands alone.
func Wrap(v Version, h Header, parts ...[]byte) []byte {
	doc := append(xml.AppendDeclaration([]byte("<s:Envelope"), "s", v.namespace()), '>')
	if blocks := h.blocks(); blocks != nil {
		doc = append(doc, "<s:Header>"...)
		for _, b := range blocks {
			doc = append(doc, b.XML...)
		}
		doc = append(doc, "</s:Header>"...)
	}
	doc = append(doc, "<s:Body>"...)
	for _, part := range parts {
		doc = append(doc, part...)
	}
	return append(doc, "</s:Body></s:Envelope>"...)
}

// WrapFault is Wrap for a fault of the receiver that has a name, and some parts as its detail.
func WrapFault(v Version, h Header, name wsn.Name, reason string, detail ...[]byte) []byte {
	declaration, code := "", name.Local
	if name.Space != "" {
		declaration, code = string(xml.AppendDeclaration(nil, "f", name.Space)), "f:"+code
	}
	code, reason = string(xml.AppendText(nil, code)), string(xml.AppendText(nil, reason))
	start, tag := "<faultcode"+declaration+">"+code+"</faultcode><faultstring>"+reason+"</faultstring>", "detail"
	if v == V12 {
		start, tag = "<s:Code><s:Value>s:Receiver</s:Value><s:Subcode><s:Value"+declaration+">"+code+"</s:Value></s:Subcode></s:Code>"+
			`<s:Reason><s:Text xml:lang="en">`+reason+"</s:Text></s:Reason>", "s:Detail"
	}
	parts := [][]byte{[]byte("<s:Fault>" + start)}
	if len(detail) > 0 {
		parts = append(append(append(parts, []byte("<"+tag+">")), detail...), []byte("</"+tag+">"))
	}
	return Wrap(v, h, append(parts, []byte("</s:Fault>"))...)
}
