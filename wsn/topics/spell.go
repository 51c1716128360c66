package topics

import (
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
	// Vendor is the binding of the first step below an ONVIF root that has a prefix of its own.
	Vendor Binding
}

// Spelling is an expression as it goes on the wire. It must be written where
// no default namespace is in scope.
type Spelling struct {
	Dialect Dialect
	Text    string
	// Bindings declare the prefixes in Text, none of which is wsnt, wsn-br, xml or xmlns.
	Bindings []Binding
}

// Binding is the declaration of a prefix.
type Binding struct {
	Prefix, Space string
}

// Spell writes the expression in the style's dialect, or in the narrowest of the
// standard's that can say it if that is unstated or too narrow.
func (e Expression) Spell(style Style) Spelling {
	var prefixes prefixes
	if usable(style.Prefix) && style.Space != "" {
		prefixes.bindings = []Binding{{style.Prefix, style.Space}}
	}
	spelling := Spelling{Dialect: e.dialect(), Text: e.text(&prefixes)}
	if _, _, err := Parse(style.Dialect, spelling.Text, prefixes.scope); err == nil && style.Dialect != 0 && style.Dialect != XPath {
		spelling.Dialect = style.Dialect
	}
	spelling.Bindings = prefixes.bindings
	return spelling
}

// Passed returns the style in which a publisher's topic goes to a subscriber who
// has shown none. Clients of cameras compare prefix and dialect as plain text.
func (s Style) Passed() Style {
	if s.Space == ONVIF {
		return Style{ConcreteSet, onvifPrefix, ONVIF, s.Vendor}
	}
	if s.Prefix == onvifPrefix {
		s.Prefix = ""
	}
	return s
}

// Over returns a subscriber's style for a topic that was published in another. A vendor's prefix stays as its camera has it.
func (s Style) Over(published Style) Style {
	if s.Space == ONVIF && s.Vendor.Space == "" {
		if s.Vendor = published.Vendor; published.Space != ONVIF {
			s.Vendor = Binding{published.Prefix, published.Space}
		}
	}
	return s
}

const onvifPrefix = "tns1"

// Spell writes a topic in the style's dialect, or in the narrowest that can say
// it if that is unstated or too narrow. A root in the style's namespace gets the
// style's prefix. What is wrong with an invalid topic is left for its reader to find.
func Spell(t wsn.Topic, style Style) Spelling {
	prefixes := prefixes{vendor: style.Vendor}
	space, rest, err := clark.Cut(string(t))
	if err != nil {
		return Spelling{Dialect: max(style.Dialect, Concrete), Text: string(t)}
	}
	spelling := Spelling{Dialect: max(style.Dialect, Simple), Text: rest}
	if space == ONVIF && style.Dialect == 0 {
		spelling.Dialect = ConcreteSet
	} else if strings.Contains(rest, "/") && clark.URL(rest) == "" {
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
	return prefix != "" && prefix != "wsnt" && prefix != "wsn-br" && prefix != "xml" && prefix != "xmlns"
}

// prefixes gives each namespace of one spelling its prefix.
type prefixes struct {
	bindings []Binding
	vendor   Binding
}

// of returns the prefix of a namespace, and makes one up if it has none yet.
func (p *prefixes) of(space string) string {
	for _, binding := range p.bindings {
		if binding.Space == space {
			return binding.Prefix
		}
	}
	prefix := "tns"
	if space == ONVIF {
		prefix = onvifPrefix
	} else if space == p.vendor.Space && usable(p.vendor.Prefix) && p.vendor.Prefix != onvifPrefix {
		prefix = p.vendor.Prefix
	}
	for n := max(2, len(p.bindings)+1); p.taken(prefix); n++ {
		prefix = "tns" + strconv.Itoa(n)
	}
	p.bindings = append(p.bindings, Binding{prefix, space})
	return prefix
}

func (p *prefixes) scope(prefix string) (string, bool) {
	for _, binding := range p.bindings {
		if binding.Prefix == prefix {
			return binding.Space, true
		}
	}
	return "", false
}

func (p *prefixes) taken(prefix string) bool {
	_, taken := p.scope(prefix)
	return taken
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
