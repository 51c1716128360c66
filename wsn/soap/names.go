package soap

import (
	"strings"

	"github.com/belfry-mq/belfry/wsn"
)

const (
	oasis = "http://docs.oasis-open.org"

	nsSOAP11    = "http://schemas.xmlsoap.org/soap/envelope/"
	nsSOAP12    = "http://www.w3.org/2003/05/soap-envelope"
	nsWSA       = "http://www.w3.org/2005/08/addressing"
	nsWSA2004   = "http://schemas.xmlsoap.org/ws/2004/08/addressing"
	nsWSNT      = oasis + "/wsn/b-2"
	nsBaseFault = oasis + "/wsrf/bf-2"
	nsResource  = oasis + "/wsrf/r-2"
	nsXSI       = "http://www.w3.org/2001/XMLSchema-instance"
	nsBelfry    = "urn:belfry:1"
)

// UseRaw is the name of that policy.
var UseRaw = wsn.Name{Space: nsWSNT, Local: "UseRaw"}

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

// spaceOfKind returns the namespace that defines a kind of fault.
func spaceOfKind(kind wsn.FaultKind) string {
	switch {
	case kind == "":
		return ""
	case !strings.HasSuffix(string(kind), "Fault"):
		return nsWSA
	case strings.HasPrefix(string(kind), "Resource"):
		return nsResource
	}
	return nsWSNT
}

// kindOf returns the kind of fault that a name stands for, or "".
func kindOf(name wsn.Name) wsn.FaultKind {
	kind := wsn.FaultKind(name.Local)
	addressing := spaceOfKind(kind) == nsWSA
	if addressing && name.Space == nsWSA || !addressing && isOASIS(name.Space) && name.Space != nsBaseFault {
		return kind
	}
	return ""
}

// AboutAddressing reports whether a fault is one of WS-Addressing's.
func AboutAddressing(f *wsn.Fault) bool { return spaceOfKind(f.Kind) == nsWSA }
