package topics

import (
	"slices"
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics/clark"
)

// Style is how somebody wrote an expression. Deliveries follow the style of
// their subscriber, because many consumers compare topics as plain text.
type Style struct {
	Dialect Dialect
	// Prefix stood for Space, the namespace of the first root. It is empty if
	// the root had no prefix.
	Prefix, Space string
}

// Spelling is an expression as it goes on the wire. It must be written where
// no default namespace is in scope.
type Spelling struct {
	Dialect Dialect
	Text    string
	// Bindings declare the prefixes in Text, none of which is wsnt, xml or xmlns.
	Bindings []Binding
}

// Binding is the declaration of a prefix.
type Binding struct {
	Prefix, Space string
}

// Spell writes the expression in the narrowest dialect that can say it.
func (e Expression) Spell() Spelling {
	var prefixes prefixes
	text := e.text(&prefixes)
	return Spelling{Dialect: e.dialect(), Text: text, Bindings: prefixes.bindings}
}

// Spell writes a topic in the style's dialect, or in the narrowest that can say
// it if that is unstated or too narrow. A root in the style's namespace gets the
// style's prefix. What is wrong with an invalid topic is left for its reader to find.
func Spell(t wsn.Topic, style Style) Spelling {
	var prefixes prefixes
	space, rest, err := clark.Cut(string(t))
	if err != nil {
		return Spelling{Dialect: max(style.Dialect, Concrete), Text: string(t)}
	}
	spelling := Spelling{Dialect: max(style.Dialect, Simple), Text: rest}
	if strings.Contains(rest, "/") {
		spelling.Dialect = max(style.Dialect, Concrete)
	}
	if space != "" {
		if space == style.Space && usable(style.Prefix) {
			prefixes.bindings = []Binding{{style.Prefix, space}}
		}
		spelling.Text = prefixes.of(space) + ":" + rest
	}
	spelling.Text = prefixes.replaceBraces(spelling.Text)
	spelling.Bindings = prefixes.bindings
	return spelling
}

// usable keeps away from XML's own prefixes, and from that of the element on
// which the binding will be declared.
func usable(prefix string) bool {
	return prefix != "" && prefix != "wsnt" && prefix != "xml" && prefix != "xmlns"
}

// prefixes gives each namespace of one spelling its prefix.
type prefixes struct {
	bindings []Binding
}

// of returns the prefix of a namespace, and makes one up if it has none yet.
func (p *prefixes) of(space string) string {
	for _, binding := range p.bindings {
		if binding.Space == space {
			return binding.Prefix
		}
	}
	prefix := "tns"
	for n := len(p.bindings) + 1; p.taken(prefix); n++ {
		prefix = "tns" + strconv.Itoa(n)
	}
	p.bindings = append(p.bindings, Binding{prefix, space})
	return prefix
}

func (p *prefixes) taken(prefix string) bool {
	return slices.ContainsFunc(p.bindings, func(b Binding) bool { return b.Prefix == prefix })
}

// replaceBraces turns each "{space}" of text into "prefix:".
func (p *prefixes) replaceBraces(text string) string {
	brace := strings.IndexByte(text, '{')
	if brace < 0 {
		return text
	}
	space, rest, err := clark.Cut(text[brace:])
	if err != nil {
		return text
	}
	return text[:brace] + p.of(space) + ":" + p.replaceBraces(rest)
}
