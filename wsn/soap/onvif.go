package soap

import (
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// eventPorts has the port type of each operation of ONVIF's event service.
var eventPorts = map[string]string{
	"CreatePullPointSubscription": "EventPortType", "GetEventProperties": "EventPortType", "GetServiceCapabilities": "EventPortType",
	"PullMessages": "PullPointSubscription", "SetSynchronizationPoint": "PullPointSubscription", "Seek": "PullPointSubscription",
}

// onvifAction returns that of a request or a response in one of ONVIF's services.
func onvifAction(name wsn.Name) string {
	operation, isResponse := strings.CutSuffix(name.Local, "Response")
	port := eventPorts[operation]
	switch {
	case name.Space != ONVIFEvents || port == "":
		return name.Space + "/" + name.Local
	case isResponse:
		return name.Space + "/" + port + "/" + name.Local
	}
	return name.Space + "/" + port + "/" + name.Local + "Request"
}

// isONVIF reports whether a body is one of those in body_onvif.go.
func isONVIF(body Body) bool {
	_, raw := body.(*Raw)
	return !raw && eventPorts[strings.TrimSuffix(body.Operation(), "Response")] != ""
}

// eventOperation goes by local names below the body's element, since devices and clients mix the namespaces up.
func (r *reader) eventOperation() Body {
	switch string(r.Local()) {
	case "CreatePullPointSubscription":
		return r.createPullPointSubscription()
	case "CreatePullPointSubscriptionResponse":
		return &CreatePullPointSubscriptionResponse{*r.subscribeResponse()}
	case "PullMessages":
		return r.pullMessages()
	case "PullMessagesResponse":
		return &PullMessagesResponse{Messages: r.notifications()}
	case "SetSynchronizationPoint":
		return &SetSynchronizationPoint{}
	case "SetSynchronizationPointResponse":
		return &SetSynchronizationPointResponse{}
	}
	return nil
}

func (r *reader) createPullPointSubscription() *CreatePullPointSubscription {
	create := new(CreatePullPointSubscription)
	for range r.children {
		switch string(r.Local()) {
		case "Filter":
			r.filter(&create.Subscribe)
		case "InitialTerminationTime":
			create.Termination = r.termination(wsn.UnacceptableInitialTerminationTime)
		case "SubscriptionPolicy":
			r.policy(&create.Subscribe)
		}
	}
	return create
}

// changedOnly is what the policy of that name stands for.
var changedOnly = Query{Text: `not(@PropertyOperation = "Initialized" or @PropertyOperation = "Deleted")`}

func (r *reader) pullMessages() *PullMessages {
	pull := &PullMessages{Limit: All}
	for range r.children {
		switch string(r.Local()) {
		case "Timeout":
			pull.Timeout = r.period(wsn.UnableToGetMessages)
		case "MessageLimit":
			pull.Limit = r.count(0, wsn.UnableToGetMessages)
		}
	}
	return pull
}

// pullLimits reads the detail of a PullOutOfRange, and leaves zero what makes no sense.
func (r *reader) pullLimits() (limits PullLimits) {
	for range r.children {
		switch string(r.Local()) {
		case "MaxTimeout":
			if most, err := xsd.ParseDuration(r.text()); err == nil {
				limits.Timeout = most.Fixed()
			}
		case "MaxMessageLimit":
			limits.Messages, _ = strconv.Atoi(r.text())
		}
	}
	return limits
}

const bindEvents = ` xmlns:tev="` + ONVIFEvents + `"`

func (w *writer) eventOperation(body Body) {
	w.markup("<tev:", body.Operation(), bindEvents, ">")
	switch body := body.(type) {
	case *CreatePullPointSubscription:
		w.filter("tev:Filter", &body.Subscribe)
		if !body.Termination.never() {
			w.leaf("tev:InitialTerminationTime", "", body.Termination.text())
		}
	case *CreatePullPointSubscriptionResponse:
		w.endpoint("tev:SubscriptionReference", &body.Subscription)
		w.currentTime(body.CurrentTime)
		w.end("wsnt:TerminationTime", Termination{At: body.TerminationTime})
	case *PullMessages:
		w.leaf("tev:Timeout", "", xsd.DurationOf(body.Timeout).String())
		w.leaf("tev:MessageLimit", "", strconv.Itoa(body.Limit))
	case *PullMessagesResponse:
		w.leaf("tev:CurrentTime", "", xsd.FormatDateTime(body.CurrentTime))
		w.leaf("tev:TerminationTime", "", xsd.FormatDateTime(body.TerminationTime))
		w.notifications(body.Messages)
	}
	w.markup("</tev:", body.Operation(), ">")
}

func (w *writer) pullLimits(detail string) {
	w.markup("<", detail, "><tev:PullMessagesFaultResponse"+bindEvents+">")
	w.leaf("tev:MaxTimeout", "", xsd.DurationOf(w.limits.Timeout).String())
	w.leaf("tev:MaxMessageLimit", "", strconv.Itoa(w.limits.Messages))
	w.markup("</tev:PullMessagesFaultResponse></", detail, ">")
}
