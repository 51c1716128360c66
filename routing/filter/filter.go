// Package filter applies the XPath filters of subscriptions to messages. It is
// Belfry's own, and no part of the offered API.
package filter

import (
	"sync/atomic"
	"unique"

	"github.com/belfry-mq/belfry/routing/catalog"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// Filter is what a subscription asks beyond what the routing table decides. The
// nil Filter passes everything.
type Filter struct {
	// By soap.Subject.
	queries    [3][]*xpath.Expr
	equalities []equality
	subtopics  bool
	producer   atomic.Pointer[verdict]
}

// Compile returns the filter of queries. With subtopics, a topic includes those below it.
func Compile(queries []soap.Query, subtopics bool) (*Filter, error) {
	if len(queries) == 0 {
		return nil, nil
	}
	f := &Filter{subtopics: subtopics}
	for _, q := range queries {
		compiled, err := q.Compile()
		if err != nil {
			return nil, err
		}
		f.queries[q.About] = append(f.queries[q.About], compiled)
	}
	f.equalities = equalitiesOf(f.queries[soap.AboutMessage])
	return f, nil
}

// World is what filters look at beside a message.
type World struct {
	Catalog *catalog.Catalog
	// Properties returns the broker's resource properties.
	Properties func() *xpath.Document
}

// Message is one message on its way through many filters, in one goroutine.
type Message struct {
	Topic    []wsn.Name
	Payload  wsn.Element
	tree     *xpath.Document
	readings map[unique.Handle[string]]reading // by the keys of fields
}

// Tree builds the tree of the payload, which must be well-formed, the first time that it is asked.
func (m *Message) Tree() *xpath.Document {
	if m.tree == nil {
		m.tree, _ = xpath.Parse(m.Payload.Standalone())
	}
	return m.tree
}

// Passes fails only if a query runs out of steps, and no equality settles the matter.
// So the answer is the same whether or not an Index has been asked first.
func (f *Filter) Passes(m *Message, world World) (bool, error) {
	if f == nil {
		return true, nil
	}
	passes, err := f.run(m, world)
	if err != nil && f.ruledOut(m) {
		return false, nil
	}
	return passes, err
}

func (f *Filter) run(m *Message, world World) (bool, error) {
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
