package xpath

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Value is a NodeSet, a bool, a float64 or a string.
type Value = any

// NodeSet is nodes in document order, each once. Nobody may change one.
type NodeSet []Node

// Boolean converts as the function boolean() does.
func Boolean(v Value) bool {
	switch v := v.(type) {
	case NodeSet:
		return len(v) > 0
	case float64:
		return v != 0 && !math.IsNaN(v)
	case string:
		return v != ""
	}
	return v.(bool)
}

// String converts as the function string() does.
func String(v Value) string {
	switch v := v.(type) {
	case NodeSet:
		if len(v) == 0 {
			return ""
		}
		return v[0].Text()
	case bool:
		return strconv.FormatBool(v)
	case float64:
		if v == 0 { // of either sign
			return "0"
		}
		return strings.Replace(strings.TrimPrefix(strconv.FormatFloat(v, 'f', -1, 64), "+"), "Inf", "Infinity", 1)
	}
	return v.(string)
}

// Number converts as the function number() does.
func Number(v Value) float64 {
	switch v := v.(type) {
	case float64:
		return v
	case bool:
		if v {
			return 1
		}
		return 0
	}
	text := strings.Trim(String(v), whiteSpace)
	if unsigned := strings.TrimPrefix(text, "-"); unsigned == "" || numberLength(unsigned) != len(unsigned) {
		return math.NaN()
	}
	n, _ := strconv.ParseFloat(text, 64) // too large is infinite
	return n
}

const whiteSpace = " \t\r\n"

// numberLength returns how much of text is digits with at most one point, or 0.
func numberLength(text string) int {
	const digits = "0123456789"
	rest := strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(text, digits), "."), digits)
	if n := len(text) - len(rest); text[:n] != "." {
		return n
	}
	return 0
}

func nodes(v Value) NodeSet {
	set, ok := v.(NodeSet)
	if !ok {
		failf("%.40q is used as a node-set, and is none", String(v))
	}
	return set
}

// adopt checks a value that came from outside the package.
func (r *run) adopt(v Value, err error) Value {
	if err != nil {
		panic(failure{err})
	}
	switch v := v.(type) {
	case NodeSet:
		r.spend(len(v))
		return r.ordered(slices.Clone(v))
	case bool, float64, string:
	default:
		failf("a %T is no value in XPath", v)
	}
	return v
}

// ordered makes a NodeSet of nodes, in place.
func (r *run) ordered(list []Node) NodeSet {
	if !slices.IsSortedFunc(list, Node.compare) {
		r.spend(len(list))
		slices.SortFunc(list, Node.compare)
	}
	return slices.Compact(list)
}
