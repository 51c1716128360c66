package onvif

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/topics/clark"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// TopicSet has the topics that a device offers, each with its MessageDescription, which stands alone and may be empty.
type TopicSet map[wsn.Topic]string

// What goes beyond these is left out of a device's.
const maxTopics, maxDescription, maxTopicSetBytes = 4096, 16 << 10, 400 << 10

// TopicSetIn returns that of a GetEventPropertiesResponse.
func TopicSetIn(response wsn.Element) TopicSet {
	r := topicReader{set: TopicSet{}}
	scan(response, func(s *xml.Scanner, _ []byte) {
		for name := range children(s) {
			if name == "TopicSet" {
				r.below(s, nil)
			}
		}
	})
	return r.set
}

type topicReader struct {
	set   TopicSet
	bytes int
}

// below reads the children of a topic, and returns its description.
func (r *topicReader) below(s *xml.Scanner, path []wsn.Name) (description string) {
	for name := range children(s) {
		step := wsn.Name{Space: string(s.Space()), Local: name}
		switch {
		case name == "MessageDescription":
			if element := cut(s); len(element) <= maxDescription {
				description = string(element)
			}
			continue
		case name == "documentation" || len(path) == clark.MaxSteps || r.bytes > maxTopicSetBytes:
			continue
		case len(path) > 0 && step.Space == "":
			step.Space = path[len(path)-1].Space
		}
		marked, _ := xsd.ParseBoolean(attrValue(s, "topic"))
		steps := append(slices.Clip(path), step)
		r.add(steps, marked, r.below(s, steps))
	}
	return description
}

func (r *topicReader) add(steps []wsn.Name, marked bool, description string) {
	if !marked && description == "" || len(r.set) == maxTopics {
		return
	}
	topic := wsn.TopicOf(steps...)
	r.bytes += len(topic) + len(description)
	if _, err := topic.Steps(); err == nil && r.bytes <= maxTopicSetBytes {
		r.set[topic] = description
	}
}

// Add joins another to it. Of two descriptions of a topic, the first stays.
func (t TopicSet) Add(more TopicSet) {
	for topic, description := range more {
		t[topic] = cmp.Or(t[topic], description)
	}
}

// branch is a step in the tree of a TopicSet.
type branch struct {
	topic       bool
	description string
	children    map[wsn.Name]*branch
}

// Properties answers GetEventProperties.
func (t TopicSet) Properties() *soap.Raw {
	root := new(branch)
	for topic, description := range t {
		steps, err := topic.Steps()
		if err != nil || len(steps) == 0 || !xml.IsNCName(steps[0].Local) { // a URL is no element's name
			continue
		}
		b := root
		for _, step := range steps {
			if b.children == nil {
				b.children = map[wsn.Name]*branch{}
			}
			b.children[step] = cmp.Or(b.children[step], new(branch))
			b = b.children[step]
		}
		b.topic, b.description = true, description
	}
	return Body(soap.ONVIFEvents, "GetEventPropertiesResponse", leaf("tev:TopicNamespaceLocation", "http://www.onvif.org/onvif/ver10/topics/topicns.xml")+
		"<wsnt:FixedTopicSet>false</wsnt:FixedTopicSet>"+
		`<wstop:TopicSet xmlns:wstop="`+soap.Prefixes["wstop"]+`">`+string(root.appendChildren(nil, ""))+"</wstop:TopicSet>"+
		leaf("wsnt:TopicExpressionDialect", topics.ConcreteSet.URI())+leaf("wsnt:TopicExpressionDialect", topics.Concrete.URI())+
		leaf("tev:MessageContentFilterDialect", soap.ItemFilterDialect)+
		leaf("tev:MessageContentSchemaLocation", "http://www.onvif.org/onvif/ver10/schema/onvif.xsd"))
}

// appendChildren qualifies only a step that is in another namespace than its parent.
func (b *branch) appendChildren(doc []byte, space string) []byte {
	for _, step := range slices.SortedFunc(maps.Keys(b.children), func(a, b wsn.Name) int { return cmp.Compare(a.String(), b.String()) }) {
		name, attrs, child := step.Local, []byte(nil), b.children[step]
		if step.Space != space {
			prefix := cmp.Or(map[string]string{topics.ONVIF: "tns1"}[step.Space], "tns")
			name, attrs = prefix+":"+name, xml.AppendDeclaration(nil, prefix, step.Space)
		}
		if child.topic {
			attrs = append(attrs, ` wstop:topic="true"`...)
		}
		doc = fmt.Appendf(doc, "<%s%s>%s", name, attrs, child.description)
		doc = fmt.Appendf(child.appendChildren(doc, step.Space), "</%s>", name)
	}
	return doc
}
