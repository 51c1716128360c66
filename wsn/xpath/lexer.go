package xpath

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/belfry-mq/belfry/wsn/xml"
)

type tokenKind uint8

const (
	end      tokenKind = iota
	symbol             // punctuation or an operator, "and" and its like included
	nameTest           // a name, "*" or "prefix:*"
	caller             // a name before "("
	axisName           // a name before "::"
	variable
	literal
	numeral
)

// lexer stands at one token.
type lexer struct {
	text      string
	start, at int // where the token begins and ends

	kind          tokenKind
	prefix, value string
}

// symbols has the longer before the shorter.
var symbols = strings.Fields(":: // .. != <= >= ( ) [ ] . @ , / | + - = < >")

func (l *lexer) advance() {
	// After an operand, a name or "*" can only be an operator.
	afterOperand := l.kind > symbol || l.is(")") || l.is("]") || l.is(".") || l.is("..")
	rest := strings.TrimLeft(l.text[l.at:], whiteSpace)
	l.start, l.at, l.prefix = len(l.text)-len(rest), len(l.text)-len(rest), ""
	switch word := xml.LeadingName(rest); {
	case rest == "":
		l.take(end, 0)
	case numberLength(rest) > 0:
		l.take(numeral, numberLength(rest))
	case rest[0] == '"' || rest[0] == '\'':
		value, _, closed := strings.Cut(rest[1:], rest[:1])
		if !closed {
			l.failf("the string is never closed")
		}
		l.kind, l.value, l.at = literal, value, l.at+len(value)+2
	case afterOperand && (word != "" || rest[0] == '*'):
		l.take(symbol, max(len(word), 1))
	case rest[0] == '$':
		l.at++
		if l.name(); l.value == "" || l.value == "*" {
			l.failf(`a name must follow "$"`)
		}
		l.kind = variable
	case word != "" || rest[0] == '*':
		l.name()
	default:
		for _, s := range symbols {
			if strings.HasPrefix(rest, s) {
				l.take(symbol, len(s))
				return
			}
		}
		l.failf("unexpected %.1q", rest)
	}
}

func (l *lexer) take(kind tokenKind, length int) {
	l.kind, l.value = kind, l.text[l.at:l.at+length]
	l.at += length
}

func (l *lexer) name() {
	part := func() {
		if strings.HasPrefix(l.text[l.at:], "*") {
			l.take(nameTest, 1)
		} else {
			l.take(nameTest, len(xml.LeadingName(l.text[l.at:])))
		}
	}
	part()
	if rest := l.text[l.at:]; l.value != "*" && l.value != "" && strings.HasPrefix(rest, ":") && !strings.HasPrefix(rest, "::") {
		l.prefix = l.value
		l.at++
		if part(); l.value == "" {
			l.failf("a name must follow the prefix %.40q", l.prefix)
		}
	}
	switch next := strings.TrimLeft(l.text[l.at:], whiteSpace); {
	case l.value == "*":
	case strings.HasPrefix(next, "("):
		l.kind = caller
	case strings.HasPrefix(next, "::") && l.prefix == "":
		l.kind = axisName
	}
}

func (l *lexer) is(s string) bool { return l.kind == symbol && l.value == s }

func (l *lexer) accept(s string) bool {
	found := l.is(s)
	if found {
		l.advance()
	}
	return found
}

func (l *lexer) expect(s string) {
	if !l.accept(s) {
		l.failf("expected %q, but %s", s, l.found())
	}
}

func (l *lexer) unexpected() {
	if l.kind == end {
		l.failf("the expression ends too soon")
	}
	l.failf("unexpected %.40q", l.text[l.start:l.at])
}

func (l *lexer) found() string {
	if l.kind == end {
		return "the expression ends"
	}
	return fmt.Sprintf("found %.40q", l.text[l.start:l.at])
}

func (l *lexer) failf(format string, args ...any) { l.failAt(l.start, format, args...) }

func (l *lexer) failAt(offset int, format string, args ...any) {
	failf("XPath %.80q, character %d: %s", l.text, utf8.RuneCountInString(l.text[:offset])+1, fmt.Sprintf(format, args...))
}
