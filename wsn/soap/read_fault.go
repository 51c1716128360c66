package soap

import (
	"cmp"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// soapFault reads a fault of either version. It goes by local names and refuses
// nothing, since stacks are at their least careful when they report a failure.
func (r *reader) soapFault() *Fault {
	// A fault that does not blame the sender may be worth another try.
	f, limits := &wsn.Fault{Code: wsn.Receiver}, PullLimits{}
	for range r.children {
		switch string(r.Local()) {
		case "faultcode":
			r.faultCode(f)
		case "Code":
			r.faultCodes(f)
		case "faultstring":
			f.Reason = cmp.Or(r.text(), f.Reason)
		case "Reason":
			f.Reason = cmp.Or(r.faultReason(), f.Reason)
		case "detail", "Detail":
			for range r.children {
				if string(r.Local()) == string(PullOutOfRange) {
					f.Kind, limits = PullOutOfRange, r.pullLimits()
				} else {
					r.faultDetail(f)
				}
			}
		}
	}
	return &Fault{f, limits}
}

// faultCode reads the one code of SOAP 1.1, or the outermost of SOAP 1.2.
func (r *reader) faultCode(f *wsn.Fault) {
	name := r.resolve(r.text())
	if kind := kindOfCode(name); kind != "" {
		f.Code, f.Kind = cmp.Or(coded[kind].blame, wsn.Sender), cmp.Or(f.Kind, kind)
	}
	// SOAP 1.1 refines a code after a dot, as in Client.Authentication.
	switch code, _, _ := strings.Cut(name.Local, "."); code {
	case "Client", "Sender", "DataEncodingUnknown":
		f.Code = wsn.Sender
	case "EndpointUnavailable":
		f.Code = wsn.Receiver
	case "MustUnderstand", "VersionMismatch":
		f.Code = wsn.FaultCode(code)
	}
}

func (r *reader) faultCodes(f *wsn.Fault) {
	for range r.children {
		switch string(r.Local()) {
		case "Value":
			r.faultCode(f)
		case "Subcode":
			r.faultSubcode(f)
		}
	}
}

func (r *reader) faultSubcode(f *wsn.Fault) {
	for range r.children {
		if string(r.Local()) == "Value" {
			f.Kind = cmp.Or(f.Kind, kindOfCode(r.resolve(r.text())))
		}
	}
}

// faultReason returns the first of the translations.
func (r *reader) faultReason() (reason string) {
	for range r.children {
		reason = cmp.Or(reason, r.text())
	}
	return reason
}

func (r *reader) faultDetail(f *wsn.Fault) {
	if !r.spend(r.offset(), len(r.Space())) {
		return
	}
	if name := r.name(); isOASIS(name.Space) {
		f.Kind = cmp.Or(kindOf(name), f.Kind)
	}
	for range r.children {
		switch {
		case r.is(nsBaseFault, "Timestamp"):
			f.Time, _ = xsd.ParseDateTime(r.text())
		case r.is(nsBaseFault, "ErrorCode") && trim(r.attr("", "dialect")) == nsBelfry:
			f.OutcomeUnknown = r.text() == maybeStored
		case r.is(nsBaseFault, "Description"):
			f.Reason = cmp.Or(f.Reason, r.text())
		case r.is(nsWSNT, "MinimumTime"):
			f.MinimumTime, _ = xsd.ParseDateTime(r.text())
		case r.is(nsWSNT, "UnknownFilter"), r.is(nsWSNT, "UnrecognizedPolicy"), r.is(nsWSNT, "UnsupportedPolicy"):
			f.Names = addName(f.Names, r.resolve(r.text()))
		}
	}
}

func addName(names []wsn.Name, name wsn.Name) []wsn.Name {
	if name.Local == "" || len(names) >= maxFaultNames {
		return names
	}
	return append(names, name)
}
