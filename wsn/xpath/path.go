package xpath

import (
	"slices"
	"strconv"
	"strings"
)

// step is one step of a location path.
type step struct {
	axis       axis
	test       func(Node) bool
	predicates []term
	// enough, if not 0, is the number that the first predicate is: no later node can pass.
	enough int
}

var nodeTypes = map[string]func(Node) bool{
	"node":                   func(Node) bool { return true },
	"text":                   func(n Node) bool { return n.Kind() == TextNode },
	"comment":                func(n Node) bool { return n.Kind() == CommentNode },
	"processing-instruction": func(n Node) bool { return n.Kind() == InstructionNode },
}

func anyNode(axis string) step { return step{axis: axes[axis], test: nodeTypes["node"]} }

var (
	contextNode = term{nodeSetKind, func(c context) Value { return NodeSet{c.node} }}
	rootNode    = term{nodeSetKind, func(c context) Value { return NodeSet{c.node.doc.Root()} }}
)

func (p *parser) atStep() bool {
	return p.kind == nameTest || p.kind == axisName || p.is("@") || p.is(".") || p.is("..") ||
		p.kind == caller && p.prefix == "" && nodeTypes[p.value] != nil
}

func (p *parser) path() term {
	switch start := p.start; {
	case p.atStep():
		return p.relative()
	case p.is("//"):
		return p.once(p.steps(rootNode))
	case p.accept("/"):
		if !p.atStep() {
			return rootNode
		}
		return p.once(p.steps(rootNode, p.step()))
	case p.kind == end || p.kind == symbol && !p.is("("):
		p.unexpected()
		return term{}
	default:
		t := p.primary()
		if p.is("[") {
			t = filtered(p.needNodes(start, t), p.predicates())
		}
		if p.is("/") || p.is("//") {
			t = p.steps(p.needNodes(start, t))
		}
		return t
	}
}

// relative is steps from the context node, and quicker for the usual one, which names a child.
func (p *parser) relative() term {
	named := p.kind == nameTest
	first := p.step()
	if !named || len(first.predicates) > 0 {
		return p.steps(contextNode, first)
	}
	test := first.test
	child := term{nodeSetKind, func(c context) Value {
		var found NodeSet
		c.spend(2)
		for n := range func(yield func(Node) bool) { children(c.node, yield) } {
			if c.spend(1); n.doc != nil && test(n) {
				found = append(found, n)
			}
		}
		return found
	}}
	if p.is("/") || p.is("//") {
		return p.steps(child)
	}
	return child
}

// once spares a path from the root, inside a predicate, from being followed again for each node.
func (p *parser) once(path term) term {
	if p.openPredicates == 0 {
		return path
	}
	return term{nodeSetKind, func(c context) Value {
		key := knownKey{&path, c.node.doc}
		if c.known[key] == nil {
			if c.known == nil {
				c.known = map[knownKey]Value{}
			}
			v := path.eval(c)
			c.known[key] = v
		}
		return c.known[key]
	}}
}

type knownKey struct {
	path *term
	doc  *Document
}

// steps reads the rest of a path that begins at from, and whose first steps are given.
func (p *parser) steps(from term, steps ...step) term {
	for p.is("/") || p.is("//") {
		if p.is("//") {
			steps = append(steps, anyNode("descendant-or-self"))
		}
		p.advance()
		steps = append(steps, p.step())
	}
	return term{nodeSetKind, func(c context) Value {
		set := nodes(from.eval(c))
		for i := range steps {
			set = steps[i].apply(c.run, set)
		}
		return set
	}}
}

func (p *parser) step() step {
	abbreviated := p.is(".") || p.is("..")
	s := p.bareStep()
	if abbreviated { // which takes no predicate
		return s
	}
	if rest := p.text[p.at:]; p.is("[") {
		number, _, _ := strings.Cut(rest, "]")
		s.enough, _ = strconv.Atoi(strings.Trim(number, whiteSpace))
	}
	s.predicates = p.predicates()
	return s
}

// bareStep reads a step up to its predicates.
func (p *parser) bareStep() step {
	s := step{axis: axes["child"]}
	switch {
	case p.accept("."):
		return anyNode("self")
	case p.accept(".."):
		return anyNode("parent")
	case p.accept("@"):
		s.axis = axes["attribute"]
	case p.kind == axisName:
		if s.axis = axes[p.value]; s.axis.walk == nil {
			p.failf("there is no axis %.40q", p.value)
		}
		p.kind = symbol // so that "::" and the name after it are read as such
		p.advance()
		p.expect("::")
	}
	s.test = p.nodeTest(s.axis.principal)
	return s
}

func (p *parser) nodeTest(principal Kind) func(Node) bool {
	if test := nodeTypes[p.value]; p.kind == caller && p.prefix == "" && test != nil {
		instruction := p.value == "processing-instruction"
		p.advance()
		if p.expect("("); instruction && p.kind == literal {
			target := p.value
			test = func(n Node) bool { return n.Kind() == InstructionNode && n.name().local == target }
			p.advance()
		}
		p.expect(")")
		return test
	}
	if p.kind != nameTest {
		p.failf("expected a name or a node test, but %s", p.found())
	}
	want, anyLocal := p.expandedName(), p.value == "*"
	anySpace := anyLocal && p.prefix == ""
	if p.prefix == "" && principal == ElementNode {
		want.Space = p.scope.ElementSpace
	}
	p.advance()
	return func(n Node) bool {
		name := n.name()
		return n.Kind() == principal && (anyLocal || name.local == want.Local) && (anySpace || name.space == want.Space)
	}
}

func (p *parser) predicates() (list []term) {
	for p.accept("[") {
		p.openPredicates++
		list = append(list, p.expression())
		p.openPredicates--
		p.expect("]")
	}
	return list
}

func (s *step) apply(r *run, from NodeSet) NodeSet {
	c := &struct { // in one piece, since all that collect touches is allocated
		found  []Node
		before int
		few    [2]Node
	}{}
	c.found = c.few[:0]
	collect := func(n Node) bool {
		if r.spend(1); n.doc != nil && s.test(n) {
			c.found = append(c.found, n)
		}
		return s.enough <= 0 || len(c.found)-c.before < s.enough
	}
	r.spend(1 + len(from))
	for _, n := range from {
		c.before = len(c.found)
		s.axis.walk(n, collect)
		c.found = c.found[:c.before+len(r.keep(c.found[c.before:], s.predicates))]
		if s.axis.reverse {
			slices.Reverse(c.found[c.before:])
		}
	}
	return r.ordered(c.found)
}

func filtered(set term, predicates []term) term {
	return term{nodeSetKind, func(c context) Value { return NodeSet(c.keep(slices.Clone(nodes(set.eval(c))), predicates)) }}
}

// keep removes the nodes that fail the predicates, in place.
func (r *run) keep(list []Node, predicates []term) []Node {
	for _, predicate := range predicates {
		r.spend(1 + len(list))
		kept := list[:0]
		for i, n := range list {
			v := predicate.eval(context{r, n, i + 1, len(list)})
			if position, ok := v.(float64); ok && position == float64(i+1) || !ok && Boolean(v) {
				kept = append(kept, n)
			}
		}
		list = kept
	}
	return list
}
