package selector

import (
	"cmp"
	"math"
	"math/bits"
	"strings"
)

type kind uint8

// The zero kind is that of NULL in a value, and of whatever a property may have in an expression.
const (
	unknown kind = iota
	boolean
	integer
	fraction
	text
)

// value is a property's, without the allocations of an interface.
type value struct {
	kind
	whole  int64 // or 1 for true
	number float64
	text   string
}

var null, no, yes = value{}, value{kind: boolean}, value{kind: boolean, whole: 1}

func valueOf(property any) value {
	switch v := property.(type) {
	case bool:
		return truth(v)
	case int64:
		return value{kind: integer, whole: v, number: float64(v)}
	case float64:
		return approximate(v)
	case string:
		return value{kind: text, text: v}
	}
	return null
}

func truth(holds bool) value {
	if holds {
		return yes
	}
	return no
}

func approximate(number float64) value {
	if math.IsNaN(number) {
		return null
	}
	return value{kind: fraction, number: number}
}

func (k kind) numeric() bool { return k == integer || k == fraction }

func not(v value) value {
	if v.kind != boolean {
		return null
	}
	return truth(v.whole == 0)
}

// junction is AND if no decides, and OR if yes does.
func junction(decisive value, operands []evaluator, p Properties) value {
	result := not(decisive)
	for _, operand := range operands {
		if v := operand(p); v.kind != boolean {
			result = null
		} else if v.whole == decisive.whole {
			return decisive
		}
	}
	return result
}

// comparisons says which orders each operator takes: less, equal and greater.
var comparisons = map[string][3]bool{
	"=": {false, true, false}, "<>": {true, false, true}, "!=": {true, false, true},
	"<": {true, false, false}, "<=": {true, true, false}, ">": {false, false, true}, ">=": {false, true, true},
}

// compare is false for values of unlike types, as JMS has it.
func compare(takes [3]bool, a, b value) value {
	switch {
	case a.kind == unknown || b.kind == unknown:
		return null
	case a.kind == text && b.kind == text:
		return truth(takes[1+strings.Compare(a.text, b.text)])
	case a.kind == b.kind && a.kind != fraction:
		return truth(takes[1+cmp.Compare(a.whole, b.whole)])
	case a.numeric() && b.numeric():
		return truth(takes[1+cmp.Compare(a.number, b.number)])
	}
	return no
}

// calculate keeps to integers while they hold the result. A division by zero is NULL.
func calculate(operator byte, a, b value) value {
	if !a.numeric() || !b.numeric() || operator == '/' && b.number == 0 {
		return null
	}
	var whole int64
	var number float64
	var fits bool
	switch operator {
	case '+':
		whole, number = a.whole+b.whole, a.number+b.number
		fits = whole > a.whole == (b.whole > 0)
	case '-':
		whole, number = a.whole-b.whole, a.number-b.number
		fits = whole < a.whole == (b.whole > 0)
	case '*':
		whole, number = a.whole*b.whole, a.number*b.number
		high, low := bits.Mul64(magnitude(a.whole), magnitude(b.whole))
		fits = high == 0 && low <= math.MaxInt64
	default:
		number, fits = a.number/b.number, b.kind == integer && (a.whole != math.MinInt64 || b.whole != -1)
		if fits {
			whole = a.whole / b.whole
		}
	}
	if fits && a.kind == integer && b.kind == integer {
		return value{kind: integer, whole: whole, number: float64(whole)}
	}
	return approximate(number)
}

func magnitude(n int64) uint64 { return uint64(max(n, -n)) }

// In the pattern of a LIKE, these stand for "_" and "%".
const anyOne, anyRun rune = -1, -2

// like goes back only to the last "%", and so takes no longer than the two lengths multiplied.
func like(pattern []rune, subject string) bool {
	runes := []rune(subject)
	p, s, lastRun, resume := 0, 0, -1, 0
	for s < len(runes) {
		switch {
		case p < len(pattern) && pattern[p] == anyRun:
			lastRun, resume, p = p, s, p+1
		case p < len(pattern) && (pattern[p] == anyOne || pattern[p] == runes[s]):
			p, s = p+1, s+1
		case lastRun < 0:
			return false
		default:
			resume++
			p, s = lastRun+1, resume
		}
	}
	for p < len(pattern) && pattern[p] == anyRun {
		p++
	}
	return p == len(pattern)
}
