package soap

import (
	"cmp"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

const inEnglish = ` xml:lang="en"`

func (w *writer) fault(f *wsn.Fault) {
	w.markup("<s:Fault>")
	if w.version == V12 {
		w.fault12(f)
	} else {
		w.fault11(f)
	}
	w.markup("</s:Fault>")
}

func (w *writer) fault11(f *wsn.Fault) {
	binding, text := code(f)
	switch {
	case text != "":
	case f.Code == wsn.Sender:
		text = "s:Client"
	case aboutEnvelope(f):
		text = "s:" + string(f.Code)
	default:
		text = "s:Server"
	}
	w.leaf("faultcode", binding, text)
	w.leaf("faultstring", "", f.Reason)
	w.detail("detail", f)
}

func (w *writer) fault12(f *wsn.Fault) {
	w.markup("<s:Code>")
	w.leaf("s:Value", "", "s:"+string(cmp.Or(f.Code, wsn.Receiver)))
	if binding, text := code(f); text != "" {
		w.markup("<s:Subcode>")
		w.leaf("s:Value", binding, text)
		w.markup("</s:Subcode>")
	}
	w.markup("</s:Code><s:Reason>")
	w.leaf("s:Text", inEnglish, f.Reason)
	w.markup("</s:Reason>")
	w.detail("s:Detail", f)
}

func aboutEnvelope(f *wsn.Fault) bool {
	return f.Code == wsn.MustUnderstand || f.Code == wsn.VersionMismatch
}

// detail appends nothing for a fault about the envelope or a header: SOAP keeps
// the detail for faults about the body.
func (w *writer) detail(name string, f *wsn.Fault) {
	element, binding := "wsrf-bf:BaseFault", ""
	switch prefix := PrefixOfFault(f.Kind); {
	case aboutEnvelope(f) || prefix == "wsa" || w.sequence != "" && w.version == V11:
		return
	case f.Kind == PullOutOfRange:
		w.pullLimits(name)
		return
	case w.sequence != "":
		w.markup("<", name, ">")
		w.leaf("wsrm:Identifier", bindRM, w.sequence)
		w.markup("</", name, ">")
		return
	case prefix != "":
		element, binding = prefix+":"+string(f.Kind), w.binding(prefix)
	}
	w.markup("<", name, "><", element, binding, ` xmlns:wsrf-bf="`+nsBaseFault+`">`)
	w.detailContent(f)
	w.markup("</", element, "></", name, ">")
}

func (w *writer) detailContent(f *wsn.Fault) {
	timestamp, outcome := timeOr(f.Time, time.Now()), notStored
	if f.OutcomeUnknown {
		outcome = maybeStored
	}
	w.leaf("wsrf-bf:Timestamp", "", xsd.FormatDateTime(timestamp))
	w.leaf("wsrf-bf:ErrorCode", ` dialect="`+nsBelfry+`"`, outcome)
	w.optional("wsrf-bf:Description", inEnglish, f.Reason)

	switch f.Kind {
	case wsn.UnacceptableInitialTerminationTime, wsn.UnacceptableTerminationTime:
		w.leaf("wsnt:MinimumTime", "", xsd.FormatDateTime(timeOr(f.MinimumTime, timestamp)))
	case wsn.InvalidFilter:
		w.names("wsnt:UnknownFilter", f.Names)
		if len(f.Names) == 0 { // the schema wants at least one
			w.leaf("wsnt:UnknownFilter", "", "wsnt:Filter")
		}
	case wsn.UnrecognizedPolicyRequest:
		w.names("wsnt:UnrecognizedPolicy", f.Names)
	case wsn.UnsupportedPolicyRequest:
		w.names("wsnt:UnsupportedPolicy", f.Names)
	}
}

func timeOr(t, fallback time.Time) time.Time {
	if t.IsZero() {
		return fallback
	}
	return t
}

func (w *writer) names(element string, names []wsn.Name) {
	for _, name := range names {
		binding, text := qname(name)
		w.leaf(element, binding, text)
	}
}

// notUnderstood appends the headers in which SOAP 1.2 lists those that it refuses.
func (w *writer) notUnderstood(f *wsn.Fault) {
	if w.version != V12 || f.Code != wsn.MustUnderstand {
		return
	}
	for _, name := range f.Names {
		binding, text := qname(name)
		w.markup("<s:NotUnderstood", binding)
		w.attr("qname", text)
		w.markup("/>")
	}
}

// qname returns a name as a QName, with the declaration that it needs.
func qname(name wsn.Name) (binding, text string) {
	switch name.Space {
	case "":
		return "", name.Local
	case xml.Namespace:
		return "", "xml:" + name.Local
	}
	return string(xml.AppendDeclaration(nil, "n", name.Space)), "n:" + name.Local
}
