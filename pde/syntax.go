package pde

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/belfry-mq/belfry/wsn/units"
	"github.com/belfry-mq/belfry/wsn/xml"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// cleanText gives the same text however an editor has saved it.
func cleanText(document []byte) (_ string, err error) {
	if len(document) <= MaxDocumentBytes {
		if document, err = xml.ToUTF8(document, "utf-8"); err != nil {
			return "", err
		}
	}
	if len(document) > MaxDocumentBytes {
		return "", fmt.Errorf("the rules have %d bytes, and the limit is %v", len(document), units.Bytes(MaxDocumentBytes))
	}
	text, line := lineEnds.Replace(strings.TrimLeft(string(document), "\uFEFF")), 1
	for i, c := range text {
		switch {
		case c == '\n':
			line++
		case c == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			return "", errorAt(line, "the byte %#x is not UTF-8: save the file as UTF-8", text[i])
		case unicode.IsControl(c) && c != '\t', c == '\uFEFF':
			return "", errorAt(line, "the invisible character %U is not allowed", c)
		}
	}
	return text, nil
}

// parseYAML returns the root of the one document in text.
func parseYAML(text string) (*yaml.Node, error) {
	input := strings.NewReader(text)
	roots, err := decode(input)
	switch {
	case err != nil:
		return nil, syntaxError(text[:len(text)-input.Len()], err)
	case len(roots) == 0:
		return nil, errorAt(1, `the file is empty; to have no rules, say "rules: []"`)
	case len(roots) > 1:
		return nil, errorAt(roots[1].Line, `this is a second YAML document: remove the "---" before it, and keep one list of rules`)
	}
	return roots[0], checkExpansion(roots[0], 0, new(maxExpandedBytes))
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
		if len(document.Content) > 0 && !isNull(document.Content[0]) {
			roots = append(roots, document.Content[0])
		}
	}
	return roots, nil
}

const maxExpandedBytes, maxDepth = 2 * MaxDocumentBytes, 32

// checkExpansion bounds what the aliases stand for, so that the reader may follow them freely.
func checkExpansion(n *yaml.Node, depth int, left *int) error {
	line := n.Line
	n = resolve(n)
	if *left -= 1 + len(n.Value); *left < 0 {
		return errorAt(line, "with its aliases written out, the file is over the limit of %v", units.Bytes(maxExpandedBytes))
	}
	if depth > maxDepth {
		return errorAt(line, "this is nested more than %d deep, or is an alias of itself", maxDepth)
	}
	for _, child := range n.Content {
		if err := checkExpansion(child, depth+1, left); err != nil {
			return err
		}
	}
	return nil
}

var (
	errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	// hints are for a line that the YAML parser has refused.
	hints = []struct {
		line *regexp.Regexp
		say  string
	}{
		{regexp.MustCompile(`^[ -]*\t`), "indent with spaces, since YAML allows no tabs there"},
		{regexp.MustCompile(`(^|[\s\[,])\{[^{}\s]+\}[^\s,\]}]`), `put a topic that begins with "{" in quotes, as in "{urn:plant}alarms"`},
		{regexp.MustCompile(`(^|[\s{,])@|[\s\[,]\*(\W|$)`), `put text that begins with "@" or "*" in quotes`},
		{regexp.MustCompile(`:\s+>=?\s*[-\d]`), "write a range as in {above: 80} or {min: 80}"},
	}
)

// syntaxError finds the line at fault, given what the parser had read when it
// gave up. The parser names no line, or the one before the enclosing block,
// so this looks for the shortest start of the file that fails in the same way.
func syntaxError(read string, err error) error {
	lines := strings.SplitAfter(read, "\n")
	fails := func(last int) bool {
		_, again := decode(strings.NewReader(strings.Join(lines[:last+1], "")))
		return again != nil && again.Error() == err.Error()
	}
	from := max(len(lines)-64, 0) // nearly always, which saves parsing a large file many times
	if fails(from) {
		from = 0
	}
	at := from + sort.Search(len(lines)-1-from, func(i int) bool { return fails(from + i) })
	cause := "this is not valid YAML (" + errorPrefix.ReplaceAllString(err.Error(), "") + ")"
	for _, hint := range hints {
		if hint.line.MatchString(lines[at]) {
			return errorAt(at+1, "%.200s: %s", cause, hint.say)
		}
	}
	for line := max(at-1, 0); line <= at; line++ { // the parser takes it for text, and fails a line later
		if strings.ContainsRune(lines[line], '\u00A0') {
			return errorAt(line+1, "%.200s: replace the no-break space (U+00A0) with a plain one", cause)
		}
	}
	return errorAt(at+1, "%.200s", cause)
}
