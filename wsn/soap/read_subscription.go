package soap

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

func (r *reader) subscribe() *Subscribe {
	const failed = wsn.SubscribeCreationFailed
	start, s := r.offset(), new(Subscribe)
	order := sequence{kind: failed, space: nsWSNT, names: []string{"ConsumerReference", "Filter", "InitialTerminationTime", "SubscriptionPolicy", "TerminationTime"}}
	for range r.children {
		switch name := order.next(r); {
		case name == "ConsumerReference" && r.first(s.Consumer.Address == "", failed):
			s.Consumer = *r.endpoint(failed)
		case name == "Filter":
			r.filter(s)
		case name == "TerminationTime":
			r.tolerate(r.offset(), failed, "TerminationTime stands for InitialTerminationTime")
			fallthrough
		case name == "InitialTerminationTime":
			s.Termination = r.termination(wsn.UnacceptableInitialTerminationTime)
		case name == "SubscriptionPolicy":
			r.policy(s)
		case r.is(nsBelfry, "Name"):
			s.Name = r.resourceName(failed)
		}
	}
	if s.Consumer.Address == "" {
		r.failf(start, failed, "the Subscribe has no ConsumerReference with a WS-Addressing Address")
	}
	return s
}

// filter refuses what it does not know: to ignore a filter is to deliver
// messages that the subscriber asked not to get.
func (r *reader) filter(s *Subscribe) {
	const badContent, badProperties = wsn.InvalidMessageContentExpression, wsn.InvalidProducerPropertiesExpression
	for depth := r.Depth(); ; {
		switch kind := r.Next(); {
		case kind == xml.Done, kind == xml.End && r.Depth() == depth:
			return
		case kind == xml.Text && r.Depth() == depth && !r.blank():
			r.failf(r.offset(), wsn.InvalidFilter, "a Filter holds elements such as TopicExpression, but this has bare text")
		case kind != xml.Start || r.Depth() > depth+1:
		case !r.room(len(s.Topics)+len(s.Queries), maxFilters, wsn.SubscribeCreationFailed, "filters"):
		case r.isFilter("TopicExpression"):
			r.topicFilter(s)
		case r.isFilter("MessageContent"):
			q, own := r.ownQuery(badContent)
			if !own {
				q = r.query(AboutMessage, badContent, badContent)
			}
			s.Queries = append(s.Queries, q)
		case r.isFilter("ProducerProperties"):
			s.Queries = append(s.Queries, r.query(AboutProperties, badProperties, badProperties))
		default:
			r.refuse(wsn.InvalidFilter, "filter")
		}
	}
}

// isFilter tolerates a forgotten prefix. In another namespace, the same name is somebody's own filter.
func (r *reader) isFilter(name string) bool {
	if r.is("", name) {
		r.tolerate(r.offset(), wsn.InvalidFilter, "the element "+name+" is not in the namespace "+nsWSNT)
		return true
	}
	return r.is(nsWSNT, name)
}

func (r *reader) topicFilter(s *Subscribe) {
	var style topics.Style
	if q, own := r.ownQuery(wsn.InvalidTopicExpression); own {
		s.Queries = append(s.Queries, q)
	} else if r.dialect() == topics.XPath {
		q := r.query(AboutTopic, wsn.InvalidTopicExpression, wsn.TopicExpressionDialectUnknown)
		s.Queries, style.Dialect = append(s.Queries, q), topics.XPath
		if prefixes := slices.Sorted(maps.Keys(q.Namespaces)); len(prefixes) > 0 {
			style.Prefix, style.Space = prefixes[0], q.Namespaces[prefixes[0]]
		}
	} else {
		var expression topics.Expression
		expression, style = r.topicExpression()
		s.Topics = append(s.Topics, expression)
	}
	s.Style = cmp.Or(s.Style, style)
}

func (r *reader) policy(s *Subscribe) {
	for range r.children {
		switch {
		case r.is(nsWSNT, "UseRaw"):
			s.UseRaw = r.boolean(true, wsn.SubscribeCreationFailed)
		case r.is(ONVIFEvents, "ChangedOnly"):
			if r.boolean(true, wsn.SubscribeCreationFailed) && r.room(len(s.Queries), maxFilters, wsn.SubscribeCreationFailed, "filters") {
				s.Queries = append(s.Queries, changedOnly)
			}
		case r.is(nsBelfry, "IncludeSubtopics"):
			s.Subtopics = new(r.boolean(true, wsn.SubscribeCreationFailed))
		case r.is(nsBelfry, "CloudEvents"):
			s.CloudEvents = r.boolean(true, wsn.SubscribeCreationFailed)
		case r.is(nsBelfry, "MaxBatch"):
			s.MaxBatch = r.count(1, wsn.SubscribeCreationFailed)
		case r.is(nsBelfry, "MessageLifetime"):
			r.lifetime(&s.Lifetimes, wsn.SubscribeCreationFailed)
		case r.is(nsBelfry, "Gzip"):
			s.Gzip = r.boolean(true, wsn.SubscribeCreationFailed)
		case r.is(nsBelfry, "Reliable"), r.is(nsRMPolicy, "RMAssertion"):
			s.Reliable = r.reliability()
		case r.is(nsBelfry, "ReorderWindow"):
			s.ReorderWindow = r.period(wsn.SubscribeCreationFailed)
		case r.is(nsBelfry, "Since"):
			s.Start.Since = r.since()
		case r.is(nsBelfry, "After"):
			s.Start.After = r.identifier(r.text(), wsn.SubscribeCreationFailed, "message id")
		default:
			r.refuse(wsn.UnrecognizedPolicyRequest, "policy")
		}
	}
}

// since takes no duration, so that a request which is sent again asks for the same.
func (r *reader) since() time.Time {
	start, text := r.offset(), r.text()
	t, err := xsd.ParseDateTime(text)
	if err != nil {
		r.failf(start, wsn.SubscribeCreationFailed, "Since is %.60q, and not a time such as 2027-01-31T08:00:00Z,", text)
	}
	return t
}

func (r *reader) subscribeResponse() *SubscribeResponse {
	start, response := r.offset(), new(SubscribeResponse)
	for range r.children {
		switch string(r.Local()) { // ONVIF has them in two namespaces
		case "SubscriptionReference":
			response.Subscription = *r.endpoint("")
		case "CurrentTime":
			response.CurrentTime = r.dateTime()
		case "TerminationTime":
			response.TerminationTime = r.dateTime()
		case "Unreached":
			response.Unreached = strings.Fields(r.text())
		}
	}
	if response.Subscription.Address == "" && !r.limits.FromDevice {
		r.failf(start, "", "the SubscribeResponse has no SubscriptionReference with an Address")
	}
	return response
}

// renew insists on the time, so that a misspelt one does not ask for no end.
func (r *reader) renew() (renew *Renew) {
	start := r.offset()
	for range r.children {
		if r.is(nsWSNT, "TerminationTime") {
			renew = &Renew{Termination: r.termination(wsn.UnacceptableTerminationTime)}
		}
	}
	if renew == nil {
		r.failf(start, wsn.UnacceptableTerminationTime, "the Renew has no TerminationTime")
	}
	return renew
}

func (r *reader) renewResponse() *RenewResponse {
	response := new(RenewResponse)
	for range r.children {
		switch {
		case r.is(nsWSNT, "CurrentTime"):
			response.CurrentTime = r.dateTime()
		case r.is(nsWSNT, "TerminationTime"):
			response.TerminationTime = r.dateTime()
		case r.is(nsBelfry, "Unreached"):
			response.Unreached = strings.Fields(r.text())
		}
	}
	return response
}
