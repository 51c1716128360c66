package pde

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn/xpath"
)

// field is an XPath, and the codes of the values that it may have.
//
// Every value lies in one cell: other text, either truth word, or one of the
// intervals into which the rules' bounds cut the line of numbers. A cell has a
// code, and after it one for each text in it that a rule names. So a value has
// a single code, even "5" where rules have both 5 and "5", and a range is a span.
type field struct {
	path         string
	line, number int
	expr         *xpath.Expr

	cuts  []float64 // ascending; each is the least number of its interval
	texts map[string]code
	cells []code // the code of each, and then the first that is free
}

const (
	textCell = iota // whose code is unknown
	falseCell
	trueCell
	firstInterval
)

func truthCell(text string) int {
	switch {
	case len(text) == len("true") && strings.EqualFold(text, "true"):
		return trueCell
	case len(text) == len("false") && strings.EqualFold(text, "false"):
		return falseCell
	}
	return textCell
}

// read returns the field's value in a payload, if it has one.
func (f *field) read(payload *xpath.Document) (string, bool) {
	if payload == nil {
		return "", false
	}
	result, err := f.expr.Evaluate(payload.Element(), xpath.Env{})
	if nodes, ok := result.(xpath.NodeSet); err != nil || ok && len(nodes) == 0 {
		return "", false
	}
	return strings.TrimSpace(xpath.String(result)), true
}

// mention notes a rule's value. All come before assignCodes.
func (f *field) mention(v value) {
	if !v.numeric {
		f.texts[v.text] = unknown
		return
	}
	for _, bound := range [...]float64{v.from, v.to} {
		if !math.IsInf(bound, 0) {
			f.cuts = append(f.cuts, bound)
		}
	}
}

func (f *field) assignCodes() {
	slices.Sort(f.cuts)
	f.cuts = slices.Clone(slices.Compact(f.cuts))
	inCell := map[int][]string{}
	for _, text := range slices.Sorted(maps.Keys(f.texts)) {
		cell := f.cell(text)
		inCell[cell] = append(inCell[cell], text)
	}
	next := unknown
	for cell := range firstInterval + len(f.cuts) + 1 {
		f.cells = append(f.cells, next)
		next++
		for _, text := range inCell[cell] {
			f.texts[text] = next
			next++
		}
	}
	f.cells = append(f.cells, next)
}

func (f *field) cell(text string) int {
	if len(f.cuts) == 0 { // the rules have only text
		return textCell
	}
	if x, ok := parseNumber(text); ok {
		return f.interval(x)
	}
	return truthCell(text)
}

func (f *field) interval(x float64) int {
	below, isCut := slices.BinarySearch(f.cuts, x)
	if isCut {
		below++
	}
	return firstInterval + below
}

func (f *field) code(text string) code {
	if c, ok := f.texts[text]; ok {
		return c
	}
	return f.cells[f.cell(text)]
}

// accepted returns the codes of all that some values accept.
func (f *field) accepted(values []value) codeSet {
	var spans []span
	for _, v := range values {
		if !v.numeric {
			spans = append(spans, only(f.texts[v.text]))
			continue
		}
		end := len(f.cells) - 1
		if !math.IsInf(v.to, 1) {
			end = f.interval(v.to)
		}
		spans = append(spans, span{f.cells[f.interval(v.from)], f.cells[end]})
		if v.word != textCell {
			spans = append(spans, span{f.cells[v.word], f.cells[v.word+1]})
		}
	}
	return newCodeSet(spans)
}
