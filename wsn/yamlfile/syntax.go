// Package yamlfile reads the YAML that people write, with errors that name the line
// and say what to do. It is Belfry's own, and no part of the offered API.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/belfry-mq/belfry/wsn/units"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// Parse returns a file in UTF-8 with plain line ends, and the root of its one
// document, which is nil if the file is empty.
func Parse(document []byte, limit units.Bytes, hints ...Hint) (text string, root *yaml.Node, err error) {
	if text, err = cleanText(document, limit); err != nil {
		return "", nil, err
	}
	input := strings.NewReader(text)
	roots, err := decode(input)
	switch {
	case err != nil:
		return "", nil, syntaxError(text[:len(text)-input.Len()], err, slices.Concat(usualHints, hints))
	case len(roots) == 0:
		return text, nil, nil
	case len(roots) > 1:
		return "", nil, ErrorAt(roots[1].Line, `this is a second YAML document: remove the "---" before it, and make the two one`)
	}
	return text, roots[0], (&expansion{limit: 2 * limit}).check(roots[0], 0)
}

// ErrorAt returns an error that begins with a line.
func ErrorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// cleanText gives the same text however an editor has saved it.
func cleanText(document []byte, limit units.Bytes) (_ string, err error) {
	if len(document) <= int(limit) {
		if document, err = xml.ToUTF8(document, "utf-8"); err != nil {
			return "", err
		}
	}
	if len(document) > int(limit) {
		return "", fmt.Errorf("the file is larger than the limit of %v", limit)
	}
	text, line := lineEnds.Replace(strings.TrimLeft(string(document), "\uFEFF")), 1
	for i, c := range text {
		switch {
		case c == '\n':
			line++
		case c == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			return "", ErrorAt(line, "the byte %#x is not UTF-8: save the file as UTF-8", text[i])
		case unicode.IsControl(c) && c != '\t', c == '\uFEFF':
			return "", ErrorAt(line, "the invisible character %U is not allowed", c)
		}
	}
	return text, nil
}

// decode returns the documents that are not empty.
func decode(input io.Reader) (roots []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(input); len(roots) < 2; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && !IsNull(document.Content[0]) {
			roots = append(roots, document.Content[0])
		}
	}
	return roots, nil
}

const maxDepth = 32

// expansion bounds what the aliases stand for, so that a reader may follow them freely.
type expansion struct{ size, limit units.Bytes }

func (e *expansion) check(n *yaml.Node, depth int) error {
	line := n.Line
	n = Resolve(n)
	if e.size += units.Bytes(1 + len(n.Value)); e.size > e.limit {
		return ErrorAt(line, "with its aliases written out, the file is over the limit of %v", e.limit)
	}
	if depth > maxDepth {
		return ErrorAt(line, "this is nested more than %d deep, or is an alias of itself", maxDepth)
	}
	for _, child := range n.Content {
		if err := e.check(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}
