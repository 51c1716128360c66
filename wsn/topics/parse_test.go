package topics_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/topics/topicstest"
)

func TestMain(m *testing.M) { topicstest.Main(m) }

func scopeOf(bindings ...topics.Binding) topics.Scope {
	return func(prefix string) (string, bool) {
		for _, b := range bindings {
			if b.Prefix == prefix {
				return b.Space, true
			}
		}
		return "", false
	}
}

var scope = scopeOf(
	topics.Binding{Prefix: "t", Space: "urn:t"},
	topics.Binding{Prefix: "u", Space: "urn:t"},
	topics.Binding{Prefix: "x", Space: "urn:x"},
	topics.Binding{Prefix: "brace", Space: "urn:{x}"},
	topics.Binding{Prefix: "xml", Space: "http://www.w3.org/XML/1998/namespace"},
)

func parse(t testing.TB, text string) topics.Expression {
	t.Helper()
	e, _, err := topics.Parse(topics.Full, text, scope)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func wantError(t *testing.T, text string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%q: got %v, want %q", text, err, want)
	}
}

func TestDialectURIs(t *testing.T) {
	const stem = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/"
	for name, want := range map[string]topics.Dialect{"Simple": topics.Simple, "Concrete": topics.Concrete, "Full": topics.Full} {
		if got, ok := topics.DialectOf(stem + name); !ok || got != want || got.URI() != stem+name {
			t.Errorf("%s is dialect %d, with the URI %q", name, got, got.URI())
		}
	}
	for _, uri := range []string{"", stem, stem + "full"} {
		if d, ok := topics.DialectOf(uri); ok {
			t.Errorf("%q is dialect %d", uri, d)
		}
	}
}

func TestCanonicalText(t *testing.T) {
	for text, want := range map[string]string{
		" \r\n\tt:a | t:d\n": "{urn:t}a|{urn:t}d",
		"t:a|u:a|a":          "{urn:t}a|a",
		"t:a/u:b":            "{urn:t}a/b",
		"t:a/x:b/x:c/t:d":    "{urn:t}a/{urn:x}b/c/{urn:t}d",
		"t:*/t:b":            "{urn:t}*/b",
		"t:a/*/t:b":          "{urn:t}a/*/{urn:t}b",
		"t:a//t:b/t:c":       "{urn:t}a//{urn:t}b/c",
		"t:a/./b/.":          "{urn:t}a/b",
		"t:a//./b":           "{urn:t}a//b",
		"t:a//.//./.":        "{urn:t}a//.",
		"t://*|//*|*|//a":    "{urn:t}//*|//*|*|//a",
	} {
		if got := parse(t, text).String(); got != want {
			t.Errorf("%q is stored as %q, want %q", text, got, want)
		}
	}
}

// The first rows are the forms that the schema of WS-Topics forbids in Full.
func TestErrorsNameCauseAndPlace(t *testing.T) {
	for text, want := range map[string]string{
		"/t:a":    "character 1: a name is missing",
		"t:a/":    "character 5: a name is missing",
		"t:a//":   "character 6: a name is missing",
		"//.":     `character 3: a path begins with a name or "*"`,
		"//t:a":   "character 3: the root's namespace is written once",
		"t:a/x:*": `character 7: "*" cannot have a namespace`,
		"t:a/b*":  `character 5: "b*" is not an XML name`,
		"t:a/..":  `character 5: ".." is not an XML name`,
		"t:a/1b":  `character 5: "1b" is not an XML name`,
		"t:a /b":  `character 5: unexpected "/b"`,
		"t:a/ b":  "character 5: a name is missing",

		"":         "character 1: a name is missing",
		"t:a|":     "character 5: a name is missing",
		"t:a///b":  "character 6: a name is missing",
		"t:a/x:b:": `character 8: unexpected ":"`,
		":a":       `character 1: "" is not a valid prefix`,
		"äö/q:b":   `character 4: the prefix "q" is not declared`,
		"brace:a":  "contains a brace",
		"xml:a":    "reserved by XML",
		"{t}a":     `"{t}a" is not an XML name`,

		strings.Repeat("a/", 64) + "a": "character 128: a path has at most 64 steps",
	} {
		_, _, err := topics.Parse(topics.Full, text, scope)
		wantError(t, text, err, want)
	}
}

func TestParseTextErrors(t *testing.T) {
	for text, want := range map[string]string{
		"t:a":     "write the namespace in braces",
		"a/{urn":  `character 3: "{" is never closed`,
		"{}a":     "the braces hold no namespace",
		"{a{b}c":  "contains a brace",
		"//{t}a":  "the root's namespace is written once",
		"a/{t}*":  `"*" cannot have a namespace`,
		"{t}a|{t": "character 6",
	} {
		_, err := topics.ParseText(text)
		wantError(t, text, err, want)
	}
}

func TestDialectsRefuseWhatTheyLack(t *testing.T) {
	for text, narrowest := range map[string]topics.Dialect{
		"t:a": topics.Simple, "a": topics.Simple,
		"t:a/b": topics.Concrete, "t:a/x:b": topics.Concrete,
		"t:*": topics.Full, "t://a": topics.Full, "t:a//b": topics.Full, "t:a/.": topics.Full, "a|b": topics.ConcreteSet,
	} {
		for d := range topics.Full + 1 {
			_, style, err := topics.Parse(d, text, scope)
			if d != 0 && d < narrowest {
				wantError(t, text, err, "dialect, not ")
			} else if err != nil || style.Dialect != d {
				t.Errorf("%q in dialect %d: got %+v, %v", text, d, style, err)
			}
		}
	}
}

func TestDefaultNamespaceAppliesToRootsOnly(t *testing.T) {
	scope := scopeOf(topics.Binding{Space: "urn:d"}, topics.Binding{Prefix: "t", Space: "urn:t"})
	e, style, err := topics.Parse(0, "a/b|t:a/b|*|//*", scope)
	if want := "{urn:d}a/b|{urn:t}a/b|{urn:d}*|{urn:d}//*"; err != nil || e.String() != want {
		t.Errorf("got %q, %v; want %q", e, err, want)
	}
	if want := (topics.Style{Space: "urn:d"}); style != want {
		t.Errorf("the style is %+v, want %+v", style, want)
	}
}

func TestParseTopic(t *testing.T) {
	deepest := strings.Repeat("/b", 63)
	for text, want := range map[string]string{
		" u:a/t:b/x:c ": "{urn:t}a/b/{urn:x}c",
		"u:a/./b":       "{urn:t}a/b",
		"u:a|t:a":       "{urn:t}a",
		"u:a" + deepest: "{urn:t}a" + deepest,
	} {
		got, style, err := topics.ParseTopic(topics.Full, text, scope)
		if err != nil || got != wsn.Topic(want) || style != (topics.Style{Dialect: topics.Full, Prefix: "u", Space: "urn:t"}) {
			t.Errorf("%q: got %q, %+v, %v; want %q", text, got, style, err, want)
		}
	}
}

func TestParseTopicTellsSeveralFromInvalid(t *testing.T) {
	for _, text := range []string{"t:*", "t:a//.", "t:a|t:b"} {
		if _, _, err := topics.ParseTopic(topics.Full, text, scope); !errors.Is(err, topics.ErrMultiple) {
			t.Errorf("%q in Full: got %v, want ErrMultiple", text, err)
		}
		if _, _, err := topics.ParseTopic(topics.Concrete, text, scope); err == nil || errors.Is(err, topics.ErrMultiple) {
			t.Errorf("%q in Concrete: got %v, want a syntax error", text, err)
		}
	}
}

func TestParseTopicAllocatesOnlyItsResult(t *testing.T) {
	allocs := testing.AllocsPerRun(100, func() {
		if _, _, err := topics.ParseTopic(topics.Concrete, "t:orders/eu/x:created", scope); err != nil {
			t.Fatal(err)
		}
	})
	if allocs > 1 {
		t.Errorf("%v allocations, want 1", allocs)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"t:a", "t:a/x:b/./c", " t://*|a//. ", "http://a/b:c|urn:d:e", "t:*/t:b", "q:a"} {
		f.Add(uint8(topics.Full), seed)
	}
	f.Fuzz(func(t *testing.T, dialect uint8, text string) {
		d := topics.Dialect(dialect % 6)
		e, _, err := topics.Parse(d, text, scope)
		topic, _, topicErr := topics.ParseTopic(d, text, scope)
		if valid := topicErr == nil || errors.Is(topicErr, topics.ErrMultiple); valid != (err == nil) {
			t.Fatalf("Parse says %v, and ParseTopic %v", err, topicErr)
		}
		if err == nil {
			checkRoundTrips(t, e)
		}
		if topicErr == nil {
			if steps, err := topic.Steps(); err != nil || wsn.TopicOf(steps...) != topic || !e.Matches(steps) {
				t.Fatalf("%q is not the canonical topic that %q selects: %v", topic, e, err)
			}
		}
	})
}

func FuzzParseText(f *testing.F) {
	for _, seed := range []string{"{urn:shop}orders//.|alarms/*", "{a/b|c}//x/{d}y", "{a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if e, err := topics.ParseText(text); err == nil {
			checkRoundTrips(t, e)
		}
	})
}

// checkRoundTrips writes e in both its forms and reads each back.
func checkRoundTrips(t rapid.TB, e topics.Expression) {
	t.Helper()
	if again, err := topics.ParseText(e.String()); err != nil || !reflect.DeepEqual(again, e) {
		t.Fatalf("%q came back from its text as %q, %v", e, again, err)
	}
	s := e.Spell(topics.Style{})
	if again, _, err := topics.Parse(s.Dialect, s.Text, scopeOf(s.Bindings...)); err != nil || !reflect.DeepEqual(again, e) {
		t.Fatalf("%q came back from %+v as %q, %v", e, s, again, err)
	}
}

func BenchmarkParseTopic(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if _, _, err := topics.ParseTopic(topics.Concrete, "t:orders/eu/created", scope); err != nil {
			b.Fatal(err)
		}
	}
}
