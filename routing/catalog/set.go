package catalog

import (
	"cmp"
	"slices"
	"sync"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics/clark"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

var topicMark = wsn.Name{Space: wstop, Local: "topic"}

// TopicSet writes topics as a wstop:TopicSet. One that is a URL has no form there.
func TopicSet(list [][]wsn.Name) []byte {
	list = slices.DeleteFunc(slices.Clone(list), func(topic []wsn.Name) bool { return clark.URL(topic[0].Local) != "" })
	slices.SortFunc(list, CompareTopics)
	doc := appendChildren([]byte(`<wstop:TopicSet xmlns:wstop="`+wstop+`">`), slices.CompactFunc(list, slices.Equal), 0)
	return append(doc, "</wstop:TopicSet>"...)
}

// CompareTopics orders topics as a tree does.
func CompareTopics(a, b []wsn.Name) int {
	return slices.CompareFunc(a, b, func(a, b wsn.Name) int { return cmp.Or(cmp.Compare(a.Space, b.Space), cmp.Compare(a.Local, b.Local)) })
}

// appendChildren writes sorted topics that have depth steps in common, and more.
func appendChildren(doc []byte, list [][]wsn.Name, depth int) []byte {
	for len(list) > 0 {
		count := 1
		for count < len(list) && list[count][depth] == list[0][depth] {
			count++
		}
		name, below := elementName(list[0], depth), list[:count]
		tag, declaration := name.Local, []byte(nil)
		if name.Space != "" {
			tag, declaration = "t:"+tag, xml.AppendDeclaration(nil, "t", name.Space)
		}
		if doc = append(append(doc, "<"+tag...), declaration...); len(below[0]) == depth+1 {
			doc, below = append(doc, ` wstop:topic="true"`...), below[1:]
		}
		doc = append(appendChildren(append(doc, '>'), below, depth+1), "</"+tag+">"...)
		list = list[count:]
	}
	return doc
}

// elementName has a namespace only for a root, and for an extension topic.
func elementName(topic []wsn.Name, depth int) wsn.Name {
	if depth > 0 && topic[depth-1].Space == topic[depth].Space {
		return wsn.Name{Local: topic[depth].Local}
	}
	return topic[depth]
}

// setCache has the trees that topic queries look at: that of the declared
// topics under "", and one with each undeclared topic that was lately used.
type setCache struct {
	mu    sync.Mutex
	trees map[wsn.Topic]*xpath.Document
}

// cachedTopics bounds the topics in all of those trees together.
const cachedTopics = 200_000

func (c *Catalog) setWith(topic []wsn.Name) *xpath.Document {
	key := wsn.TopicOf(topic...)
	if d, _ := c.find(topic); d != nil || topic == nil {
		key = ""
	}
	c.sets.mu.Lock()
	defer c.sets.mu.Unlock()
	if c.sets.trees[key] == nil {
		if c.sets.trees == nil || len(c.sets.trees)*(len(c.declared)+100) > cachedTopics {
			c.sets.trees = map[wsn.Topic]*xpath.Document{}
		}
		list := c.Declared()
		if key != "" {
			list = append(list, topic)
		}
		c.sets.trees[key], _ = xpath.Parse(TopicSet(list)) // which is well-formed
	}
	return c.sets.trees[key]
}

// Selects reports whether an expression of the XPath dialect selects a topic, or
// with subtopics one above it, in the set of the declared topics and that one.
func (c *Catalog) Selects(query *xpath.Expr, topic []wsn.Name, subtopics bool) (bool, error) {
	if len(topic) == 0 {
		return false, nil
	}
	selected, err := query.Evaluate(c.setWith(topic).Element(), xpath.Env{})
	nodes, _ := selected.(xpath.NodeSet)
	return slices.ContainsFunc(nodes, func(n xpath.Node) bool {
		depth := depthIn(topic, n)
		return depth == len(topic) || depth > 0 && subtopics
	}), err
}

// depthIn returns how many steps of a topic lead to a node of a TopicSet, or -1 if none do.
func depthIn(topic []wsn.Name, n xpath.Node) int {
	if n.Kind() != xpath.ElementNode {
		return -1
	}
	parent, _ := n.Parent()
	if parent.Kind() == xpath.RootNode {
		return 0
	}
	if depth := depthIn(topic, parent); 0 <= depth && depth < len(topic) && n.Name() == elementName(topic, depth) {
		return depth + 1
	}
	return -1
}

// CheckQuery is CheckExpression for the XPath dialect.
func (c *Catalog) CheckQuery(query *xpath.Expr, subtopics bool) error {
	selected, err := query.Evaluate(c.setWith(nil).Element(), xpath.Env{})
	if err != nil {
		return wsn.InvalidTopicExpression.Faultf("%v", err)
	}
	if c.fixed && !slices.ContainsFunc(selected.(xpath.NodeSet), func(n xpath.Node) bool {
		_, marked := n.Attr(topicMark)
		return marked || subtopics && n.Kind() == xpath.ElementNode
	}) {
		return wsn.TopicNotSupported.Faultf("the topic set is fixed, and the expression selects none of it")
	}
	return nil
}
