package selector

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Error says where a selector is wrong.
type Error struct {
	// Position counts characters from 1.
	Position int
	Cause    string
}

func (e *Error) Error() string { return fmt.Sprintf("%s at position %d", e.Cause, e.Position) }

func errorAt(source string, offset int, format string, args ...any) *Error {
	return &Error{1 + utf8.RuneCountInString(source[:offset]), fmt.Sprintf(format, args...)}
}

type class uint8

const (
	end class = iota
	// A symbol is an operator, or a keyword in capitals.
	symbol
	name
	number
	quoted
)

type token struct {
	class
	text   string
	offset int
}

var (
	keywords  = map[string]bool{"AND": true, "OR": true, "NOT": true, "BETWEEN": true, "IN": true, "LIKE": true, "ESCAPE": true, "IS": true, "NULL": true, "TRUE": true, "FALSE": true}
	word      = regexp.MustCompile(`^[\pL_$][\pL\d_$.]*`)
	digits    = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)
	operators = regexp.MustCompile(`^(<>|<=|>=|!=|[-+*/=<>(),])`)
	// habits has what SQL says for the operators of other languages.
	habits = map[string]string{"==": "=", "&&": "AND", "||": "OR"}
)

// scan returns the token that comes next from an offset, and where it ends.
func scan(source string, offset int) (token, int, *Error) {
	rest := strings.TrimLeftFunc(source[offset:], unicode.IsSpace)
	t := token{offset: len(source) - len(rest)}
	if rest == "" {
		return t, t.offset, nil
	} else if rest[0] == '\'' || rest[0] == '"' {
		content, length, closed := unquote(rest)
		if !closed {
			return t, 0, errorAt(source, t.offset, "the quote is not closed")
		}
		t.class, t.text = map[byte]class{'\'': quoted, '"': name}[rest[0]], content
		return t, t.offset + length, nil
	}
	if sql := habits[rest[:min(2, len(rest))]]; sql != "" {
		return t, 0, errorAt(source, t.offset, "write %s for %s", sql, rest[:2])
	}
	for i, pattern := range [...]*regexp.Regexp{symbol: operators, name: word, number: digits} {
		if pattern == nil || pattern.FindString(rest) == "" {
			continue
		}
		t.class, t.text = class(i), pattern.FindString(rest)
		after := t.offset + len(t.text)
		if upper := strings.ToUpper(t.text); keywords[upper] && len(upper) == len(t.text) {
			t.class, t.text = symbol, upper
		}
		return t, after, nil
	}
	first, _ := utf8.DecodeRuneInString(rest)
	if strings.ContainsRune("‘’“”", first) {
		return t, 0, errorAt(source, t.offset, "text goes in straight single quotes, and not in curly ones")
	}
	return t, 0, errorAt(source, t.offset, "%q does not belong in a selector", first)
}

// unquote reads up to the quote that text begins with. Two in a row stand for one.
func unquote(text string) (content string, length int, closed bool) {
	for i := 1; i < len(text); i++ {
		if text[i] != text[0] {
			continue
		} else if i+1 == len(text) || text[i+1] != text[0] {
			return strings.ReplaceAll(text[1:i], text[:1]+text[:1], text[:1]), i + 1, true
		}
		i++
	}
	return "", 0, false
}
