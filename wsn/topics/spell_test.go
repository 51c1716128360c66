package topics_test

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/topics/topicstest"
)

func TestSpellFollowsTheStyle(t *testing.T) {
	for _, test := range []struct {
		topic   wsn.Topic
		dialect topics.Dialect
		prefix  string // for urn:t
		want    string // the dialect's number, the text and the bindings
	}{
		{"a", 0, "", "{1 a []}"},
		{"a/b", 0, "", "{2 a/b []}"},
		{"{http://h/p}a", 0, "", "{1 tns:a [{tns http://h/p}]}"},
		{"{urn:t}a", topics.Full, "my", "{4 my:a [{my urn:t}]}"},
		{"{urn:t}a/b", topics.Simple, "my", "{2 my:a/b [{my urn:t}]}"},
		{"{urn:x}a", topics.Concrete, "my", "{2 tns:a [{tns urn:x}]}"},
		{"{urn:t}a", 0, "", "{1 tns:a [{tns urn:t}]}"},
		{"{urn:t}a", 0, "wsnt", "{1 tns:a [{tns urn:t}]}"},
		{"{urn:t}a/{urn:x}b/{urn:t}c", 0, "tns", "{2 tns:a/tns2:b/tns:c [{tns urn:t} {tns2 urn:x}]}"},
		{"a/{urn:x}b", 0, "", "{2 a/tns:b [{tns urn:x}]}"},
		{"{urn:t", 0, "", "{2 {urn:t []}"},
	} {
		style := topics.Style{Dialect: test.dialect, Prefix: test.prefix, Space: "urn:t"}
		if got := fmt.Sprint(topics.Spell(test.topic, style)); got != test.want {
			t.Errorf("%s in the style %+v: got %s, want %s", test.topic, style, got, test.want)
		}
	}
}

func TestExpressionsAreSpelledInTheNarrowestDialect(t *testing.T) {
	for text, want := range map[string]string{
		"t:a":         "{1 tns:a [{tns urn:t}]}",
		"t:a/./b":     "{2 tns:a/b [{tns urn:t}]}",
		"t://a|x:*|b": "{4 tns://a|tns2:*|b [{tns urn:t} {tns2 urn:x}]}",
	} {
		if got := fmt.Sprint(parse(t, text).Spell(topics.Style{})); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestSpelledTopicsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		topic := wsn.TopicOf(topicstest.Topics.Draw(t, "topic")...)
		s := topics.Spell(topic, topics.Style{
			Dialect: topics.Dialect(rapid.IntRange(0, 3).Draw(t, "dialect")),
			Prefix:  rapid.SampledFrom([]string{"", "t", "tns", "tns2", "xmlns"}).Draw(t, "prefix"),
			Space:   "urn:t",
		})
		if got, _, err := topics.ParseTopic(s.Dialect, s.Text, scopeOf(s.Bindings...)); err != nil || got != topic {
			t.Fatalf("%s came back from %+v as %q, %v", topic, s, got, err)
		}
	})
}

func BenchmarkSpell(b *testing.B) {
	style := topics.Style{Dialect: topics.Concrete, Prefix: "t", Space: "urn:t"}
	b.ReportAllocs()
	for b.Loop() {
		topics.Spell("{urn:t}orders/eu/created", style)
	}
}
