package soap

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
)

const notifyAction = oasis + "/wsn/bw-2/NotificationConsumer/Notify"

// operations has, for each, the prefix of its elements and how its action begins.
var operations = map[string]struct{ prefix, portType string }{
	"Notify":             {"wsnt", "wsn/bw-2/NotificationConsumer"},
	"Subscribe":          {"wsnt", "wsn/bw-2/NotificationProducer"},
	"GetCurrentMessage":  {"wsnt", "wsn/bw-2/NotificationProducer"},
	"Renew":              {"wsnt", "wsn/bw-2/SubscriptionManager"},
	"Unsubscribe":        {"wsnt", "wsn/bw-2/SubscriptionManager"},
	"PauseSubscription":  {"wsnt", "wsn/bw-2/SubscriptionManager"},
	"ResumeSubscription": {"wsnt", "wsn/bw-2/SubscriptionManager"},
	"CreatePullPoint":    {"wsnt", "wsn/bw-2/PullPoint"},
	"GetMessages":        {"wsnt", "wsn/bw-2/PullPoint"},
	"DestroyPullPoint":   {"wsnt", "wsn/bw-2/PullPoint"},

	"RegisterPublisher":   {"wsn-br", "wsn/brw-2/RegisterPublisher"},
	"DestroyRegistration": {"wsn-br", "wsn/brw-2/PublisherRegistrationManager"},

	"Destroy":                       {"wsrf-rl", "wsrf/rlw-2/ImmediateResourceTermination"},
	"SetTerminationTime":            {"wsrf-rl", "wsrf/rlw-2/ScheduledResourceTermination"},
	"GetResourceProperty":           {"wsrf-rp", "wsrf/rpw-2/GetResourceProperty"},
	"GetMultipleResourceProperties": {"wsrf-rp", "wsrf/rpw-2/GetMultipleResourceProperties"},
	"GetResourcePropertyDocument":   {"wsrf-rp", "wsrf/rpw-2/GetResourcePropertyDocument"},
	"QueryResourceProperties":       {"wsrf-rp", "wsrf/rpw-2/QueryResourceProperties"},
}

// PrefixOf returns the prefix, among Prefixes, of an operation's request and response.
func PrefixOf(operation string) string {
	return operations[strings.TrimSuffix(operation, "Response")].prefix
}

// ActionOf returns the WS-Addressing action of the request or response that has this element.
func ActionOf(element string) string {
	operation, isResponse := strings.CutSuffix(element, "Response")
	stem := oasis + "/" + operations[operation].portType + "/" + operation
	switch {
	case isResponse:
		return stem + "Response"
	case operation == "Notify":
		return notifyAction
	}
	return stem + "Request"
}

// Action returns the WS-Addressing action of a body. A Raw has that of Notify, unless it has a Name, as a call to a device has.
func Action(body Body) string {
	switch body := body.(type) {
	case *Notify:
		return notifyAction
	case *Raw:
		if body.Name.Space != "" {
			return onvifAction(body.Name)
		}
		return notifyAction
	case *Fault:
		return FaultAction(body.Kind)
	case *SequenceCall:
		return nsRM + "/" + body.Name
	case *Empty:
		if body.Grouped {
			return nsReliability + "/" + body.Operation()
		}
		return nsRM + "/" + body.Operation()
	}
	if isONVIF(body) {
		return onvifAction(wsn.Name{Space: ONVIFEvents, Local: body.Operation()})
	}
	return ActionOf(body.Operation())
}

// FaultAction returns the WS-Addressing action of a kind of fault.
func FaultAction(kind wsn.FaultKind) string {
	if coded[kind].space == nsRM {
		return nsRM + "/fault"
	}
	switch PrefixOfFault(kind) {
	case "":
		return nsWSA + "/soap/fault"
	case "wsa":
		return nsWSA + "/fault"
	case "wsnt", "wsn-br":
		return oasis + "/wsn/fault"
	}
	return oasis + "/wsrf/fault"
}

// CheckAction holds a request that was read to the letter of WS-Addressing. Its
// error is a fault.
func (e *Envelope) CheckAction(h http.Header) error {
	inHTTP := parseMediaType(h.Get("Content-Type")).action
	if e.Version == V11 {
		inHTTP = strings.Trim(h.Get("SOAPAction"), `"`)
	}
	switch action := cmp.Or(e.Header.Action, inHTTP); {
	case e.Header.Addressed && e.Header.Action == "":
		return wsn.MessageAddressingHeaderRequired.Faultf("the request has WS-Addressing headers, but no Action")
	case inHTTP != "" && inHTTP != action:
		return wsn.InvalidAddressingHeader.Faultf("the action is %.200q in HTTP, but %.200q in the envelope", inHTTP, action)
	case action != "" && !strings.HasSuffix(strings.TrimSuffix(action, "Request"), "/"+e.Body.Operation()):
		return wsn.ActionNotSupported.Faultf("the action %.200q is not one of %.80s", action, e.Body.Operation())
	}
	return nil
}
