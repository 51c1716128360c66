package xpath

import (
	"math"
	"slices"
)

var arithmetic = map[string]func(a, b float64) float64{
	"+":   func(a, b float64) float64 { return a + b },
	"-":   func(a, b float64) float64 { return a - b },
	"*":   func(a, b float64) float64 { return a * b },
	"div": func(a, b float64) float64 { return a / b },
	"mod": math.Mod,
}

func operate(operator string, left, right term) term {
	if calculate := arithmetic[operator]; calculate != nil {
		return term{numberKind, func(c context) Value {
			c.spend(1)
			return calculate(c.number(left.eval(c)), c.number(right.eval(c)))
		}}
	}
	return term{booleanKind, func(c context) Value {
		c.spend(1)
		switch operator {
		case "or":
			return Boolean(left.eval(c)) || Boolean(right.eval(c))
		case "and":
			return Boolean(left.eval(c)) && Boolean(right.eval(c))
		case "=", "!=":
			return c.equal(left.eval(c), right.eval(c), operator == "=")
		case "<", "<=":
			return c.less(left.eval(c), right.eval(c), operator == "<=")
		}
		return c.less(right.eval(c), left.eval(c), operator == ">=")
	}}
}

func is[T any](v Value) bool {
	_, ok := v.(T)
	return ok
}

// equal is "=", or else "!=", which is not its opposite: a node-set passes
// either if any of its nodes does.
func (r *run) equal(a, b Value, want bool) bool {
	if is[NodeSet](b) {
		a, b = b, a
	}
	set, isSet := a.(NodeSet)
	switch {
	case is[bool](a) || is[bool](b):
		return (Boolean(a) == Boolean(b)) == want
	case is[NodeSet](b):
		return r.equalSets(set, b.(NodeSet), want)
	case isSet:
		return slices.ContainsFunc(set, func(n Node) bool { return r.equal(n.Text(), b, want) })
	case is[float64](a) || is[float64](b):
		return (r.number(a) == r.number(b)) == want
	}
	return (r.text(a) == r.text(b)) == want
}

// equalSets takes time in proportion to the sum of the sets, not their product.
func (r *run) equalSets(a, b NodeSet, want bool) bool {
	texts := map[string]bool{}
	for _, n := range a {
		texts[r.text(n.Text())] = true
	}
	return len(a) > 0 && slices.ContainsFunc(b, func(n Node) bool {
		return texts[r.text(n.Text())] == want || !want && len(texts) > 1
	})
}

func (r *run) less(a, b Value, orEqual bool) bool {
	if is[NodeSet](a) && is[bool](b) || is[bool](a) && is[NodeSet](b) {
		a, b = Boolean(a), Boolean(b)
	}
	x, y := r.extreme(a, math.Min), r.extreme(b, math.Max)
	return x < y || orEqual && x == y
}

// extreme returns a value's number, or the one that pick prefers of a node-set's.
func (r *run) extreme(v Value, pick func(a, b float64) float64) float64 {
	set, ok := v.(NodeSet)
	if !ok {
		return r.number(v)
	}
	best := math.NaN()
	for _, n := range set {
		if x := r.number(n.Text()); math.IsNaN(best) {
			best = x
		} else if !math.IsNaN(x) {
			best = pick(best, x)
		}
	}
	return best
}
