// Package filter applies the filters of subscriptions to messages. It is
// Belfry's own, and no part of the offered API.
package filter

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync/atomic"
	"unique"

	"github.com/belfry-mq/belfry/routing/catalog"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/selector"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// Filter is what a subscription asks beyond what the routing table decides. The
// nil Filter passes everything.
type Filter struct {
	// By soap.Subject.
	queries    [3][]*xpath.Expr
	selectors  []*selector.Selector
	regexes    []*topics.Regex
	equalities []equality
	// digest is the same for equal filters.
	digest    digest
	subtopics bool
	producer  atomic.Pointer[verdict]
}

// Compile returns the filter of queries. With subtopics, a topic includes those below it.
func Compile(queries []soap.Query, subtopics bool) (*Filter, error) {
	if len(queries) == 0 {
		return nil, nil
	}
	f := &Filter{subtopics: subtopics}
	for _, q := range queries {
		if err := f.add(q); err != nil {
			return nil, err
		}
	}
	sum := sha256.New()
	for _, q := range queries {
		fmt.Fprintf(sum, "%d %q %q %t %t\n", q.About, q.Text, q.Namespaces, q.ItemFilter, subtopics)
	}
	f.equalities, f.digest = f.findEqualities(), digest(sum.Sum(nil))
	return f, nil
}

type digest [16]byte

func (f *Filter) add(q soap.Query) error {
	switch q.About {
	case soap.BySQL, soap.ByTags:
		compiled, err := q.Selector()
		f.selectors = append(f.selectors, compiled)
		return err
	case soap.ByRegex:
		compiled, err := topics.CompileRegex(q.Text)
		f.regexes = append(f.regexes, compiled)
		return err
	}
	compiled, err := q.Compile()
	f.queries[q.About] = append(f.queries[q.About], compiled)
	return err
}

// World is what filters look at beside a message.
type World struct {
	Catalog *catalog.Catalog
	// Properties returns the broker's resource properties.
	Properties func() *xpath.Document
}

// Message is one message on its way through many filters, in one goroutine.
type Message struct {
	Topic      []wsn.Name
	Payload    wsn.Element
	Properties selector.Properties
	// Evaluated counts the filters that have been run on it.
	Evaluated int

	text string // of the topic
	// first spares the usual message, which meets one filter, the map of outcomes.
	first    outcome
	outcomes map[digest]outcome
	tree     *xpath.Document
	readings map[unique.Handle[string]]reading // by the keys of fields
}

type outcome struct {
	of     digest
	passes bool
	err    error
}

func (m *Message) topicText() string {
	if m.text == "" {
		m.text = string(wsn.TopicOf(m.Topic...))
	}
	return m.text
}

// Tree builds the tree of the payload, which must be well-formed, the first time that it is asked.
func (m *Message) Tree() *xpath.Document {
	if m.tree == nil {
		m.tree, _ = xpath.Parse(m.Payload.Standalone())
	}
	return m.tree
}

// Passes fails only if a query runs out of steps, and no equality settles the matter. So the answer
// is the same whether or not an Index has been asked first. Of equal filters, only the first is run.
func (f *Filter) Passes(m *Message, world World) (bool, error) {
	if f == nil {
		return true, nil
	} else if m.Evaluated > 0 && m.first.of == f.digest {
		return m.first.passes, m.first.err
	} else if o, known := m.outcomes[f.digest]; known {
		return o.passes, o.err
	}
	o := outcome{of: f.digest}
	if o.passes, o.err = f.run(m, world); o.err != nil && f.ruledOut(m) {
		o.err = nil
	}
	switch m.Evaluated++; m.Evaluated {
	case 1:
		m.first = o
	case 2:
		m.outcomes = map[digest]outcome{f.digest: o}
	default:
		m.outcomes[f.digest] = o
	}
	return o.passes, o.err
}

func (f *Filter) run(m *Message, world World) (bool, error) {
	if slices.ContainsFunc(f.selectors, func(s *selector.Selector) bool { return !s.Holds(m.Properties) }) ||
		slices.ContainsFunc(f.regexes, func(r *topics.Regex) bool { return m.Topic == nil || !r.Matches(m.topicText()) }) {
		return false, nil
	}
	for _, query := range f.queries[soap.AboutTopic] {
		if ok, err := world.Catalog.Selects(query, m.Topic, f.subtopics); !ok {
			return false, err
		}
	}
	if ok, err := f.likesProducer(world); !ok {
		return false, err
	}
	// The payload is both the context node and the document element.
	for _, query := range f.queries[soap.AboutMessage] {
		if ok, err := query.Holds(m.Tree().Element()); !ok {
			return false, err
		}
	}
	return true, nil
}

// Check returns a fault if the filter is seen not to work, before any message.
func (f *Filter) Check(world World) error {
	if f == nil {
		return nil
	}
	for _, query := range f.queries[soap.AboutTopic] {
		if err := world.Catalog.CheckQuery(query); err != nil {
			return err
		}
	}
	if _, err := f.likesProducer(world); err != nil {
		return wsn.InvalidProducerPropertiesExpression.Faultf("%v", err)
	}
	return nil
}

// verdict is that of the ProducerProperties on one state of the properties.
type verdict struct {
	on     uint64
	passes bool
	err    error
}

func (f *Filter) likesProducer(world World) (bool, error) {
	queries := f.queries[soap.AboutProperties]
	if queries == nil {
		return true, nil
	}
	tree, v := world.Properties(), f.producer.Load()
	if v == nil || v.on != tree.Serial() {
		v = &verdict{on: tree.Serial(), passes: true}
		for i := 0; i < len(queries) && v.passes; i++ {
			v.passes, v.err = queries[i].Holds(tree.Element())
		}
		f.producer.Store(v)
	}
	return v.passes, v.err
}
