package xpath

import (
	"slices"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// maxNesting bounds brackets within brackets, and so the stack.
const maxNesting = 200

// parser compiles by recursive descent.
type parser struct {
	lexer
	scope                   Scope
	nesting, openPredicates int
}

// precedence has the binary operators, from the loosest to the tightest.
var precedence = [][]string{{"or"}, {"and"}, {"=", "!="}, {"<", "<=", ">", ">="}, {"+", "-"}, {"*", "div", "mod"}}

func (p *parser) expression() term {
	if p.nesting++; p.nesting > maxNesting {
		p.failf("brackets nest deeper than the limit of %d", maxNesting)
	}
	t := p.binary(0)
	p.nesting--
	return t
}

func (p *parser) binary(level int) term {
	if level == len(precedence) {
		return p.unary()
	}
	left := p.binary(level + 1)
	for p.kind == symbol && slices.Contains(precedence[level], p.value) {
		operator := p.value
		p.advance()
		left = operate(operator, left, p.binary(level+1))
	}
	return left
}

func (p *parser) unary() term {
	signs := 0
	for p.accept("-") {
		signs++
	}
	t := p.union()
	if signs == 0 {
		return t
	}
	return operate("*", constant(numberKind, float64(1-signs%2*2)), t)
}

func (p *parser) union() term {
	start := p.start
	first := p.path()
	if !p.is("|") {
		return first
	}
	sets := []term{p.needNodes(start, first)}
	for p.accept("|") {
		start := p.start
		sets = append(sets, p.needNodes(start, p.path()))
	}
	return term{nodeSetKind, func(c context) Value {
		var all []Node
		for _, set := range sets {
			more := nodes(set.eval(c))
			c.spend(1 + len(more))
			all = append(all, more...)
		}
		return c.ordered(all)
	}}
}

func (p *parser) needNodes(start int, t term) term {
	if t.kind != nodeSetKind && t.kind != anyKind {
		p.failAt(start, "a node-set is needed here")
	}
	return t
}

func constant(kind kind, v Value) term { return term{kind, func(context) Value { return v }} }

func (p *parser) primary() (t term) {
	switch p.kind {
	case literal:
		t = constant(stringKind, p.value)
	case numeral:
		t = constant(numberKind, Number(p.value))
	case variable:
		t = p.variable()
	case caller:
		return p.call()
	default:
		p.expect("(")
		t = p.expression()
		p.expect(")")
		return t
	}
	p.advance()
	return t
}

func (p *parser) variable() term {
	name := p.expandedName()
	if p.scope.Variable == nil || !p.scope.Variable(name) {
		p.failf("the variable $%.80s is not declared", name)
	}
	return term{anyKind, func(c context) Value {
		if c.Variable == nil {
			failf("the variable $%s has no value", name)
		}
		return c.adopt(c.Variable(name))
	}}
}

func (p *parser) expandedName() wsn.Name {
	name := wsn.Name{Local: p.value}
	switch {
	case p.prefix == "":
		return name
	case p.prefix == "xml":
		name.Space = xml.Namespace
	case p.scope.Namespace != nil:
		name.Space = p.scope.Namespace(p.prefix)
	}
	if name.Space == "" {
		p.failf("the prefix %.80q is not declared", p.prefix)
	}
	return name
}

func (p *parser) call() term {
	start, name := p.start, p.expandedName()
	f, known := core[name.Local]
	if !known || name.Space != "" {
		extension, declared := p.scope.Functions[name]
		if !declared {
			p.failf("there is no function %.80s()", name)
		}
		f = function{anyKind, extension.MinArgs, extension.MaxArgs, false, func(c context, args []Value) Value {
			return c.adopt(extension.Call(c.Env, c.node, args))
		}}
	}
	p.advance()
	p.expect("(")
	var args []term
	for !p.is(")") {
		if len(args) > 0 && !p.accept(",") {
			break
		}
		start := p.start
		arg := p.expression()
		if args = append(args, arg); f.takesNodes {
			p.needNodes(start, arg)
		}
	}
	p.expect(")")
	if len(args) < f.least || len(args) > f.most && f.most >= 0 {
		p.failAt(start, "%.80s() cannot take %d arguments", name, len(args))
	}
	return f.applyTo(args)
}
