package wsn

import (
	"slices"
	"strings"
	"testing"
)

func TestTopicSteps(t *testing.T) {
	for _, test := range []struct {
		topic, canonical Topic
		steps            []Name
	}{
		{"", "", nil},
		{"orders/größe", "orders/größe", []Name{{"", "orders"}, {"", "größe"}}},
		{"{http://a/b|c}x/y", "{http://a/b|c}x/y", []Name{{"http://a/b|c", "x"}, {"http://a/b|c", "y"}}},
		{"{a}x/{b}y/z", "{a}x/{b}y/z", []Name{{"a", "x"}, {"b", "y"}, {"b", "z"}}},
		{"{a}x/{a}y", "{a}x/y", []Name{{"a", "x"}, {"a", "y"}}},
		{"x/{a}y", "x/{a}y", []Name{{"", "x"}, {"a", "y"}}},
	} {
		steps, err := test.topic.Steps()
		if err != nil || !slices.Equal(steps, test.steps) {
			t.Errorf("%q has the steps %v, %v; want %v", test.topic, steps, err, test.steps)
		}
		if got := TopicOf(test.steps...); got != test.canonical {
			t.Errorf("TopicOf(%v) = %q, want %q", test.steps, got, test.canonical)
		}
	}
}

func TestBadTopicsNameTheCause(t *testing.T) {
	for topic, want := range map[Topic]string{
		"/a":       "step 1: the name is missing",
		"a/":       "step 2: the name is missing",
		"a//b":     "step 2: the name is missing",
		"{a}":      "step 1: the name is missing",
		"a/*":      `step 2: "*" is a pattern`,
		"a|b":      `"a|b" is a pattern`,
		"t:a":      "write the namespace in braces",
		"a/1b":     `step 2: "1b" is not an XML name`,
		"a b":      `"a b" is not an XML name`,
		"{a":       "never closed",
		"{a{b}c":   "contains a brace",
		"{a}b}c":   `"b}c" is not an XML name`,
		"{a\x00}b": "contains U+0000",

		TopicOf(Name{Space: "a", Local: "x"}, Name{Local: "y"}): "step 2: the braces hold no namespace",
		"{http://www.w3.org/XML/1998/namespace}a":               "reserved by XML",
		Topic(strings.Repeat("a/", 64) + "a"):                   "more than 64 steps",
	} {
		if _, err := topic.Steps(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", topic, err, want)
		}
	}
}

func TestTopicMayHave64Steps(t *testing.T) {
	if steps, err := Topic(strings.Repeat("a/", 63) + "a").Steps(); len(steps) != 64 {
		t.Errorf("got %d steps and %v", len(steps), err)
	}
}

func FuzzTopicSteps(f *testing.F) {
	for _, seed := range []string{"a/b", "{urn:a}x/{urn:b}y/z", "{a}x/{a}y", "{a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		steps, err := Topic(text).Steps()
		if err != nil {
			return
		}
		if again, err := TopicOf(steps...).Steps(); err != nil || !slices.Equal(again, steps) {
			t.Errorf("%v came back as %v, %v", steps, again, err)
		}
	})
}
