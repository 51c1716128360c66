package interest_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/belfry-mq/belfry/routing/interest"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/topics/topicstest"
)

func TestMain(m *testing.M) { topicstest.Main(m) }

func filter(t rapid.TB, text string) []topics.Expression {
	f, err := interest.Filter(text)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func selects(filter []topics.Expression, topic []wsn.Name) bool {
	return !slices.ContainsFunc(filter, func(e topics.Expression) bool { return !e.Matches(topic) })
}

func TestOnlyWhatChangesTheUnionIsAnnounced(t *testing.T) {
	var said []string
	set := interest.New(func(pattern string, wanted bool) { said = append(said, fmt.Sprint(wanted, " ", pattern)) })
	for _, step := range []struct {
		change  func([]topics.Expression)
		pattern string
		want    []string
	}{
		{set.Add, "a/b", []string{"true a/b"}},
		{set.Add, "a/b", nil},
		{set.Add, "a/*|c", []string{"true a/*", "false a/b", "true c"}},
		{set.Add, "a/d", nil},
		{set.Remove, "a/d", nil},
		{set.Remove, "a/b", nil},
		{set.Remove, "a/*|c", []string{"true a/b", "false a/*", "false c"}},
		{set.Add, interest.Everything, []string{"true ", "false a/b"}},
		{set.Add, "//*", nil},
		{set.Remove, "a/b", nil},
		{set.Remove, interest.Everything, []string{"true //*", "false "}},
	} {
		said = nil
		if step.change(filter(t, step.pattern)); !slices.Equal(said, step.want) {
			t.Fatalf("for %q it said %q, want %q", step.pattern, said, step.want)
		}
	}
}

func TestTheAnnouncedPatternsSelectJustWhatSubscribersDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		announced, probes := map[string][]topics.Expression{}, rapid.SliceOfN(topicstest.Topics, 10, 10).Draw(t, "topics")
		var subscribers [][]topics.Expression
		wanted := func(filters [][]topics.Expression, topic []wsn.Name) bool {
			return slices.ContainsFunc(filters, func(f []topics.Expression) bool { return selects(f, topic) })
		}
		set := interest.New(func(pattern string, posted bool) {
			if delete(announced, pattern); posted {
				announced[pattern] = filter(t, pattern)
			}
		})
		for range 6 {
			if i := rapid.IntRange(-len(subscribers)-1, len(subscribers)-1).Draw(t, "leaver"); i >= 0 {
				set.Remove(subscribers[i])
				subscribers = slices.Delete(subscribers, i, i+1)
			} else {
				subscribers = append(subscribers, filter(t, topicstest.ShortExpressions.Draw(t, "expression").String()))
				set.Add(subscribers[len(subscribers)-1])
			}
			for _, topic := range probes {
				if wanted(subscribers, topic) != wanted(slices.Collect(maps.Values(announced)), topic) {
					t.Fatalf("%v and %v differ on %v", subscribers, announced, topic)
				}
			}
		}
		for text, p := range announced {
			for other, q := range announced {
				if text != other && slices.ContainsFunc(probes, q[0].Matches) && p[0].Covers(q[0]) {
					t.Fatalf("%s is announced beside %s", other, text)
				}
			}
		}
	})
}

func BenchmarkAddingWidePatterns(b *testing.B) {
	set := interest.New(func(string, bool) {})
	for n := 0; b.Loop(); n++ {
		set.Add(filter(b, fmt.Sprint("cameras/c", n, "//.")))
	}
}
