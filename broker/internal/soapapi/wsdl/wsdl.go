// Package wsdl describes the broker to SOAP toolkits, in one document that
// imports nothing. The standard's own files have no bindings, and import each
// other from the internet.
package wsdl

import (
	"embed"
	"io"
	"maps"
	"slices"
	"strings"
	"text/template"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

const (
	reading  = " GetResourceProperty GetMultipleResourceProperties GetResourcePropertyDocument QueryResourceProperties"
	resource = reading + " SetTerminationTime Destroy"
)

// portTypes has the operations of each. A service has the same name, and then "Service".
var portTypes = []struct{ Name, Operations string }{
	{"NotificationBroker", "Notify Subscribe GetCurrentMessage RegisterPublisher" + reading},
	{"CreatePullPoint", "CreatePullPoint"},
	{"PullPoint", "GetMessages Notify DestroyPullPoint" + resource},
	{"PausableSubscriptionManager", "Renew Unsubscribe PauseSubscription ResumeSubscription" + resource},
	{"PublisherRegistrationManager", "DestroyRegistration" + resource},
	{"NotificationConsumer", "Notify"},
}

var topicFaults = []wsn.FaultKind{wsn.InvalidTopicExpression, wsn.TopicExpressionDialectUnknown, wsn.TopicNotSupported}

// ownFaults has those that an operation has beside ResourceUnknownFault.
var ownFaults = map[string][]wsn.FaultKind{
	"Subscribe": append([]wsn.FaultKind{
		wsn.InvalidFilter, wsn.InvalidMessageContentExpression, wsn.InvalidProducerPropertiesExpression, wsn.SubscribeCreationFailed,
		wsn.UnacceptableInitialTerminationTime, wsn.UnrecognizedPolicyRequest, wsn.UnsupportedPolicyRequest,
	}, topicFaults...),
	"GetCurrentMessage": append([]wsn.FaultKind{wsn.MultipleTopicsSpecified, wsn.NoCurrentMessageOnTopic}, topicFaults...),
	"RegisterPublisher": append([]wsn.FaultKind{
		wsn.PublisherRegistrationFailed, wsn.PublisherRegistrationRejected, wsn.UnacceptableInitialTerminationTime,
	}, topicFaults...),
	"Renew":                         {wsn.UnacceptableTerminationTime},
	"CreatePullPoint":               {wsn.UnableToCreatePullPoint},
	"GetMessages":                   {wsn.UnableToGetMessages},
	"GetResourceProperty":           {wsn.InvalidResourcePropertyQName},
	"GetMultipleResourceProperties": {wsn.InvalidResourcePropertyQName},
	"QueryResourceProperties":       {wsn.InvalidQueryExpression, wsn.QueryEvaluationError, wsn.UnknownQueryExpressionDialect},
	"SetTerminationTime":            {wsn.UnableToSetTerminationTime},
}

// faultsOf returns kinds as the text that they are, and not as errors.
func faultsOf(operation string) (names []string) {
	if operation == "Notify" {
		return nil
	}
	for _, kind := range append(slices.Clip(ownFaults[operation]), wsn.ResourceUnknown) {
		names = append(names, string(kind))
	}
	return names
}

// all returns what f gives for any operation, once and in order.
func all(f func(operation string) []string) []string {
	found := map[string]bool{}
	for _, portType := range portTypes {
		for operation := range strings.FieldsSeq(portType.Operations) {
			for _, name := range f(operation) {
				found[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

//go:embed *.xml
var files embed.FS

var document = template.Must(template.New("service.xml").Funcs(template.FuncMap{
	"words": strings.Fields, "faultsOf": faultsOf, "prefixOf": soap.PrefixOf, "actionOf": soap.ActionOf,
	"prefixOfFault": func(name string) string { return soap.PrefixOfFault(wsn.FaultKind(name)) },
	"faultAction":   func(name string) string { return soap.FaultAction(wsn.FaultKind(name)) },
	"operations":    func() []string { return all(strings.Fields) },
	"faults":        func() []string { return all(faultsOf) },
	"space":         func(prefix string) string { return soap.Prefixes[prefix] },
	"escape":        func(text string) string { return string(xml.AppendAttr(nil, text)) },
}).ParseFS(files, "*.xml"))

// Write writes the description, with the address of each port type. The service
// of first comes first, since that is the one that toolkits take by default.
func Write(w io.Writer, first string, addresses map[string]string) error {
	ordered := slices.Clone(portTypes)
	i := slices.IndexFunc(ordered, func(p struct{ Name, Operations string }) bool { return p.Name == first })
	ordered[0], ordered[i] = ordered[i], ordered[0]
	return document.Execute(w, map[string]any{"PortTypes": ordered, "Addresses": addresses, "Prefixes": soap.Prefixes})
}
