package options

import (
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/belfry-mq/belfry/wsn/secret"
)

// Option is the effective value of a flag, with its secrets hidden.
type Option struct {
	Key string `json:"key"`
	// Value is a string, a number, a bool, a list or a map.
	Value  any    `json:"value"`
	Source string `json:"source"`
	Where  string `json:"where,omitempty"`
}

// Describe returns the option of each flag, once the entries have been applied to them.
func (entries Entries) Describe(flags *pflag.FlagSet) (options []Option) {
	flags.VisitAll(func(f *pflag.Flag) {
		given := entries.Of(f.Name)
		o := Option{Key: keyOf(f), Value: valueOf(f, given), Source: Default.String()}
		if len(given) > 0 {
			o.Source, o.Where = given[0].Source.String(), given[0].Where
		}
		options = append(options, o)
	})
	return options
}

var secretName = regexp.MustCompile(`(password|secret|token)$`)

func valueOf(f *pflag.Flag, given Entries) any {
	text := f.Value.String()
	switch kind := f.Value.Type(); {
	case isMap(f):
		return mapOf(f, given)
	case isList(f):
		return listOf(f, given)
	case kind == "bool":
		return text == "true"
	case kind == "int" || kind == "int64":
		n, _ := strconv.ParseInt(text, 10, 64)
		return n
	case isPath(f):
		return text
	case text != "" && secretName.MatchString(f.Name):
		return secret.Mask
	}
	return secret.Hide(text)
}

func listOf(f *pflag.Flag, given Entries) []string {
	items := []string{}
	if list, ok := f.Value.(pflag.SliceValue); ok {
		return append(items, list.GetSlice()...)
	}
	for _, e := range given {
		items = append(items, e.Text)
	}
	return items
}

func mapOf(f *pflag.Flag, given Entries) map[string]any {
	byName := map[string]any{}
	for _, e := range given {
		if !hasRecords(f) {
			name, value, _ := CutName(e.Text)
			byName[name] = value
			continue
		}
		name, fields, _ := Fields(e.Text)
		record := map[string]string{}
		for _, field := range fields {
			record[field[0]] = secret.Hide(field[1])
		}
		byName[secret.Hide(name)] = record
	}
	return byName
}

// Write prints options as a configuration file, with a comment on where each came from.
// Defaults are commented out, since to give one would change a value that is stored.
func Write(w io.Writer, options []Option) error {
	for _, o := range options {
		document, err := yaml.Marshal(map[string]any{o.Key: o.Value})
		if err != nil {
			return err
		}
		first, rest, _ := strings.Cut(string(document), "\n")
		if o.Source == Default.String() {
			first, rest, o.Where = "# "+first, strings.ReplaceAll("\n"+rest, "\n ", "\n#  ")[1:], o.Source
		}
		padding := strings.Repeat(" ", max(commentColumn-len(first), 1))
		if _, err := io.WriteString(w, first+padding+"# "+o.Where+"\n"+rest); err != nil {
			return err
		}
	}
	return nil
}

const commentColumn = 48
