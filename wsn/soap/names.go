package soap

import (
	"strings"

	"github.com/belfry-mq/belfry/wsn"
)

const (
	oasis = "http://docs.oasis-open.org"

	nsSOAP11     = "http://schemas.xmlsoap.org/soap/envelope/"
	nsSOAP12     = "http://www.w3.org/2003/05/soap-envelope"
	nsWSA        = "http://www.w3.org/2005/08/addressing"
	nsWSA2004    = "http://schemas.xmlsoap.org/ws/2004/08/addressing"
	nsWSNT       = oasis + "/wsn/b-2"
	nsBaseFault  = oasis + "/wsrf/bf-2"
	nsResource   = oasis + "/wsrf/r-2"
	nsXSI        = "http://www.w3.org/2001/XMLSchema-instance"
	nsXSD        = "http://www.w3.org/2001/XMLSchema"
	nsBrokered   = oasis + "/wsn/br-2"
	nsLifetime   = oasis + "/wsrf/rl-2"
	nsProperties = oasis + "/wsrf/rp-2"
	nsSecurity   = oasis + "/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"
	nsBelfry     = "urn:belfry:1"
)

// Prefixes has the usual prefix of each of the standards' namespaces.
var Prefixes = map[string]string{
	"wsa": nsWSA, "wsnt": nsWSNT, "wsn-br": nsBrokered, "wstop": oasis + "/wsn/t-1",
	"wsrf-bf": nsBaseFault, "wsrf-r": nsResource, "wsrf-rl": nsLifetime, "wsrf-rp": nsProperties,
}

// bind returns the declaration of one of Prefixes.
func bind(prefix string) string { return " xmlns:" + prefix + `="` + Prefixes[prefix] + `"` }

// The addresses of WS-Addressing that are no place: the HTTP response, and nowhere.
const (
	Anonymous = nsWSA + "/anonymous"
	None      = nsWSA + "/none"

	anonymous2004 = nsWSA2004 + "/role/anonymous"
)

// UseRaw is the name of that policy.
var UseRaw = wsn.Name{Space: nsWSNT, Local: "UseRaw"}

// The names of Belfry's policies.
var (
	MessageLifetime = wsn.Name{Space: nsBelfry, Local: "MessageLifetime"}
	CloudEvents     = wsn.Name{Space: nsBelfry, Local: "CloudEvents"}
	ReliablePolicy  = wsn.Name{Space: nsBelfry, Local: "Reliable"}
)

// FragmentStart begins the payload of a part of a stream.
const FragmentStart = `<Fragment xmlns="` + nsBelfry + `"`

// The error codes that say whether a refused request may have taken effect.
const (
	notStored   = "NotStored"
	maybeStored = "MaybeStored"
)

func (v Version) namespace() string {
	if v == V12 {
		return nsSOAP12
	}
	return nsSOAP11
}

// isOASIS reports whether a namespace belongs to WS-Notification or WSRF.
func isOASIS(space string) bool {
	return strings.HasPrefix(space, oasis+"/wsn/") || strings.HasPrefix(space, oasis+"/wsrf/")
}

// PrefixOfFault returns the prefix, among Prefixes, of a kind of fault, or "" for one that has none.
func PrefixOfFault(kind wsn.FaultKind) string {
	if _, asCode := coded[kind]; asCode || kind == "" || kind == PullOutOfRange {
		return ""
	}
	switch kind {
	case wsn.PublisherRegistrationFailed, wsn.PublisherRegistrationRejected:
		return "wsn-br"
	case wsn.ResourceUnknown:
		return "wsrf-r"
	case wsn.UnableToSetTerminationTime:
		return "wsrf-rl"
	case wsn.InvalidResourcePropertyQName, wsn.UnknownQueryExpressionDialect, wsn.InvalidQueryExpression, wsn.QueryEvaluationError:
		return "wsrf-rp"
	}
	if !strings.HasSuffix(string(kind), "Fault") {
		return "wsa"
	}
	return "wsnt"
}

// kindOf returns the kind of fault that a name stands for, or "".
func kindOf(name wsn.Name) wsn.FaultKind {
	kind := wsn.FaultKind(name.Local)
	addressing := PrefixOfFault(kind) == "wsa"
	if addressing && name.Space == nsWSA || !addressing && isOASIS(name.Space) && name.Space != nsBaseFault {
		return kind
	}
	return ""
}

// AboutAddressing reports whether a fault is one of WS-Addressing's.
func AboutAddressing(f *wsn.Fault) bool { return PrefixOfFault(f.Kind) == "wsa" }
