package xpath

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

type function struct {
	result      kind
	least, most int
	takesNodes  bool
	call        func(c context, args []Value) Value
}

func (f function) applyTo(args []term) term {
	// Where the one argument may be left out, it is the context node.
	if f.result != anyKind && f.most == 1 && len(args) == 0 {
		args = []term{contextNode}
	}
	return term{f.result, func(c context) Value {
		c.spend(1 + len(args))
		values := make([]Value, len(args))
		for i, arg := range args {
			values[i] = arg.eval(c)
		}
		return f.call(c, values)
	}}
}

// core is the function library of XPath 1.0.
var core = map[string]function{
	"last":          {numberKind, 0, 0, false, func(c context, _ []Value) Value { return float64(c.size) }},
	"position":      {numberKind, 0, 0, false, func(c context, _ []Value) Value { return float64(c.position) }},
	"count":         {numberKind, 1, 1, true, func(_ context, a []Value) Value { return float64(len(nodes(a[0]))) }},
	"id":            {nodeSetKind, 1, 1, false, id},
	"local-name":    ofFirst(func(n Node) string { return n.name().local }),
	"namespace-uri": ofFirst(func(n Node) string { return n.name().space }),
	"name":          ofFirst(Node.qualifiedName),

	"string":           {stringKind, 0, 1, false, func(c context, a []Value) Value { return c.text(a[0]) }},
	"concat":           {stringKind, 2, -1, false, concat},
	"starts-with":      ofTwo(booleanKind, strings.HasPrefix),
	"contains":         ofTwo(booleanKind, strings.Contains),
	"substring-before": ofTwo(stringKind, func(s, mark string) string { return s[:max(0, strings.Index(s, mark))] }),
	"substring-after":  ofTwo(stringKind, func(s, mark string) string { _, after, _ := strings.Cut(s, mark); return after }),
	"substring":        {stringKind, 2, 3, false, substring},
	"string-length":    {numberKind, 0, 1, false, func(c context, a []Value) Value { return float64(utf8.RuneCountInString(c.text(a[0]))) }},
	"normalize-space":  {stringKind, 0, 1, false, normalizeSpace},
	"translate":        {stringKind, 3, 3, false, translate},

	"boolean": {booleanKind, 1, 1, false, func(_ context, a []Value) Value { return Boolean(a[0]) }},
	"not":     {booleanKind, 1, 1, false, func(_ context, a []Value) Value { return !Boolean(a[0]) }},
	"true":    {booleanKind, 0, 0, false, func(context, []Value) Value { return true }},
	"false":   {booleanKind, 0, 0, false, func(context, []Value) Value { return false }},
	"lang":    {booleanKind, 1, 1, false, lang},

	"number":  {numberKind, 0, 1, false, func(c context, a []Value) Value { return c.number(a[0]) }},
	"sum":     {numberKind, 1, 1, true, sum},
	"floor":   ofNumber(math.Floor),
	"ceiling": ofNumber(math.Ceil),
	"round":   ofNumber(round),
}

func ofFirst(f func(Node) string) function {
	return function{stringKind, 0, 1, true, func(c context, a []Value) Value {
		if set := nodes(a[0]); len(set) > 0 {
			return c.text(f(set[0]))
		}
		return ""
	}}
}

func ofTwo[T any](result kind, f func(a, b string) T) function {
	return function{result, 2, 2, false, func(c context, a []Value) Value { return f(c.text(a[0]), c.text(a[1])) }}
}

func ofNumber(f func(float64) float64) function {
	return function{numberKind, 1, 1, false, func(c context, a []Value) Value { return f(c.number(a[0])) }}
}

func (r *run) words(v Value) []string {
	text := r.text(v)
	r.spend(len(text) / 4)
	return strings.FieldsFunc(text, func(r rune) bool { return r < utf8.RuneSelf && strings.ContainsRune(whiteSpace, r) })
}

func (r *run) normalized(v Value) string { return strings.Join(r.words(v), " ") }

func normalizeSpace(c context, args []Value) Value { return c.normalized(args[0]) }

// id goes by xml:id, since without a DTD no other attribute is an ID.
func id(c context, args []Value) Value {
	wanted := map[string]bool{}
	want := func(v Value) {
		for _, word := range c.words(v) {
			wanted[word] = true
		}
	}
	if set, ok := args[0].(NodeSet); ok {
		for _, n := range set {
			want(n.Text())
		}
	} else {
		want(args[0])
	}
	var found NodeSet
	c.spend(len(c.node.doc.nodes))
	for n := range bind(descendants, c.node.doc.Root()) {
		if value, ok := n.Attr(wsn.Name{Space: xml.Namespace, Local: "id"}); ok && wanted[c.text(value)] {
			delete(wanted, value)
			found = append(found, n)
		}
	}
	return found
}

func concat(c context, args []Value) Value {
	var text strings.Builder
	for _, arg := range args {
		text.WriteString(c.text(arg))
	}
	return text.String()
}

func substring(c context, args []Value) Value {
	text, from, to := c.text(args[0]), round(c.number(args[1])), math.Inf(1)
	if len(args) == 3 {
		to = from + round(c.number(args[2]))
	}
	start, position := -1, 0.0
	for i := range text {
		position++
		if inside := position >= from && position < to; inside && start < 0 {
			start = i
		} else if !inside && start >= 0 {
			return text[start:i]
		}
	}
	if start < 0 {
		return ""
	}
	return text[start:]
}

func translate(c context, args []Value) Value {
	text, from, to := c.text(args[0]), []rune(c.text(args[1])), []rune(c.text(args[2]))
	c.spend(len(text)/2 + len(from) + len(to))
	changes := map[rune]rune{}
	for i := len(from) - 1; i >= 0; i-- { // so that the first mention wins
		if changes[from[i]] = -1; i < len(to) {
			changes[from[i]] = to[i]
		}
	}
	return strings.Map(func(r rune) rune {
		if changed, ok := changes[r]; ok {
			return changed
		}
		return r
	}, text)
}

func lang(c context, args []Value) Value {
	want := strings.ToLower(c.text(args[0]))
	for n := range bind(orSelf(ancestors), c.node) {
		c.spend(1)
		for a := range n.Attrs {
			if c.spend(1); a.Name() == (wsn.Name{Space: xml.Namespace, Local: "lang"}) {
				return strings.HasPrefix(strings.ToLower(c.text(a.Text()))+"-", want+"-")
			}
		}
	}
	return false
}

func sum(c context, args []Value) Value {
	total := 0.0
	for _, n := range nodes(args[0]) {
		total += c.number(n.Text())
	}
	return total
}

// round takes a half upwards, and keeps the sign of a zero.
func round(x float64) float64 {
	rounded := math.Floor(x)
	if x-rounded >= 0.5 {
		rounded++
	}
	return math.Copysign(rounded, x)
}
