// Package catalog is what operators have said about topics: namespace documents
// and aggregates. It is Belfry's own, and no part of the offered API.
package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/topics/clark"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// Catalog never changes, and is safe for concurrent use.
type Catalog struct {
	// fixed allows only declared topics.
	fixed      bool
	namespaces map[string]*Namespace
	root       *node
	// extensions has where each extension topic hangs.
	extensions map[wsn.Name][]wsn.Name
	declared   [][]wsn.Name
	aggregates map[wsn.Topic]topics.Expression
	sets       setCache
}

// node is a declared topic, or has no definition if it only leads to one.
type node struct {
	*definition
	children map[wsn.Name]*node
}

// New returns the catalog of some namespaces, and of aggregates, whose names
// and expressions have their namespaces in braces.
func New(namespaces []*Namespace, aggregates map[string]string, fixed bool) (*Catalog, error) {
	c := &Catalog{fixed: fixed, namespaces: map[string]*Namespace{}, root: new(node), extensions: map[wsn.Name][]wsn.Name{}}
	for _, ns := range namespaces {
		c.namespaces[ns.URI] = ns
		for _, d := range ns.roots {
			if d.parent != nil {
				c.extensions[wsn.Name{Space: ns.URI, Local: d.name}] = d.parent
			}
			c.declare(d.parent, ns.URI, d)
		}
	}
	// An extension's parent must be reachable by itself, which also rules out cycles.
	for _, topic := range c.declared {
		if parent, ok := c.extensions[topic[len(topic)-1]]; ok && slices.Equal(parent, topic[:len(topic)-1]) {
			if err := c.checkExtension(topic, parent); err != nil {
				return nil, fmt.Errorf("the extension topic %s cannot hang there: %w", topic[len(topic)-1], err)
			}
		} else if len(topic) > clark.MaxSteps {
			return nil, fmt.Errorf("the topic %.200s has more than %d steps", wsn.TopicOf(topic...), clark.MaxSteps)
		}
	}
	return c, c.addAggregates(aggregates)
}

func (c *Catalog) declare(parent []wsn.Name, space string, d *definition) {
	topic, at := append(slices.Clip(parent), wsn.Name{Space: space, Local: d.name}), c.root
	for _, step := range topic {
		if at.children == nil {
			at.children = map[wsn.Name]*node{}
		}
		at.children[step] = cmp.Or(at.children[step], new(node))
		at = at.children[step]
	}
	at.definition, c.declared = d, append(c.declared, topic)
	for _, child := range d.children {
		c.declare(topic, space, child)
	}
}

func (c *Catalog) checkExtension(topic, parent []wsn.Name) error {
	if parent[len(parent)-1].Space == topic[len(topic)-1].Space {
		return errors.New("its parent is in its own namespace")
	}
	d, err := c.find(parent)
	if d != nil && d.final {
		return fmt.Errorf("%s is final", wsn.TopicOf(parent...))
	}
	return err
}

// find returns a topic's definition, which is nil if it has none, or says why
// the namespaces forbid the topic.
func (c *Catalog) find(topic []wsn.Name) (*definition, error) {
	at := c.root
	for i, step := range topic {
		next := at.children[step]
		if next == nil || next.definition == nil {
			parent, extends := c.extensions[step]
			switch ns := c.namespaces[step.Space]; {
			case at.definition != nil && at.final:
				return nil, fmt.Errorf("%.200s is final, and has no child %.80s", wsn.TopicOf(topic[:i]...), step.Local)
			case i > 0 && topic[i-1].Space == step.Space:
			case extends:
				return nil, fmt.Errorf("%s is an extension topic, and is reached only through %s", step, wsn.TopicOf(parent...))
			case ns != nil && ns.Final:
				return nil, fmt.Errorf("the namespace %s is final, and has no topic %.80s there", ns.URI, step.Local)
			}
		}
		at = cmp.Or(next, &undeclared)
	}
	return at.definition, nil
}

var undeclared node

// Check returns a fault if a topic may not be used.
func (c *Catalog) Check(topic []wsn.Name) error {
	_, err := c.check(topic)
	return err
}

func (c *Catalog) check(topic []wsn.Name) (*definition, error) {
	d, err := c.find(topic)
	if err == nil && d == nil && c.fixed && len(topic) > 0 {
		err = errors.New("the topic set is fixed, and it is not declared")
	}
	if err != nil {
		return nil, wsn.TopicNotSupported.Faultf("the topic %.200s is not supported: %v", wsn.TopicOf(topic...), err)
	}
	return d, nil
}

// CheckMessage is Check for a message, whose payload must suit its topic too.
// It calls tree only for a topic that has a MessagePattern.
func (c *Catalog) CheckMessage(topic []wsn.Name, payload wsn.Element, tree func() *xpath.Document) error {
	d, err := c.check(topic)
	if d == nil {
		return err
	}
	if d.messageTypes != nil {
		if name := nameOf(payload); !slices.Contains(d.messageTypes, name) {
			return wsn.Faultf("the topic %.200s takes %.400s, and not %.200s", wsn.TopicOf(topic...), fmt.Sprint(d.messageTypes), name)
		}
	}
	if d.pattern != nil {
		if ok, err := d.pattern.Holds(tree().Element()); !ok {
			return wsn.Faultf("the MessagePattern of the topic %.200s refuses the payload: %v", wsn.TopicOf(topic...), cmp.Or(err, errors.New("it is false")))
		}
	}
	return nil
}

func nameOf(payload wsn.Element) wsn.Name {
	s := xml.NewScanner(nil)
	s.Reset(payload.Standalone(), xml.NoLimits)
	s.Child(0)
	return wsn.Name{Space: string(s.Space()), Local: string(s.Local())}
}

// CheckExpression returns a fault if an expression names a forbidden topic, or
// selects nothing of a fixed set.
func (c *Catalog) CheckExpression(e topics.Expression) error {
	for _, path := range e.Paths() {
		if _, err := c.find(path.Stem()); err != nil {
			return c.Check(path.Stem())
		}
	}
	if c.fixed && !slices.ContainsFunc(c.declared, e.Matches) {
		return wsn.TopicNotSupported.Faultf("the topic set is fixed, and %.200s selects none of it", e)
	}
	return nil
}

// Declared returns the declared topics, aggregates included. Nobody may change them.
func (c *Catalog) Declared() [][]wsn.Name { return slices.Clip(c.declared) }
