package topics_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/topics/topicstest"
)

func parseText(t interface{ Fatal(...any) }, text string) topics.Expression {
	e, err := topics.ParseText(text)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestCoversAndOverlaps(t *testing.T) {
	for pair, want := range map[string][2]bool{
		"a//. a/b": {true, true}, "a/b a//.": {false, true}, "a|a//* a//.": {true, true}, "a/* a/b/c": {false, false},
		"//* {urn:t}a//b": {true, true}, "{urn:t}//* a": {false, false}, "a/*/b a//b": {false, true}, "a//b a/*/b": {true, true},
		"{urn:t}a/*/b {urn:t}a/*/{urn:t}b": {false, true}, "a/b//. a/c//.": {false, false}, "* http://a/b": {true, true},
	} {
		a, b, _ := strings.Cut(pair, " ")
		if got := [2]bool{parseText(t, a).Covers(parseText(t, b)), parseText(t, a).Overlaps(parseText(t, b))}; got != want {
			t.Errorf("%s: covers and overlaps are %v, want %v", pair, got, want)
		}
	}
}

// allTopics has every topic down to a depth, over the names that expressions are drawn from, and others.
func allTopics(depth int, parent []wsn.Name) (all [][]wsn.Name) {
	for _, space := range []string{"", "urn:t", "urn:x", "urn:other"} {
		for _, local := range []string{"a", "b", "c"} {
			if depth > 0 && (space != "" || len(parent) == 0 || parent[len(parent)-1].Space == "") {
				topic := append(slices.Clip(parent), wsn.Name{Space: space, Local: local})
				all = append(append(all, topic), allTopics(depth-1, topic)...)
			}
		}
	}
	return all
}

func TestCoversAndOverlapsAgreeWithTheNaiveMatcher(t *testing.T) {
	universe, covered, disjoint := allTopics(4, nil), 0, 0
	rapid.Check(t, func(t *rapid.T) {
		// Expressions this short cannot differ only below the universe.
		a, b := topicstest.ShortExpressions.Draw(t, "a"), topicstest.ShortExpressions.Draw(t, "b")
		covers, overlaps := true, false
		for _, topic := range universe {
			if b.Selects(topic) {
				selected := a.Selects(topic)
				covers, overlaps = covers && selected, overlaps || selected
			}
		}
		x, y := parseText(t, a.String()), parseText(t, b.String())
		if x.Covers(y) != covers || x.Overlaps(y) != overlaps {
			t.Fatalf("%s and %s: covers is %v and overlaps %v, want %v and %v", a, b, x.Covers(y), x.Overlaps(y), covers, overlaps)
		}
		if covers {
			covered++
		} else if !overlaps {
			disjoint++
		}
	})
	if covered < 50 || disjoint < 50 {
		t.Errorf("only %d pairs covered and %d were disjoint", covered, disjoint)
	}
}

func TestUnionAndSubtopicsAgreeWithTheNaiveMatcher(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b, topic := topicstest.Expressions.Draw(t, "a"), topicstest.Expressions.Draw(t, "b"), topicstest.Topics.Draw(t, "topic")
		x, y := parseText(t, a.String()), parseText(t, b.String())
		if union := parseText(t, topics.Union(x, y).String()); union.Matches(topic) != (a.Selects(topic) || b.Selects(topic)) {
			t.Fatalf("%s and %s make %s", a, b, union)
		}
		if b.Selects(topic) && (x.Covers(y) && !a.Selects(topic) || !x.Overlaps(y) && a.Selects(topic)) {
			t.Fatalf("%s and %s disagree with %v", a, b, topic)
		}
		below := false
		for depth := range topic {
			below = below || a.Selects(topic[:depth+1])
		}
		if wider := parseText(t, x.WithSubtopics().String()); wider.Matches(topic) != below {
			t.Fatalf("%s with its subtopics is %s", a, wider)
		}
	})
}
