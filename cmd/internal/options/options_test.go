package options

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func someFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String("data", "", "`folder`")
	flags.String("costs", "", "`A=B,...`")
	flags.Int("count", 0, "")
	flags.Bool("strict", false, "")
	flags.Duration("delay", 0, "")
	flags.StringSlice("roles", []string{"all"}, "")
	flags.StringArray("topics", nil, "`file`")
	flags.StringArray("alias", nil, "")
	flags.StringArray("place", nil, "")
	AsMap(flags.Lookup("alias"), "aliases")
	AsRecords(flags.Lookup("place"), "places", []string{"user", "ca"}, []string{"ca"})
	return flags
}

// effect returns the values that a file gives, or its error.
func effect(document string) string {
	flags := someFlags()
	entries, err := parseFile(flags, "/etc/f", []byte(document))
	if err == nil {
		err = entries.Apply(flags)
	}
	if err != nil {
		return err.Error()
	}
	var values []string
	for _, o := range entries.Describe(flags) {
		if o.Where != "" {
			values = append(values, fmt.Sprintf("%s=%#v", o.Key, o.Value))
		}
	}
	return strings.NewReplacer("[]string", "", "map[string]interface {}", "", "map[string]string", "", `"`, "'").Replace(strings.Join(values, " "))
}

var samples = [][2]string{
	{"# nothing\n", ""},
	{"roles:\n# - a\n", ""},
	{"data: ../d\ntopics: [a, /b, 'c,d']", "data='/d' topics={'/etc/a', '/b', '/etc/c,d'}"},
	{"\uFEFFcount: 010\r\nstrict: On\r\ndelay: 1.5d\r\n", "count=10 delay='36h0m0s' strict=true"},
	{"\xff\xfec\x00o\x00u\x00n\x00t\x00:\x00 \x001\x00", "count=1"},
	{"roles: a, b", "roles={'a', 'b'}"},
	{"roles: []", "roles={}"},
	{"costs: {a/b: 1, c: 2}", "costs='a/b=1,c=2'"},
	{"costs: [x, c=2]", "costs='x,c=2'"},
	{"aliases: {'{urn:a=b}c': [d, e]}", "aliases={'{urn:a=b}c':'d|e'}"},
	{"places:\n  h://a/b,c: &a {user: 'x,y', ca: c}\n  d: {<<: *a, user: z}", "places={'d':{'ca':'/etc/c', 'user':'z'}, 'h://a/b,c':{'ca':'/etc/c', 'user':'x,y'}}"},
	{"places: ['a,ca=c']", "places={'a':{'ca':'/etc/c'}}"},
}

var mistakes = [][2]string{
	{"count: 1\ncount: 2", `line 2: "count" is given twice in the file, here and on line 1`},
	{"places:\n  a: {}\n  a: {}", `line 3: "a" is given twice`},
	{"\nalias: {a: b}", `line 2: the key "alias" is unknown; the nearest is "aliases"`},
	{"--strict: true", `the nearest is "strict"`},
	{"count: 1.5", `line 1: count: "1.5" is not a whole number`},
	{"data:", "line 1: data has no value"},
	{"data: [a]", "line 1: data must be a single value"},
	{"roles: {a: b}", "line 1: roles must be a list"},
	{"roles:\n  - a\n    - b", "line 2: an item of roles has a \"-\" inside"},
	{"roles:\n  - *.a", `or "*" in quotes`},
	{"roles:\n  - [::1]:80", `put an address that begins with "[" in quotes`},
	{"places:\n  - to: a", "line 2: places is a mapping"},
	{"count: 1\n---\ncount: 2", "line 3: this is a second YAML document"},
	{"count=1", "line 1: the file must be a mapping"},
	{strings.Repeat("#", maxFileBytes+1), "larger than the limit of 1MiB"},
}

func TestFiles(t *testing.T) {
	for _, sample := range samples {
		if got := effect(sample[0]); got != sample[1] {
			t.Errorf("%q gives %s", sample[0], got)
		}
	}
	for _, mistake := range mistakes {
		if got := effect(mistake[0]); !strings.HasPrefix(got, "/etc/f: ") || !strings.Contains(got, mistake[1]) {
			t.Errorf("%.80q gives %s", mistake[0], got)
		}
	}
}

func TestVariablesHaveListsAndMappings(t *testing.T) {
	entries, err := ReadVariables(someFlags(), []string{"BELFRY_TOPICS=a, b", "BELFRY_ALIASES=x={urn:a}b", "BELFRY_PLACES={https://a/b: {ca: c}}", "BELFRY_DATA= "})
	var texts []string
	for _, e := range entries {
		texts = append(texts, e.Text)
	}
	if err != nil || !slices.Equal(texts, []string{"x={urn:a}b", "https://a/b,ca=c", "a", "b"}) {
		t.Errorf("%q, %v", texts, err)
	}
}

func FuzzFile(f *testing.F) {
	for _, sample := range slices.Concat(samples, mistakes[:len(mistakes)-1]) {
		f.Add(sample[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		flags := someFlags()
		entries, err := parseFile(flags, "/etc/f", []byte(text))
		if err != nil && !strings.HasPrefix(err.Error(), "/etc/f: ") {
			t.Errorf("the error names no file: %v", err)
		}
		variables, _ := ReadVariables(flags, []string{"BELFRY_PLACES=" + text, "BELFRY_ROLES=" + text})
		if entries = append(entries, variables...).InForce(); entries.Apply(flags) == nil {
			if err := Write(io.Discard, entries.Describe(flags)); err != nil {
				t.Error(err)
			}
		}
	})
}

func FuzzFields(f *testing.F) {
	f.Add(`a,b=c,"d=e,""f"`)
	f.Fuzz(func(t *testing.T, text string) {
		name, fields, err := Fields(text)
		if err != nil || name == "" || strings.Contains(text, "\r") {
			return
		}
		if again, same, err := Fields(joinFields(name, fields)); err != nil || again != name || !slices.Equal(same, fields) {
			t.Errorf("%q has become %q, %q, %v", text, again, same, err)
		}
	})
}
