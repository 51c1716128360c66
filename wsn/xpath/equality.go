package xpath

import (
	"slices"
	"strconv"
)

// Equality says that Value is among the Values of a field.
type Equality struct {
	Field Field
	Value Value
}

// Equalities returns some that hold wherever the expression is true, with the same context
// node. They are not enough to make it true. Nobody may change them.
func (e *Expr) Equalities() []Equality { return e.equalities }

// MaxEqualities is the most that are looked for.
const MaxEqualities = 8

// surveyor reads an expression that is known to be valid, for its equalities. It steps over
// what it does not understand: to miss an equality costs time, but to invent one loses messages.
// Each method is given the path to its context node, and reads whole brackets.
type surveyor struct{ parser }

func equalitiesOf(text string, scope Scope) []Equality {
	s := &surveyor{parser{lexer: lexer{text: text}, scope: scope}}
	s.advance()
	return s.conjunction(new(trail))
}

func both(a, b []Equality) []Equality { return append(a, b[:min(len(b), MaxEqualities-len(a))]...) }

// conjunction reads a whole expression.
func (s *surveyor) conjunction(at *trail) (found []Equality) {
	alternatives := false
	for {
		if more := s.condition(at); s.atEndOf("and", "or") {
			found = both(found, more)
		}
		if s.skipTo("and", "or"); s.accept("or") {
			alternatives = true
		} else if !s.accept("and") {
			break
		}
	}
	if alternatives {
		return nil
	}
	return found
}

func (s *surveyor) atEndOf(operators ...string) bool {
	return s.kind == end || s.is(")") || s.is("]") || slices.ContainsFunc(operators, s.is)
}

// skipTo stops at one of the operators, or at the end of the expression that it is in.
func (s *surveyor) skipTo(operators ...string) {
	for depth := 0; depth > 0 || !s.atEndOf(operators...); s.advance() {
		if s.is("(") || s.is("[") {
			depth++
		} else if s.is(")") || s.is("]") {
			depth--
		}
	}
}

// condition reads what may be all of an operand of "and". If it is not, the result means nothing.
func (s *surveyor) condition(at *trail) []Equality {
	if s.acceptCall("boolean") || s.accept("(") {
		defer s.expect(")")
		return s.conjunction(at)
	}
	left, operator := s.operand(at), s.value
	if !slices.ContainsFunc([]string{"=", "!=", "<", "<=", ">", ">="}, s.accept) {
		return left.needs
	}
	right := s.operand(at)
	if left.literal != nil {
		left, right = right, left
	}
	switch {
	case right.literal == nil, left.asText && (operator != "=" || right.literal == ""): // true, perhaps, of no node
		return nil
	case operator == "=":
		return both(left.needs, left.path.equals(right.literal, s.scope))
	}
	return left.needs
}

// operand is a literal, a path, or neither.
type operand struct {
	literal Value
	path    *trail
	// needs must hold for the path to have a node.
	needs []Equality
	// asText says that the path stands for the text of its first node, or for "" if it has none.
	asText bool
}

func (s *surveyor) operand(at *trail) (o operand) {
	switch {
	case s.acceptCall("string"), s.acceptCall("normalize-space"):
		if o = s.location(at); !s.is(")") {
			o = operand{}
		}
		s.skipTo()
		s.expect(")")
		o.asText = true
	case s.kind == literal:
		o.literal = s.value
		s.advance()
	case s.kind == numeral:
		o.literal = Number(s.value)
		s.advance()
	case s.accept("-"):
		if s.kind == numeral {
			o.literal = -Number(s.value)
			s.advance()
		}
	default:
		o = s.location(at)
	}
	return o
}

func (s *surveyor) acceptCall(name string) bool {
	if s.kind != caller || s.prefix != "" || s.value != name {
		return false
	}
	s.advance()
	s.expect("(")
	return true
}

// location reads a location path, if one comes next.
func (s *surveyor) location(at *trail) (o operand) {
	if s.is("/") || s.is("//") {
		at = &trail{key: "root", rooted: true}
	} else if !s.atStep() {
		return o
	}
	for o.path = at; s.is("/") || s.is("//") || s.atStep(); {
		if s.accept("//") {
			o.path = o.path.then(anyNode("descendant-or-self"), "")
		} else if !s.accept("/") {
			o.path = o.path.then(s.keyedStep())
		}
		for s.accept("[") {
			o.needs = both(o.needs, s.conjunction(o.path))
			s.expect("]")
		}
	}
	return o
}

// keyedStep reads a step up to its predicates, and spells it with namespaces for prefixes.
func (s *surveyor) keyedStep() (_ step, key string) {
	again := s.parser
	bare := s.bareStep()
	for ; again.start < s.start; again.advance() {
		if again.kind == nameTest && again.prefix != "" {
			key += "{" + strconv.Quote(again.expandedName().Space)
		}
		key += strconv.Quote(again.value)
	}
	return bare, key
}
