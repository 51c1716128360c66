package resource

import (
	"fmt"
	"strings"
	"testing"
)

var sameFiles = map[string]string{
	"YAML": `# The consumer
- {consumer: "http://a/1", topics: "{urn:s}a|b", name: "é😀", raw: true, max_batch: 5, soap_version: 1.2}
- consumer: http://a/2
  filter: s:n > 1
  namespaces: {s: "urn:s"}
`,
	"YAML with a key, a merge and two documents": `subscriptions:
  - {<<: {raw: yes, max_batch: 5}, consumer: "http://a/1", topics: ["{urn:s}a", b], name: é😀, soap_version: "1.2"}
---
{consumer: "http://a/2", filter: "s:n > 1", namespaces: {s: "urn:s"}}
`,
	"JSON": "[\r\n\t" + `{"consumer": "http:\/\/a\/1", "topics": ["{urn:s}a", "b"], "name": "\u00e9\ud83d\ude00", "raw": true, "max_batch": 5, "soap_version": "1.2"},
	{"consumer": "http://a/2", "filter": "s:n > 1", "namespaces": {"s": "urn:s"}}]`,
	"CSV": "consumer,topics,name,raw,max_batch,soap_version,filter,namespaces\nhttp://a/1,{urn:s}a|b,é😀,true,5,1.2\nhttp://a/2,,,,,,s:n > 1,s=urn:s",
	"CSV of a spreadsheet": "Our list;;\r\"Name\";Consumer;Topics;Raw;Max batch;SOAP version;Filter;Namespaces;\r" +
		"é😀; http://a/1 ;{urn:s}a|b;TRUE;5;1.2;;;\r;;;\r;http://a/2;;;;;\"s:n > 1\";s=urn:s;\r",
}

func TestEachFormatReadsTheSame(t *testing.T) {
	const want = `"http://a/1" "{urn:s}a|b" "é😀" true 5 2 "" map[];"http://a/2" "" "" false 0 1 "s:n > 1" map[s:urn:s];`
	for format, doc := range sameFiles {
		entries, err := ReadFile([]byte(doc))
		var got strings.Builder
		for _, e := range entries {
			fmt.Fprintf(&got, "%q %q %q %v %d %d %q %v;", e.Consumer, e.Topics, e.Name, e.Raw, e.MaxBatch, e.Version(), e.Filter, e.Namespaces)
		}
		if err != nil || got.String() != want {
			t.Errorf("%s: %s, %v", format, &got, err)
		}
	}
}

func TestABadFileNamesItsLine(t *testing.T) {
	const good = "- consumer: http://a\n"
	for doc, want := range map[string]string{
		"# nothing\n":                              "no subscriptions",
		good + "  topic: a":                        `line 2: "topic" is none of`,
		good + "  topics: {urn:s}a":                "needs quotes",
		good + "  topics: {a: b}":                  "line 2: topics cannot be",
		good + "  topics: []":                      "line 2: topics is empty",
		good + "  topics:":                         "line 2: topics is empty",
		good + "  topics: ['']":                    "line 2: topics is empty",
		good + "  max_batch: many":                 `line 2: max_batch cannot be "many"`,
		good + "  consumer: http://b":              "line 2: mapping key",
		good + "- topics: a":                       "line 2: the consumer is missing",
		good + "- http://b":                        "line 2: a subscription has keys",
		good + good + "  topics: a b":              "line 2: topics: ",
		good + "  filter: s:n":                     "line 1: filter: ",
		good + "  lifetime: 0":                     "line 1: the lifetime is",
		good + "  name: caf\xe9":                   "line 2 is not UTF-8",
		good + `  name: "\e[2J"`:                   "control character",
		"consumer,colour\n\nhttp://a,red":          `line 1: "colour" is none of`,
		"title\nconsumer\nhttp://a\nhttp://a,b":    `line 4: "b" is in a column that has no name`,
		"consumer,topics\nhttp://a,\"b":            "line 2",
		strings.Repeat("- a\n", MaxEntries+1):      "split it",
		"consumer\tformat\nhttp://a\tcarrier dove": "line 2: the format is",
	} {
		if _, err := ReadFile([]byte(doc)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: %v, want %q", doc, err, want)
		}
	}
}

func TestLikenessIgnoresSpelling(t *testing.T) {
	likeness := func(topics Patterns, subtopics bool) string {
		return SubscriptionSpec{Consumer: "http://a", Topics: topics}.Sketch(subtopics).Likeness()
	}
	if likeness("a|{urn:s}b/{urn:s}c", false) != likeness("{urn:s}b/c|a|a", false) || likeness("a", true) != likeness("a//.", false) {
		t.Error("the same subscriptions look different")
	}
	if likeness("a", false) == likeness("a", true) || likeness("a", false) == likeness("", false) {
		t.Error("different subscriptions look the same")
	}
}

func FuzzReadFile(f *testing.F) {
	for _, doc := range sameFiles {
		f.Add([]byte(doc))
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		entries, err := ReadFile(doc)
		if (err == nil) == (len(entries) == 0) {
			t.Fatalf("%d entries, and %v", len(entries), err)
		}
		for _, e := range entries {
			if _, err := e.Request(); err != nil || e.Line < 1 || len(e.ImportName()) > maxNameBytes {
				t.Errorf("line %d: %v", e.Line, err)
			}
		}
	})
}
