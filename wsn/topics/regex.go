package topics

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// maxInstructions bounds a Regex, whose time is that times the length of a topic.
const maxInstructions = 2000

// Regex looks for a match anywhere in a topic, as that is written with its namespace in braces.
type Regex struct {
	// Literals are in every topic that it matches, the longest first.
	Literals []string
	// Most are ruled out by their literals, and so never need the memory for this.
	compiled func() *regexp.Regexp
}

// CompileRegex takes the syntax of RE2.
func CompileRegex(text string) (*Regex, error) {
	tree, err := syntax.Parse(text, syntax.Perl)
	if wrong, ok := errors.AsType[*syntax.Error](err); ok {
		offset := max(0, strings.Index(text, wrong.Expr))
		switch wrong.Code {
		case syntax.ErrMissingParen, syntax.ErrTrailingBackslash:
			offset = len(text)
		case syntax.ErrUnexpectedParen:
			offset = strings.LastIndex(text, ")")
		}
		return nil, fmt.Errorf("%s at position %d", wrong.Code, 1+utf8.RuneCountInString(text[:offset]))
	} else if err != nil {
		return nil, err
	}
	if program, err := syntax.Compile(tree.Simplify()); err != nil || len(program.Inst) > maxInstructions {
		return nil, fmt.Errorf("it repeats so much that it has over %d steps", maxInstructions)
	}
	r := &Regex{literalsOf(tree), sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })}
	slices.SortStableFunc(r.Literals, func(a, b string) int { return len(b) - len(a) })
	return r, nil
}

func literalsOf(tree *syntax.Regexp) (literals []string) {
	switch {
	case tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0 && !slices.Contains(tree.Rune, utf8.RuneError):
		return []string{string(tree.Rune)}
	case tree.Op == syntax.OpConcat, tree.Op == syntax.OpCapture, tree.Op == syntax.OpPlus, tree.Op == syntax.OpRepeat && tree.Min > 0:
		for _, inner := range tree.Sub {
			literals = append(literals, literalsOf(inner)...)
		}
	}
	return literals
}

// Matches reports whether it finds one.
func (r *Regex) Matches(topic string) bool {
	return !slices.ContainsFunc(r.Literals, func(literal string) bool { return !strings.Contains(topic, literal) }) && r.compiled().MatchString(topic)
}
