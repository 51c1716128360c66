package soap

import (
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

func (r *reader) registerPublisher() *RegisterPublisher {
	const failed = wsn.PublisherRegistrationFailed
	request := new(RegisterPublisher)
	order := sequence{kind: failed, space: nsBrokered, names: []string{"PublisherReference", "Topic", "Demand", "InitialTerminationTime"}}
	for range r.children {
		switch order.next(r) {
		case "PublisherReference":
			request.Publisher = r.endpoint(failed)
		case "Topic":
			if r.room(len(request.Topics), maxRegisteredTopics, failed, "topics") {
				expression, style := r.topicExpression()
				request.Topics, request.Styles = append(request.Topics, expression), append(request.Styles, style)
			}
		case "Demand":
			request.Demand = r.boolean(false, failed)
		case "InitialTerminationTime":
			start := r.offset()
			if request.Termination = r.termination(wsn.UnacceptableInitialTerminationTime); request.Termination.At.IsZero() {
				r.tolerate(start, wsn.UnacceptableInitialTerminationTime, "the termination time of a registration is not a dateTime")
			}
		}
	}
	return request
}

func (r *reader) setTerminationTime() (request *SetTerminationTime) {
	start := r.offset()
	for range r.children {
		if r.is(nsLifetime, "RequestedTerminationTime") || r.is(nsLifetime, "RequestedLifetimeDuration") {
			r.first(request == nil, wsn.UnableToSetTerminationTime)
			request = &SetTerminationTime{r.termination(wsn.UnableToSetTerminationTime)}
		}
	}
	if request == nil {
		r.failf(start, wsn.UnableToSetTerminationTime, "the SetTerminationTime asks for no time")
	}
	return request
}

func (r *reader) getProperties() *GetProperties {
	start, get := r.offset(), &GetProperties{operation: string(r.Local())}
	switch get.operation {
	case "GetResourceProperty":
		get.Names = []wsn.Name{r.propertyName()}
	case "GetMultipleResourceProperties":
		for range r.children {
			if r.is(nsProperties, "ResourceProperty") && r.room(len(get.Names), maxPropertyNames, wsn.InvalidResourcePropertyQName, "properties") {
				get.Names = append(get.Names, r.propertyName())
			}
		}
		if get.Names == nil {
			r.failf(start, wsn.InvalidResourcePropertyQName, "the request names no ResourceProperty")
		}
	case "QueryResourceProperties":
		for range r.children {
			if r.is(nsProperties, "QueryExpression") {
				get.Query = new(r.query(AboutProperties, wsn.InvalidQueryExpression, wsn.UnknownQueryExpressionDialect))
			}
		}
		if get.Query == nil {
			r.failf(start, wsn.InvalidQueryExpression, "the request has no QueryExpression")
		}
	}
	return get
}

func (r *reader) propertyName() wsn.Name {
	start, text := r.offset(), r.text()
	name := r.resolve(text)
	if prefix, _, prefixed := strings.Cut(text, ":"); name.Local == "" || prefixed && (name.Space == "" || !xml.IsNCName(prefix)) {
		r.failf(start, wsn.InvalidResourcePropertyQName, "%.80q is not a QName with a declared prefix", text)
	}
	return name
}
