package soap

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xpath"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// Properties is the resource properties of WSRF that one resource has.
type Properties struct {
	root string
	list []property
	// documented is how many of list the root's schema has room for.
	documented int
}

// property has no XML if it is known and has no value.
type property struct {
	name string
	xml  []byte
}

// bindProperties is what properties need beside the prefixes of an Envelope.
var bindProperties = bind("wsn-br") + bind("wsrf-rl") + bind("wstop")

func (p *Properties) add(name string, write func(w *writer, name string)) {
	var w writer
	write(&w, name)
	p.list, p.documented = append(p.list, property{name, w.buf}), len(p.list)+1
}

func (p *Properties) addText(name string, texts ...string) {
	p.add(name, func(w *writer, name string) {
		for _, text := range texts {
			w.leaf(name, "", text)
		}
	})
}

// addLifetime adds the properties of a resource that can be given an end.
func (p *Properties) addLifetime(now, endsAt time.Time) *Properties {
	documented := p.documented
	p.addText("wsrf-rl:CurrentTime", xsd.FormatDateTime(now))
	p.add("wsrf-rl:TerminationTime", func(w *writer, name string) { w.end(name, Termination{At: endsAt}) })
	p.documented = cmp.Or(documented, p.documented)
	return p
}

// BrokerProperties takes the broker's topics, and their wstop:TopicSet as a document.
func BrokerProperties(list []wsn.Topic, topicSet []byte, fixed, requiresRegistration bool) *Properties {
	p := &Properties{root: "wsn-br:NotificationBrokerRP"}
	p.add("wsnt:TopicExpression", func(w *writer, name string) {
		for _, topic := range list {
			w.topics(name, topics.Spell(topic, topics.Style{}))
		}
	})
	p.addText("wsnt:FixedTopicSet", strconv.FormatBool(fixed))
	var dialects []string
	for d := topics.Simple; d <= topics.XPath; d++ {
		dialects = append(dialects, d.URI())
	}
	p.addText("wsnt:TopicExpressionDialect", append(dialects, RegexDialect)...)
	p.add("wstop:TopicSet", func(w *writer, _ string) { w.buf = topicSet })
	p.addText("wsn-br:RequiresRegistration", strconv.FormatBool(requiresRegistration))
	return p
}

// SubscriptionProperties takes the request that would make the subscription again.
func SubscriptionProperties(s *Subscribe, created, now time.Time) *Properties {
	p := &Properties{root: "wsnt:SubscriptionManagerRP"}
	p.add("wsnt:ConsumerReference", func(w *writer, name string) { w.endpoint(name, &s.Consumer) })
	p.add("wsnt:Filter", func(w *writer, _ string) { w.filter("wsnt:Filter", s) })
	p.add("wsnt:SubscriptionPolicy", func(w *writer, _ string) { w.policy(s) })
	p.addText("wsnt:CreationTime", xsd.FormatDateTime(created))
	return p.addLifetime(now, s.Termination.At)
}

// RegistrationProperties is SubscriptionProperties for a registration.
func RegistrationProperties(r *RegisterPublisher, created, now time.Time) *Properties {
	p := &Properties{root: "wsn-br:PublisherRegistrationRP"}
	p.add("wsn-br:PublisherReference", func(w *writer, name string) { w.endpoint(name, r.Publisher) })
	p.add("wsn-br:Topic", func(w *writer, name string) {
		for i, expression := range r.Topics {
			w.topics(name, expression.Spell(r.Styles[i]))
		}
	})
	p.addText("wsn-br:Demand", strconv.FormatBool(r.Demand))
	p.addText("wsn-br:CreationTime", xsd.FormatDateTime(created))
	return p.addLifetime(now, r.Termination.At)
}

// PullPointProperties has only the lifetime, since the standard names no others.
func PullPointProperties(now, endsAt time.Time) *Properties {
	return (&Properties{root: "wsrf-rl:ScheduledResourceTerminationRP"}).addLifetime(now, endsAt)
}

func (p *Properties) document(bindings string, count int) []byte {
	doc := []byte("<" + p.root + bindings + ">")
	for _, property := range p.list[:count] {
		doc = append(doc, property.xml...)
	}
	return append(doc, "</"+p.root+">"...)
}

// Tree returns the document that queries look at, which has every property.
func (p *Properties) Tree() (*xpath.Document, error) {
	return xpath.Parse(p.document(bind("wsa")+bind("wsnt")+bindProperties, len(p.list)))
}

// Answer returns the response to a request. Its error is a fault.
func (p *Properties) Answer(request *GetProperties) (*PropertiesResponse, error) {
	response := &PropertiesResponse{operation: request.operation + "Response"}
	switch {
	case request.Query != nil:
		var err error
		if response.content, err = p.query(request.Query); err != nil {
			return nil, wsn.QueryEvaluationError.Faultf("%v", err)
		}
	case request.Names == nil:
		response.content = p.document("", p.documented)
	}
	for _, name := range request.Names {
		i := slices.IndexFunc(p.list, func(known property) bool {
			prefix, local, _ := strings.Cut(known.name, ":")
			return name == wsn.Name{Space: Prefixes[prefix], Local: local}
		})
		if i < 0 {
			return nil, wsn.InvalidResourcePropertyQName.Faultf("this resource has no property %.200s", name)
		}
		if len(response.content) > maxResult {
			return nil, wsn.Faultf("the properties are larger than the limit of %d bytes: ask for fewer at a time", maxResult)
		}
		response.content = append(response.content, p.list[i].xml...)
	}
	return response, nil
}

// maxResult bounds a result, in which the same elements may come many times.
const maxResult = 16 << 20

func (p *Properties) query(q *Query) (content []byte, err error) {
	compiled, err1 := q.Compile()
	tree, err2 := p.Tree()
	if err := cmp.Or(err1, err2); err != nil {
		return nil, err
	}
	result, err := compiled.Evaluate(tree.Element(), xpath.Env{})
	if err != nil {
		return nil, err
	}
	nodes, isSet := result.(xpath.NodeSet)
	if !isSet {
		content = xml.AppendText(nil, xpath.String(result))
	}
	hasElement := false
	for _, n := range nodes {
		if content = n.AppendXML(content); len(content) > maxResult {
			return nil, fmt.Errorf("the result is larger than the limit of %d bytes", maxResult)
		}
		hasElement = hasElement || n.Kind() <= xpath.ElementNode
	}
	if !hasElement { // the schema insists on one
		content = append(content, "<belfry:End"+bindBelfry+"/>"...)
	}
	return content, nil
}

// Size returns about how many bytes the response has.
func (p *PropertiesResponse) Size() int { return len(p.content) }
