package selector

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

type tag struct {
	name, text string
	value      any
}

// readTags takes such as "zone=east, level=3, note='a, b'". A value in quotes is text, and Infer reads any other.
func readTags(source string) (tags []tag, err error) {
	for rest := source; ; {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		at := len(source) - len(rest)
		name, after, found := strings.Cut(rest, "=")
		t := tag{name: strings.TrimSpace(name)}
		if !found || strings.Contains(name, ",") {
			return nil, errorAt(source, at, "a tag=value is missing")
		} else if err := CheckName(t.name); err != nil {
			return nil, errorAt(source, at, "%v", err)
		} else if slices.ContainsFunc(tags, func(other tag) bool { return other.name == t.name }) {
			return nil, errorAt(source, at, "%s is given twice", t.name)
		}
		if rest, err = t.read(source, strings.TrimLeftFunc(after, unicode.IsSpace)); err != nil {
			return nil, err
		} else if tags = append(tags, t); rest == "" {
			return tags, nil
		} else if rest[0] != ',' || len(tags) == MaxProperties {
			return nil, errorAt(source, len(source)-len(rest), "a comma is missing, or there are over %d tags", MaxProperties)
		}
		rest = rest[1:]
	}
}

// read takes the value that rest begins with, and returns what follows.
func (t *tag) read(source, rest string) (string, error) {
	if rest == "" || rest[0] != '\'' && rest[0] != '"' {
		written, _, _ := strings.Cut(rest, ",")
		if t.text = strings.TrimSpace(written); t.text == "" || strings.Contains(t.text, "=") {
			return "", errorAt(source, len(source)-len(rest), "the value of %s is empty or has a \"=\": add a comma, or put it in quotes", t.name)
		}
		t.value = Infer(t.text)
		return rest[len(written):], nil
	}
	content, length, closed := unquote(rest)
	if t.text, t.value = content, content; !closed {
		return "", errorAt(source, len(source)-len(rest), "the quote is not closed")
	}
	return strings.TrimLeftFunc(rest[length:], unicode.IsSpace), nil
}

// CompileTags reads a list of tags that a message must all have. A number matches the same as text too. Its error is an *Error.
func CompileTags(source string) (*Selector, error) {
	tags, err := readTags(source)
	if err != nil {
		return nil, err
	}
	all := make([]expression, len(tags))
	for i, t := range tags {
		typed := compared("=", property(0, t.name), literal(0, t.value))
		all[i] = join(yes, typed, compared("=", property(0, t.name), literal(0, t.text)))
		all[i].equalities = typed.equalities
	}
	return &Selector{join(no, all...)}, nil
}

// ParseTags reads such a list as properties.
func ParseTags(source string) (Properties, error) {
	tags, err := readTags(source)
	if err != nil {
		return nil, err
	}
	all := Properties{}
	for _, t := range tags {
		all[t.name] = t.value
	}
	return Checked(all)
}

// Tags is the inverse of ParseTags, but that a fraction may come back as another kind of value.
func Tags(all Properties) string {
	var tags []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		written := Text(all[name])
		if text, ok := all[name].(string); ok && (Infer(text) != text || text == "" || strings.TrimSpace(text) != text || strings.ContainsAny(text, `,='"`)) {
			written = "'" + strings.ReplaceAll(text, "'", "''") + "'"
		}
		tags = append(tags, name+"="+written)
	}
	return strings.Join(tags, ", ")
}
