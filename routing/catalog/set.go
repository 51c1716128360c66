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

// selection is the topics that a query selects in a TopicSet, members or not.
type selection map[wsn.Topic]bool

func selectIn(set *xpath.Document, query *xpath.Expr) (selection, error) {
	result, err := query.Evaluate(set.Element(), xpath.Env{})
	nodes, _ := result.(xpath.NodeSet)
	selected := selection{}
	for _, n := range nodes {
		if topic := topicAt(n); topic != nil {
			selected[wsn.TopicOf(topic...)] = true
		}
	}
	return selected, err
}

// topicAt is the inverse of elementName. It is nil for a node that is no topic's.
func topicAt(n xpath.Node) []wsn.Name {
	parent, _ := n.Parent()
	if n.Kind() != xpath.ElementNode || parent.Kind() == xpath.RootNode {
		return nil
	}
	topic, name := topicAt(parent), n.Name()
	if name.Space == "" && topic != nil {
		name.Space = topic[len(topic)-1].Space
	}
	return append(topic, name)
}

func treeOf(list [][]wsn.Name) *xpath.Document {
	tree, _ := xpath.Parse(TopicSet(list)) // which is well-formed
	return tree
}

// setCache has the set of the declared topics, and what queries have lately selected in it.
type setCache struct {
	mu       sync.Mutex
	tree     *xpath.Document
	selected map[*xpath.Expr]selection
	size     int
}

// cachedTopics bounds all of those selections together.
const cachedTopics = 500_000

func (c *Catalog) selectDeclared(query *xpath.Expr) (selection, error) {
	cache := &c.sets
	cache.mu.Lock()
	if cache.tree == nil {
		cache.tree = treeOf(c.declared)
	}
	tree, selected := cache.tree, cache.selected[query]
	cache.mu.Unlock()
	if selected != nil {
		return selected, nil
	}
	selected, err := selectIn(tree, query)
	if err != nil {
		return nil, err
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.size += 10 + len(selected); cache.selected == nil || cache.size > cachedTopics {
		cache.selected, cache.size = map[*xpath.Expr]selection{}, 0
	}
	cache.selected[query] = selected
	return selected, nil
}

// Selects reports whether an expression of the XPath dialect selects a topic or,
// with subtopics, one above it. A topic that is not declared is judged in a set
// of its own, so that its cost does not grow with the catalog.
func (c *Catalog) Selects(query *xpath.Expr, topic []wsn.Name, subtopics bool) (bool, error) {
	var alone selection
	for depth := len(topic); depth > 0 && (subtopics || depth == len(topic)); depth-- {
		selected, err := alone, error(nil)
		if d, _ := c.find(topic[:depth]); d != nil {
			selected, err = c.selectDeclared(query)
		} else if alone == nil {
			alone, err = selectIn(treeOf([][]wsn.Name{topic}), query)
			selected = alone
		}
		if selected[wsn.TopicOf(topic[:depth]...)] || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// CheckQuery is CheckExpression for the XPath dialect, which names no topic as such.
func (c *Catalog) CheckQuery(query *xpath.Expr) error {
	selected, err := c.selectDeclared(query)
	if err != nil {
		return wsn.InvalidTopicExpression.Faultf("%v", err)
	}
	if c.fixed && !slices.ContainsFunc(c.declared, func(topic []wsn.Name) bool { return selected[wsn.TopicOf(topic...)] }) {
		return wsn.TopicNotSupported.Faultf("the topic set is fixed, and the expression selects none of it")
	}
	return nil
}
