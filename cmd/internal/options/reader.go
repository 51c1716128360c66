package options

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/belfry-mq/belfry/wsn/secret"
	"github.com/belfry-mq/belfry/wsn/yamlfile"
)

// reader turns the YAML for one flag into entries.
type reader struct {
	yamlfile.Reader
	flag   *pflag.Flag
	source Source
	where  func(line int) string
	// folder is what paths are relative to.
	folder  string
	entries Entries
}

func (r *reader) unknown(p yamlfile.Pair, keys []string) {
	r.Failf(p.Key, "the key %.80q is unknown; the nearest is %q", secret.Hide(p.Name), yamlfile.Nearest(p.Name, keys))
}

func (r *reader) add(at *yaml.Node, text string) {
	if isPath(r.flag) {
		text = r.path(text)
	} else if name, fields, err := Fields(text); hasRecords(r.flag) && err == nil {
		for i, field := range fields {
			if slices.Contains(r.flag.Annotations[pathsNote], field[0]) {
				fields[i][1] = r.path(field[1])
			}
		}
		text = joinFields(name, fields)
	}
	r.entries = append(r.entries, Entry{r.flag.Name, text, r.source, r.where(at.Line)})
}

func (r *reader) path(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.folder, path)
}

func (r *reader) value(n *yaml.Node) {
	f, kind := r.flag, yamlfile.Resolve(n).Kind
	switch {
	case yamlfile.IsNull(n) && (isList(f) || isJoined(f)): // as when every item is commented out
	case kind == yaml.MappingNode && isMap(f):
		for _, p := range r.Pairs(n, keyOf(f)) {
			r.add(p.Key, r.named(p))
		}
	case kind != yaml.ScalarNode && isList(f):
		for _, item := range r.List(n, keyOf(f)) {
			r.add(item, r.item(item))
		}
		if len(r.entries) == 0 && takesCommas(f) {
			r.add(n, "")
		}
	case kind != yaml.ScalarNode && isJoined(f):
		r.add(n, strings.Join(r.items(n), ","))
	case takesCommas(f):
		for _, item := range split(r.scalar(n, keyOf(f))) {
			r.add(n, item)
		}
	default:
		r.add(n, r.scalar(n, keyOf(f)))
	}
}

// scalar refuses the next line, which YAML takes for more of a value if it is indented.
func (r *reader) scalar(n *yaml.Node, what string) string {
	text := r.Text(n, what)
	if yamlfile.Resolve(n).Style == 0 && strings.Contains(text, " - ") && isList(r.flag) {
		r.Failf(n, `%s has a "-" inside an item: indent all items alike`, what)
	}
	return text
}

func (r *reader) item(n *yaml.Node) string {
	if yamlfile.Resolve(n).Kind == yaml.MappingNode && isMap(r.flag) {
		r.Failf(n, `%s is a mapping: write each name as a key, with no "- " before it`, keyOf(r.flag))
	}
	return r.scalar(n, "an item of "+keyOf(r.flag))
}

// items reads a list, or a mapping as NAME=VALUE.
func (r *reader) items(n *yaml.Node) (items []string) {
	if yamlfile.Resolve(n).Kind == yaml.MappingNode {
		for _, p := range r.Pairs(n, keyOf(r.flag)) {
			items = append(items, r.named(p))
		}
		return items
	}
	for _, item := range r.List(n, keyOf(r.flag)) {
		items = append(items, r.item(item))
	}
	return items
}

// named returns an entry of a mapping as the flag has it. A list there is a union.
func (r *reader) named(p yamlfile.Pair) string {
	what := fmt.Sprintf("%.100q", secret.Hide(p.Name))
	if !hasRecords(r.flag) {
		var members []string
		for _, n := range r.OneOrMore(p.Value, what) {
			members = append(members, r.scalar(n, what))
		}
		return p.Name + "=" + strings.Join(members, "|")
	}
	var fields [][2]string
	for _, field := range r.Pairs(p.Value, what) {
		if known := r.flag.Annotations[fieldsNote]; !slices.Contains(known, field.Name) {
			r.unknown(field, known)
		}
		fields = append(fields, [2]string{field.Name, r.Text(field.Value, field.Name)})
	}
	return joinFields(p.Name, fields)
}

func split(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	if items == nil {
		return []string{""}
	}
	return items
}
