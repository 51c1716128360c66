package pde

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/belfry-mq/belfry/wsn/yamlfile"
)

// value is one thing that a rule accepts in a field.
type value struct {
	// text is what the field must be, unless the value is numeric.
	text string
	// A numeric value accepts from <= x < to. An infinite end is open.
	numeric  bool
	from, to float64
	// word is the cell of the word that a truth value accepts beside its number, or textCell.
	word int
}

// after turns "above x" into "at least after(x)", so that all ranges have one form.
func after(x float64) float64 { return math.Nextafter(x, math.Inf(1)) }

func point(x float64, word int) value { return value{numeric: true, from: x, to: after(x), word: word} }

func (r *reader) value(n *yaml.Node, what string) value {
	if yamlfile.Resolve(n).Kind == yaml.MappingNode {
		return r.numericRange(n)
	}
	text := r.Text(n, what)
	if yamlfile.Resolve(n).Style != 0 { // quoted
		return value{text: text}
	}
	switch word := truthCell(text); word {
	case trueCell:
		return point(1, word)
	case falseCell:
		return point(0, word)
	}
	if x, ok := parseNumber(text); ok && !isIdentifier(text) && !math.IsInf(x, 0) {
		return point(x, textCell)
	}
	return value{text: text}
}

func (r *reader) numericRange(n *yaml.Node) value {
	keys := r.Keys(n, "a range", "min", "max", "above", "below")
	end := func(inclusive, exclusive string, open float64) (x float64, included bool) {
		switch in, ex := keys[inclusive], keys[exclusive]; {
		case in != nil && ex != nil:
			r.Failf(n, "a range has %s or %s, not both", inclusive, exclusive)
		case in != nil:
			return r.number(in, inclusive), true
		case ex != nil:
			return r.number(ex, exclusive), false
		}
		return open, false
	}
	from, fromIncluded := end("min", "above", math.Inf(-1))
	to, toIncluded := end("max", "below", math.Inf(1))
	if !fromIncluded && !math.IsInf(from, 0) {
		from = after(from)
	}
	if toIncluded {
		to = after(to)
	}
	if len(keys) == 0 {
		r.Failf(n, "a range needs min, max, above or below")
	} else if from >= to {
		r.Failf(n, "no number is in this range")
	}
	return value{numeric: true, from: from, to: to}
}

// parseNumber reads a decimal number, perhaps with an exponent. One that is too large is infinite.
func parseNumber(text string) (float64, bool) {
	for _, c := range []byte(text) {
		if (c < '0' || c > '9') && c != '.' && c != '-' && c != '+' && c != 'e' && c != 'E' {
			return 0, false
		}
	}
	x, err := strconv.ParseFloat(text, 64)
	return x, err == nil || errors.Is(err, strconv.ErrRange)
}

// isIdentifier reports whether a number would lose something as a float64: a leading zero, or digits.
func isIdentifier(number string) bool {
	const exactDigits = 15
	mantissa, _, _ := strings.Cut(strings.ToLower(strings.TrimLeft(number, "+-")), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	return len(whole) > 1 && whole[0] == '0' || len(strings.TrimLeft(whole+fraction, "0")) > exactDigits
}
