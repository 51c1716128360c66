package pde_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/belfry-mq/belfry/pde"
	"github.com/belfry-mq/belfry/pde/sched"
)

func TestClasses(t *testing.T) {
	got := parse(t, `
rules: [{class: bulk, topic: a}]
default: usual
classes:
  - {name: now, weight: 1000, deadline: 250ms, lifetime: 30d}
  - {name: usual, weight: 2, lifetime: unlimited}
  - {name: bulk, weight: 1}`).Classes
	want := sched.Classes{Default: 1, Used: sched.Set(0).With(sched.Default).With(sched.Default + 1), List: []sched.Class{
		{Name: "now", Weight: 1000, Deadline: 250 * time.Millisecond, Lifetime: 30 * 24 * time.Hour},
		{Name: "usual", Weight: 2, Lifetime: sched.Forever},
		{Name: "bulk", Weight: 1},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	for document, name := range map[string]string{
		"classes: [{name: all, weight: 1}]": "all", "default: low": "low", "classes: [{name: a, weight: 1}, {name: normal, weight: 1}]": "normal",
	} {
		if c := parse(t, document).Classes; c.Of(sched.Default).Name != name || c.Used != sched.Set(0).With(sched.Default) {
			t.Errorf("%s: got %+v", document, c)
		}
	}
}

func TestSignaturesAreCounted(t *testing.T) {
	for rules, want := range map[string][2]int{
		`{class: high, topic: [a, b, "a|c"], publisher: [p, q], fields: {v: [x, y, x]}}`:      {12, 1},
		`{class: high, topic: [a, a//., b//., a/b//., "*/c"]}`:                                {5, 4},
		`{class: high, fields: {v: {min: 0, below: 1e12}}}`:                                   {1, 1},
		`{class: high, fields: {v: {min: 0, max: 9}}}, {class: high, fields: {v: 5}}`:         {4, 1},
		`{class: high, fields: {v: x, w: x}}, {class: high, fields: {w: y, v: y}}`:            {2, 1},
		`{class: high, fields: {v: true}}, {class: low, fields: {v: {above: 1, below: 1.5}}}`: {3, 2},
	} {
		if r := parse(t, "rules: ["+rules+"]"); r.Signatures != want[0] || r.Groups() != want[1] {
			t.Errorf("%s: %d signatures in %d groups", rules, r.Signatures, r.Groups())
		}
	}
}

// lines returns a rule on each of n lines.
func lines(format string, n int) (text string) {
	for i := range n {
		text += "- " + fmt.Sprintf(format, i) + "\n"
	}
	return text
}

func TestARefusalHasItsCauseAndLine(t *testing.T) {
	const rule = "rules:\n- class: high\n  "
	const field = rule + "fields:\n    v: "
	thousand, laughs := numbered("v%d", 1000), "rules:\n- &a0 [lol]\n"
	for i := range 12 {
		laughs += fmt.Sprintf("- &a%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for _, c := range []struct{ document, want string }{
		{"", "line 1: the file is empty"},
		{"# nothing\n---\n", "line 1: the file is empty"},
		{"- class: high", "line 1: the file must be a mapping"},
		{"exact: true\n---\nrules: []", "line 3: this is a second YAML document"},
		{"exact: true\nrule: []", `line 2: the file has the unknown key "rule"; the valid keys are classes, default,`},
		{"exact: true\n\nexact: false", `line 3: "exact" is given twice in the file, here and on line 1`},
		{"exact: maybe", "line 1: exact must be true or false"},
		{"false_positive_rate: 0", "line 1: false_positive_rate must be from 0.000001 to 0.1"},
		{"false_positive_rate: 1%", "line 1: false_positive_rate must be a number"},
		{"rules: []\n# caf\xe9", "line 2: the byte 0xe9 is not UTF-8"},
		{"rules: []\r\n\r\n\x1a", "line 3: the invisible character U.001A"},
		{"rules:\n\t- class: high", "line 2: .*indent with spaces"},
		{rule + "topic: a\n\tname: x\n- class: low", "line 4: .*indent with spaces"},
		{rule + "topic: {urn:x}a\n- class: low", "line 3: .*in quotes, as in"},
		{"rules:\n" + lines("{class: low, topic: a%d}", 500) + "- class: low\n  topic: [a, {urn:x}a]\n" + lines("{class: low, topic: a%d}", 500), "line 503: .*in quotes, as in"},
		{rule + "topic: {urn:x}", "line 3: topic must be a single value"},
		{rule + "topic: */a", `line 3: .*"\*" in quotes`},
		{rule + "topic: *nowhere\n  name: x", "line 3: .*unknown anchor"},
		{rule + "topic: 'a\n" + lines("{class: low, topic: a%d}", 200), "line 3: this is not valid YAML"},
		{rule + "topic: a\n name: x\n", "line 4: this is not valid YAML"},
		{rule + "fields:\n    @id: 1", `line 4: .*"@" or`},
		{rule + "topic: a b", `line 3: .*"a b"`},
		{rule + "topic: []", "line 3: topic has an empty list"},
		{rule + "topic:", "line 3: topic has no value"},
		{rule + "publisher: ''", "line 3: publisher must be an address"},
		{rule + "topics: a", `line 3: a rule has the unknown key "topics"; the valid keys are name, class, topic, publisher, fields`},
		{rule + "name: all", `line 2: the rule "all" needs a topic`},
		{rule + "topic: a\n  fields:", "line 4: fields is empty"},
		{rule + "fields: [a]", "line 3: fields must be a mapping"},
		{rule + "fields: {'x:a': 1}", `line 3: the field "x:a" is not valid XPath: .*"x"`},
		{"rules:\n- topic: a", "line 2: a rule needs a class"},
		{"rules:\n  class: high", "line 2: rules must be a list"},
		{"rules:\n- {class: urgent, topic: a}", `line 2: there is no class "urgent"; the classes are critical, high, normal, low`},
		{field + "null", `line 4: the field "v" has no value`},
		{field + "!cleared", "line 4: .*YAML tag"},
		{field + "“open”", "line 4: .*curly quotes"},
		{"rules:\n- name:\u00A0x\n  class: high", "line 2: .*no-break space"},
		{field + "> 80", "line 4: .*write a range"},
		{field + "[[a]]", "line 4: .*must be a single value"},
		{field + "{}", "line 4: a range needs"},
		{field + "{min: 1, above: 1}", "line 4: a range has min or above, not both"},
		{field + "{min: 2, max: 1}", "line 4: no number is in this range"},
		{field + "{min: 1, below: 1}", "line 4: no number is in this range"},
		{field + "{min: .nan}", "line 4: min must be a number"},
		{field + "{from: 1}", "line 4: .*the valid keys are min, max, above, below"},
		{"classes: []", "line 1: there are 0 classes"},
		{"classes:\n" + lines("{name: c%d, weight: 1}", 9), "line 2: there are 9 classes, and there must be from 1 to 8"},
		{"classes:\n" + lines("{name: c%d, weight: 1}", 2), "line 2: no class is named normal"},
		{"classes:\n- {name: a, weight: 1}\n- {name: a, weight: 1}", "line 3: there are two classes named a"},
		{"classes: [a]", "line 1: a class must be a mapping"},
		{"classes: [{name: a}]", "line 1: a class needs a name and a weight"},
		{"classes: [{name: a b, weight: 1}]", `line 1: "a b" is no name`},
		{"classes: [{name: a, weight: 1001}]", "line 1: weight must be a whole number from 1 to 1000"},
		{"classes: [{name: a, weight: 1, deadline: 5}]", `line 1: deadline: "5" is not a duration`},
		{"classes: [{name: a, weight: 1, lifetime: 0s}]", "line 1: lifetime must be at least 1ms"},
		{"default: none", `line 1: there is no class "none"`},
		{laughs, "line 2: with its aliases written out, the file is over the limit of 8MiB"},
		{"rules: &self [*self]", "line 1: .*an alias of itself"},
		{field + "&v " + thousand + "\n    w: *v\n    x: [a, b, c]", "line 2: the rule instantiates to 3000000 signatures"},
		{field + "&v " + thousand + "\n    a: *v\n    b: *v\n    c: *v\n    d: *v\n    e: *v\n    f: *v", "line 2: the rule instantiates to 1" + strings.Repeat("000", 7) + " signatures"},
		{field + "&v " + thousand + "\n" + lines("{class: high, topic: t%d, fields: {a: *v, b: *v}}", 7), "line 9: the rules instantiate to 7001000 signatures in all"},
		{"rules:\n" + lines("{class: high, topic: '*/t%d'}", 300), "line 258: the rules fall into 300 groups"},
		{"rules:\n" + lines("{class: high, fields: {f%d: x}}", 70), "line 66: the rules read 70 different fields"},
		{strings.Repeat("#", pde.MaxDocumentBytes+1), "the rules have 4194305 bytes, and the limit is 4MiB"},
	} {
		if _, err := pde.Parse([]byte(c.document)); err == nil || !regexp.MustCompile("^"+c.want).MatchString(err.Error()) {
			t.Errorf("%.200q:\n got %v\nwant %s", c.document, err, c.want)
		}
	}
}

func TestHowAFileIsSavedChangesNothing(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(plant)
		return text
	}
	for _, saved := range []string{
		"\uFEFF" + plant, strings.ReplaceAll(plant, "\n", "\r\n"), strings.ReplaceAll(plant, "\n", "\r"), utf16(unicode.LittleEndian), utf16(unicode.BigEndian),
	} {
		if got := parse(t, saved).Document; got != plant {
			t.Errorf("%.40q has become %.40q", saved, got)
		}
	}
	// The digest at the end is of the text.
	filters := func(document string) []byte {
		summary := parse(t, document).Summarise()
		return summary[:len(summary)-sha256.Size]
	}
	const clean = "rules: [{class: high, topic: a, fields: {v: [x, y]}}, {class: low, topic: a, fields: {w: [x, y]}}]"
	for _, written := range []string{
		"---\n" + clean + "\n...\n", clean + "\n---\n", strings.ReplaceAll(clean, ": ", ":\t"),
		"rules:\n- &first {class: high, topic: a, fields: {v: &values [x, y]}}\n- {class: low, <<: *first, fields: {w: *values}}",
	} {
		if !bytes.Equal(filters(written), filters(clean)) {
			t.Errorf("other filters for %s", written)
		}
	}
}

func TestWarnings(t *testing.T) {
	const splits, futile = "splits a topic .* WithNewestOnly", "can never win"
	for _, c := range []struct{ rules, want string }{
		{"{class: high, topic: a}; {class: low, topic: a//.}; {class: low, publisher: p}", ""},
		{"{name: fire, class: high, topic: a, fields: {v: 1}}", `line 2: the rule "fire" ` + splits},
		{"{class: low, fields: {v: 1}}", "line 2: the rule " + splits},
		{"{class: high, topic: a/b, fields: {v: 1}}; {class: high, topic: a//.}", ""},
		{"{class: normal, topic: a, fields: {v: 1}}; {class: low, topic: b//.}", ""},
		{"{class: normal, topic: a, fields: {v: 1}}; {class: low, topic: '*'}", "line 2: the rule " + splits},
		{"{class: low, topic: [a/*, b], fields: {v: 1}}; {class: critical, topic: b}; {name: all, class: high, topic: a//.}", "line 2: the rule " + futile + `.* high .* "all" on line 4`},
		{"{class: high, topic: '*//.'}; {class: low, topic: [a/b, c//.]}", "line 3: the rule " + futile},
		{"{class: high, topic: a//.}; {class: low, topic: [a, b]}", ""},
		{"{class: high, topic: a}; {class: low, topic: a//.}", ""},
		{"{class: high, topic: a, publisher: p}; {class: low, topic: a}", ""},
		{strings.Repeat("{class: high, fields: {v: 1}}; ", 24) + "{class: high, topic: a}", "(line .*\n){10}further rules that split a topic between classes: 14"},
	} {
		got := strings.Join(parse(t, "rules:\n- "+strings.ReplaceAll(c.rules, "; ", "\n- ")).Warnings, "\n")
		if !regexp.MustCompile("^"+c.want+".*$").MatchString(got) || c.want == "" && got != "" {
			t.Errorf("%s:\n got %s\nwant %s", c.rules, got, c.want)
		}
	}
}

// A broker of another release must find its signatures in this one's summary.
func TestTheSummaryChangesOnlyWithItsVersion(t *testing.T) {
	summary := parse(t, plant).Summarise()
	if got := fmt.Sprintf("%d %x", summary[0], sha256.Sum256(summary)); got != "1 17c60934965549c1f92b73cef033bc9e1ba8f25c6849964d8645c93bfd3bb452" {
		t.Errorf("got %s", got)
	}
}

func TestAWrongSummaryIsRefused(t *testing.T) {
	rules := parse(t, plant)
	good := rules.Summarise()
	flipped := func(at int) []byte {
		summary := bytes.Clone(good)
		summary[at] ^= 2
		return summary
	}
	for _, c := range []struct {
		summary []byte
		want    string
	}{
		{nil, "damaged"}, {good[:len(good)-1], "damaged"}, {append(bytes.Clone(good), 0), "damaged"}, {flipped(100), "damaged"}, {flipped(0), "format 3"},
		{parse(t, strings.Replace(plant, "boss", "chef", 1)).Summarise(), "not of these"},
	} {
		if _, err := pde.NewEngine(rules, c.summary); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		plant, "classes: [{name: a, weight: 1, lifetime: 1d}]\nexact: true\nrules: [&r {class: a, fields: {v: [1, '1', {max: 3}]}}, {<<: *r, topic: a//b}]", "a: {urn:x}b",
	} {
		f.Add([]byte(seed))
	}
	placed := regexp.MustCompile(`line [1-9]`)
	f.Fuzz(func(t *testing.T, document []byte) {
		rules, err := pde.Parse(document)
		if err != nil {
			if !placed.MatchString(err.Error()) && len(document) < pde.MaxDocumentBytes/2 {
				t.Fatalf("no line in %v", err)
			}
			return
		}
		if rules.Signatures > 10_000 {
			return
		}
		e, err := pde.NewEngine(parse(t, rules.Document), rules.Summarise())
		if err != nil {
			t.Fatal(err)
		}
		m := message(t, "a/b", "http://a/", "<r><v>1</v></r>")
		if x := e.Explain(m); !rules.Classes.Used.Has(e.Label(m)) || rules.Classes.Find(x.Class) > rules.Classes.Find(x.ExactClass) {
			t.Fatalf("got %+v", x)
		}
	})
}

func FuzzNewEngine(f *testing.F) {
	rules := parse(f, "rules: [{class: low, topic: a}]")
	good := rules.Summarise()
	f.Add(good)
	f.Add(good[:9])
	f.Fuzz(func(t *testing.T, summary []byte) {
		if _, err := pde.NewEngine(rules, summary); (err == nil) != bytes.Equal(summary, good) {
			t.Fatalf("got %v", err)
		}
	})
}
