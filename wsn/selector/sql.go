package selector

import (
	"slices"
	"strconv"
)

// Selector is a condition on properties. It never changes.
type Selector struct{ root expression }

type evaluator func(Properties) value

type expression struct {
	evaluate evaluator
	// kind is what it gives, as far as that is known. Any number is a fraction.
	kind
	offset int
	// It is this property, or this constant.
	property string
	constant any
	// It cannot be true without these.
	equalities []Equality
}

// Equality says that a property's Key is that of a value.
type Equality struct {
	Name  string
	Value any
}

// Holds reports whether it is true, and neither false nor unknown.
func (s *Selector) Holds(p Properties) bool { return s.root.evaluate(p) == yes }

// Equalities returns some without which it does not hold.
func (s *Selector) Equalities() []Equality { return s.root.equalities }

// maxDepth bounds the nesting of parentheses, signs and NOTs.
const maxDepth = 100

// parser keeps its first error, and finds the end after that.
type parser struct {
	source string
	token
	after, depth int
	err          *Error
}

// Compile reads a selector in SQL. Its error is an *Error.
func Compile(source string) (*Selector, error) {
	p := &parser{source: source}
	p.next()
	root := p.expect(p.disjunction(), boolean)
	if p.class != end {
		p.failf(p.offset, "%.40q does not belong here; AND or OR may be missing", p.text)
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Selector{root}, nil
}

func (p *parser) next() {
	if p.err == nil {
		p.token, p.after, p.err = scan(p.source, p.after)
	}
	if p.err != nil {
		p.class = end
	}
}

func (p *parser) failf(offset int, format string, args ...any) {
	if p.class = end; p.err == nil {
		p.err = errorAt(p.source, offset, format, args...)
	}
}

func (p *parser) take(symbols ...string) bool {
	found := p.class == symbol && slices.Contains(symbols, p.text)
	if found {
		p.next()
	}
	return found
}

func (p *parser) need(wanted string) {
	if !p.take(wanted) {
		p.failf(p.offset, "%s is missing", wanted)
	}
}

var kindNames = [...]string{boolean: "a condition", fraction: "a number", text: "text"}

func (p *parser) expect(e expression, wanted kind) expression {
	if e.kind != unknown && wanted != unknown && e.kind != wanted {
		p.failf(e.offset, "%s stands where %s is needed", kindNames[e.kind], kindNames[wanted])
	}
	return e
}

func condition(offset int, evaluate evaluator) expression {
	return expression{evaluate: evaluate, kind: boolean, offset: offset}
}

func (p *parser) disjunction() expression { return p.joined("OR", yes, p.conjunction) }

func (p *parser) conjunction() expression { return p.joined("AND", no, p.negation) }

func (p *parser) joined(operator string, decisive value, operand func() expression) expression {
	all := []expression{operand()}
	for p.take(operator) {
		all = append(all, p.expect(operand(), boolean))
	}
	if len(all) == 1 {
		return all[0]
	}
	return join(decisive, append([]expression{p.expect(all[0], boolean)}, all[1:]...)...)
}

func join(decisive value, all ...expression) expression {
	operands := make([]evaluator, len(all))
	e := condition(all[0].offset, func(p Properties) value { return junction(decisive, operands, p) })
	for i, operand := range all {
		if operands[i] = operand.evaluate; decisive == no {
			e.equalities = append(e.equalities, operand.equalities...)
		}
	}
	return e
}

func (p *parser) nested(inner func() expression) expression {
	if p.depth++; p.depth > maxDepth {
		p.failf(p.offset, "it is nested more than %d deep", maxDepth)
	}
	defer func() { p.depth-- }()
	return inner()
}

func (p *parser) negation() expression {
	if offset := p.offset; p.take("NOT") {
		return negated(offset, p.expect(p.nested(p.negation), boolean).evaluate)
	}
	return p.predicate()
}

func negated(offset int, inner evaluator) expression {
	return condition(offset, func(p Properties) value { return not(inner(p)) })
}

func (p *parser) predicate() expression {
	left, operator := p.sum(), p.text
	if _, compares := comparisons[operator]; compares && p.take(operator) {
		return p.comparison(operator, left, p.sum())
	}
	var e expression
	is := p.take("IS")
	negative := p.take("NOT")
	switch {
	case is:
		p.need("NULL")
		e = condition(left.offset, func(p Properties) value { return truth(left.evaluate(p).kind == unknown) })
	case p.take("BETWEEN"):
		low := p.sum()
		p.need("AND")
		e = join(no, p.comparison(">=", left, low), p.comparison("<=", left, p.sum()))
	case p.take("IN"):
		e = p.list(left)
	case p.take("LIKE"):
		e = p.like(p.expect(left, text))
	case negative:
		p.failf(p.offset, "BETWEEN, IN or LIKE is missing")
	default:
		return left
	}
	if negative {
		return negated(left.offset, e.evaluate)
	}
	return e
}

func (p *parser) comparison(operator string, left, right expression) expression {
	p.expect(right, left.kind)
	return compared(operator, left, right)
}

func compared(operator string, left, right expression) expression {
	takes, a, b := comparisons[operator], left.evaluate, right.evaluate
	e := condition(left.offset, func(p Properties) value { return compare(takes, a(p), b(p)) })
	for _, sides := range [][2]expression{{left, right}, {right, left}} {
		if operator == "=" && sides[0].property != "" && sides[1].constant != nil {
			e.equalities = []Equality{{sides[0].property, sides[1].constant}}
		}
	}
	return e
}

func (p *parser) list(left expression) expression {
	p.need("(")
	all := []expression{p.comparison("=", left, p.sum())}
	for p.take(",") {
		all = append(all, p.comparison("=", left, p.sum()))
	}
	if p.need(")"); len(all) == 1 {
		return all[0]
	}
	return join(yes, all...)
}

func (p *parser) quotedText(what string) (runes []rune, offset int) {
	if runes, offset = []rune(p.text), p.offset; p.class != quoted {
		p.failf(offset, "%s in single quotes is missing", what)
	}
	p.next()
	return runes, offset
}

func (p *parser) like(left expression) expression {
	written, offset := p.quotedText("a pattern")
	escape := []rune(nil)
	if p.take("ESCAPE") {
		var at int
		if escape, at = p.quotedText("a character"); len(escape) != 1 {
			p.failf(at, "the ESCAPE must be one character")
		}
	}
	var pattern []rune
	for i := 0; i < len(written); i++ {
		switch r := written[i]; {
		case slices.Contains(escape, r) && i+1 == len(written):
			p.failf(offset, "the pattern ends with its ESCAPE")
		case slices.Contains(escape, r):
			i++
			pattern = append(pattern, written[i])
		case r == '%' || r == '_':
			pattern = append(pattern, map[rune]rune{'%': anyRun, '_': anyOne}[r])
		default:
			pattern = append(pattern, r)
		}
	}
	subject := left.evaluate
	return condition(left.offset, func(p Properties) value {
		if v := subject(p); v.kind != unknown {
			return truth(v.kind == text && like(pattern, v.text))
		}
		return null
	})
}

func (p *parser) sum() expression { return p.arithmetic(p.product, "+", "-") }

func (p *parser) product() expression { return p.arithmetic(p.signed, "*", "/") }

func (p *parser) arithmetic(operand func() expression, operators ...string) expression {
	left := operand()
	for operator := p.text; p.take(operators...); operator = p.text {
		left = calculated(operator[0], p.expect(left, fraction), p.expect(operand(), fraction))
	}
	return left
}

func calculated(operator byte, left, right expression) expression {
	a, b := left.evaluate, right.evaluate
	return expression{evaluate: func(p Properties) value { return calculate(operator, a(p), b(p)) }, kind: fraction, offset: left.offset}
}

func (p *parser) signed() expression {
	offset, sign := p.offset, p.text
	if !p.take("+", "-") {
		return p.primary()
	} else if p.class == number {
		p.text, p.offset = sign+p.text, offset
		return p.primary()
	}
	return calculated(sign[0], literal(offset, int64(0)), p.expect(p.nested(p.signed), fraction))
}

func (p *parser) primary() expression {
	t := p.token
	switch {
	case p.take("("):
		defer p.need(")")
		return p.nested(p.disjunction)
	case p.take("TRUE", "FALSE"):
		return literal(t.offset, t.text == "TRUE")
	case p.take("NULL"):
		return literal(t.offset, nil)
	case t.class == symbol || t.class == end:
		p.failf(t.offset, "a property or a value is missing")
		return literal(t.offset, nil)
	}
	p.next()
	switch t.class {
	case quoted:
		return literal(t.offset, t.text)
	case name:
		if CheckName(t.text) != nil {
			p.failf(t.offset, "%.40q is no name of a property; text goes in single quotes", t.text)
		}
		return property(t.offset, t.text)
	}
	if whole, err := strconv.ParseInt(t.text, 10, 64); err == nil {
		return literal(t.offset, whole)
	}
	approximation, err := strconv.ParseFloat(t.text, 64)
	if err != nil {
		p.failf(t.offset, "the number is too large")
	}
	return literal(t.offset, approximation)
}

func property(offset int, name string) expression {
	return expression{evaluate: func(p Properties) value { return valueOf(p[name]) }, offset: offset, property: name}
}

func literal(offset int, constant any) expression {
	v := valueOf(constant)
	e := expression{evaluate: func(Properties) value { return v }, kind: v.kind, offset: offset, constant: constant}
	if v.numeric() {
		e.kind = fraction
	}
	return e
}
