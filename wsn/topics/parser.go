package topics

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/belfry-mq/belfry/wsn/topics/clark"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// parser reads the Full syntax, and refuses what a narrower dialect lacks:
//
//	expression = path { "|" path }
//	path       = [ space ] [ "//" ] ( name | "*" ) { ( "/" | "//" ) child }
//	child      = [ space ] name | "*" | "."
//	space      = prefix ":" | "{" namespace "}"
type parser struct {
	text    string
	at      int // offset of the first unread byte
	dialect Dialect
	braces  bool // namespaces are in braces, not behind prefixes
	scope   Scope
	// vendor is the first prefix that a step has below a root.
	vendor Binding
}

// self is the step ".", which no Path keeps.
var self = Step{Local: "."}

func (p *parser) expression() (Expression, Style, error) {
	steps, style, err := p.path(make([]Step, 0, min(strings.Count(p.text, "/")+1, 8)))
	paths := []Path{{style.Space, steps}}
	for err == nil && !p.done() {
		if err = p.bar(); err == nil {
			var branch Style
			steps, branch, err = p.path(nil)
			paths = append(paths, Path{branch.Space, steps})
		}
	}
	if err != nil {
		return Expression{}, Style{}, err
	}
	return Expression{withoutRepeats(paths)}, style, nil
}

// bar reads the "|" between two paths.
func (p *parser) bar() error {
	if !p.take("|") {
		return p.errorf(p.at, "unexpected %.20q", p.text[p.at:])
	}
	return p.need(ConcreteSet, "|")
}

// path reads one path and the white space around it. It appends to steps, which
// is empty. The root's namespace is returned apart from them, so that they can
// stay on the caller's stack.
func (p *parser) path(steps []Step) ([]Step, Style, error) {
	p.skipBlanks()
	if url := clark.URL(p.text[p.at:]); url != "" && p.lookUp(p.word()) == "" {
		p.at += len(url)
		p.skipBlanks()
		return append(steps, Step{Local: url}), Style{Dialect: p.dialect}, nil
	}
	prefix, space, err := p.rootSpace()
	if err != nil {
		return nil, Style{}, err
	}
	if steps, err = p.root(steps); err != nil {
		return nil, Style{}, err
	}
	for count := 1; strings.HasPrefix(p.text[p.at:], "/"); count++ {
		if count == clark.MaxSteps {
			return nil, Style{}, p.errorf(p.at, "a path has at most %d steps", clark.MaxSteps)
		}
		if steps, err = p.child(steps); err != nil {
			return nil, Style{}, err
		}
	}
	p.skipBlanks()
	dropImpliedSpaces(space, steps)
	style := Style{Dialect: p.dialect, Prefix: prefix, Space: space}
	if space == ONVIF {
		style.Vendor = p.vendor
	}
	return steps, style, nil
}

// rootSpace reads the namespace at the start of a path, or finds the default.
func (p *parser) rootSpace() (prefix, space string, err error) {
	if prefix, space, err = p.space(); err != nil || space != "" {
		return prefix, space, err
	}
	space = p.lookUp("")
	return "", space, p.wrap(p.at, clark.CheckSpace(space))
}

// root reads the first step of a path, after its namespace.
func (p *parser) root(steps []Step) ([]Step, error) {
	if p.take("//") {
		if err := p.need(Full, "//"); err != nil {
			return nil, err
		}
		steps = append(steps, AnyDepth)
	}
	start := p.at
	step, err := p.step()
	switch {
	case err != nil:
		return nil, err
	case step == self:
		return nil, p.errorf(start, `a path begins with a name or "*", not with "."`)
	case step.Space != "":
		return nil, p.errorf(start, "the root's namespace is written once, at the very start of the path")
	}
	return append(steps, step), nil
}

// child reads a step with the slashes before it.
func (p *parser) child(steps []Step) ([]Step, error) {
	slashes, dialect := "/", Concrete
	if strings.HasPrefix(p.text[p.at:], "//") {
		slashes, dialect = "//", Full
		if p.dialect == ConcreteSet && p.atLastDot(len(slashes)) {
			p.at += len("//.")
			return append(steps, AnyDepth), nil
		}
		if steps[len(steps)-1] != AnyDepth {
			steps = append(steps, AnyDepth)
		}
	}
	p.take(slashes)
	if err := p.need(dialect, slashes); err != nil {
		return nil, err
	}
	step, err := p.step()
	if err != nil || step == self {
		return steps, err
	}
	return append(steps, step), nil
}

// atLastDot reports whether, so many bytes on, a "." ends the path.
func (p *parser) atLastDot(skip int) bool {
	rest, ok := strings.CutPrefix(p.text[p.at+skip:], ".")
	return ok && (rest == "" || rest[0] == '|' || isBlank(rest[0]))
}

// step reads a name with its namespace, if it has one, or "*" or ".".
func (p *parser) step() (Step, error) {
	prefix, space, err := p.space()
	if err != nil {
		return Step{}, err
	} else if prefix != "" && space != ONVIF && p.vendor.Prefix == "" {
		p.vendor = Binding{prefix, space}
	}
	start, local := p.at, p.word()
	p.at += len(local)
	switch {
	case xml.IsNCName(local):
		return Step{Space: space, Local: local}, nil
	case local == "":
		return Step{}, p.errorf(start, "a name is missing")
	case local != "*" && local != ".":
		return Step{}, p.errorf(start, "%.80q is not an XML name", local)
	case space != "":
		return Step{}, p.errorf(start, "%q cannot have a namespace here", local)
	}
	return Step{Local: local}, p.need(Full, local)
}

// space reads a prefix or a namespace in braces, if one comes next.
func (p *parser) space() (prefix, space string, err error) {
	start, word := p.at, p.word()
	prefixed := strings.HasPrefix(p.text[start+len(word):], ":")
	switch {
	case p.braces && strings.HasPrefix(word, "{"):
		space, rest, err := clark.Cut(p.text[start:])
		p.at = len(p.text) - len(rest)
		return "", space, p.wrap(start, err)
	case !prefixed:
		return "", "", nil
	case p.braces && word == onvifPrefix: // as every camera's manual writes it
		p.at += len(word) + len(":")
		return "", ONVIF, nil
	case p.braces:
		return "", "", p.errorf(start, "%.80q is a prefix; write the namespace in braces, as in {urn:shop}orders", word+":")
	case !xml.IsNCName(word):
		return "", "", p.errorf(start, "%.80q is not a valid prefix", word)
	}
	if space = p.lookUp(word); space == "" {
		return "", "", p.errorf(start, "the prefix %.80q is not declared", word)
	}
	p.at += len(word) + len(":")
	return word, space, p.wrap(start, clark.CheckSpace(space))
}

func (p *parser) lookUp(prefix string) string {
	if p.scope != nil {
		if space, ok := p.scope(prefix); ok {
			return space
		}
	}
	return ""
}

// dropImpliedSpaces turns t:a/t:b into t:a/b. A wildcard may lead into any
// namespace, so after one nothing is implied until a step names its own.
func dropImpliedSpaces(root string, steps []Step) {
	parent := root
	for i, step := range steps {
		switch {
		case step.Wild() && (i > 0 || step == AnyDepth):
			parent = ""
		case step.Space == parent:
			steps[i].Space = ""
		case step.Space != "":
			parent = step.Space
		}
	}
}

// word returns the text up to the next separator, without reading it.
func (p *parser) word() string {
	rest := p.text[p.at:]
	for i := range len(rest) {
		if c := rest[i]; c == '/' || c == ':' || c == '|' || isBlank(c) {
			return rest[:i]
		}
	}
	return rest
}

// take reads token if it comes next.
func (p *parser) take(token string) bool {
	found := strings.HasPrefix(p.text[p.at:], token)
	if found {
		p.at += len(token)
	}
	return found
}

func (p *parser) skipBlanks() {
	for !p.done() && isBlank(p.text[p.at]) {
		p.at++
	}
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func (p *parser) done() bool { return p.at == len(p.text) }

// need refuses the token just read if the stated dialect is narrower than d.
func (p *parser) need(d Dialect, token string) error {
	if p.dialect == 0 || p.dialect >= d {
		return nil
	}
	if d == ConcreteSet {
		d = Full
	}
	return p.errorf(p.at-len(token), "%q needs the %s dialect, not %s", token, d.Name(), p.dialect.Name())
}

func (p *parser) errorf(at int, format string, args ...any) error {
	return p.wrap(at, fmt.Errorf(format, args...))
}

// wrap adds the place to an error, if there is one.
func (p *parser) wrap(at int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("topic expression %.80q, character %d: %w", p.text, utf8.RuneCountInString(p.text[:at])+1, err)
}
