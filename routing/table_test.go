package routing

import (
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/topics/topicstest"
)

func TestMain(m *testing.M) { topicstest.Main(m) }

// filterOf parses expressions that have spaces between them.
func filterOf(t rapid.TB, text string) []topics.Expression {
	t.Helper()
	var filter []topics.Expression
	for field := range strings.FieldsSeq(text) {
		e, err := topics.ParseText(field)
		if err != nil {
			t.Fatal(err)
		}
		filter = append(filter, e)
	}
	return filter
}

func stepsOf(t testing.TB, topic string) []wsn.Name {
	t.Helper()
	steps, err := wsn.Topic(topic).Steps()
	if err != nil {
		t.Fatal(err)
	}
	return steps
}

func TestMatch(t *testing.T) {
	var table Table[string]
	for _, filter := range []string{"", "//*", "{t}a", "{t}a//.", "{t}a/b|{t}a/*", "{t}a/* {t}//c", "a"} {
		table.Add(filterOf(t, filter), filter)
	}
	for topic, want := range map[string][]string{
		"":          {""},
		"a":         {"", "//*", "a"},
		"{t}a":      {"", "//*", "{t}a", "{t}a//."},
		"{t}a/b":    {"", "//*", "{t}a//.", "{t}a/b|{t}a/*"},
		"{t}a/c":    {"", "//*", "{t}a/* {t}//c", "{t}a//.", "{t}a/b|{t}a/*"},
		"{t}a/{x}c": {"", "//*", "{t}a//.", "{t}a/b|{t}a/*"},
	} {
		got := table.Match([]string{"kept"}, stepsOf(t, topic))
		if slices.Sort(got[1:]); got[0] != "kept" || !slices.Equal(got[1:], want) {
			t.Errorf("%q matches %q, want %q after what was there", topic, got, want)
		}
	}
}

func TestTableAgreesWithTheNaiveMatcher(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table Table[int]
		filters := rapid.SliceOfN(rapid.SliceOfN(topicstest.Expressions, 0, 2), 1, 12).Draw(t, "filters")
		parsed := func(v int) []topics.Expression { return filterOf(t, strings.Trim(fmt.Sprint(filters[v]), "[]")) }
		present := make([]bool, len(filters))
		for _, v := range rapid.SliceOfN(rapid.IntRange(0, len(filters)-1), 10, 30).Draw(t, "toggles") {
			if present[v] = !present[v]; present[v] {
				table.Add(parsed(v), v)
			} else {
				table.Remove(parsed(v), v)
			}
			topic := topicstest.Topics.Draw(t, "topic")
			var want []int
			for v, filter := range filters {
				if present[v] && !slices.ContainsFunc(filter, func(e topicstest.Expression) bool { return !e.Selects(topic) }) {
					want = append(want, v)
				}
			}
			if got := slices.Sorted(slices.Values(table.Match(nil, topic))); !slices.Equal(got, want) {
				t.Fatalf("%v matches %v, want %v", topic, got, want)
			}
		}
		for v := range filters {
			table.Remove(parsed(v), v)
		}
		if !reflect.DeepEqual(table, Table[int]{}) {
			t.Fatalf("the emptied table still holds %+v", table.root)
		}
	})
}

func TestNearLeavesOutOnlyWhatCannotOverlap(t *testing.T) {
	if got := slices.Collect(devices(t, 100).Near(filterOf(t, "{urn:plant}devices/d7/*")[0])); !slices.Equal(got, []int{7}) {
		t.Errorf("near one device are %v", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		var table Table[int]
		filed := filterOf(t, topicstest.ShortExpressions.Draw(t, "filed").String())
		asked := filterOf(t, topicstest.ShortExpressions.Draw(t, "asked").String())[0]
		table.Add(filed, 1)
		if got := slices.Collect(table.Near(asked)); len(got) != 1 && filed[0].Overlaps(asked) {
			t.Fatalf("got %v, want [1]", got)
		}
	})
}

func TestManyValuesUnderOneFilter(t *testing.T) {
	filter, topic := filterOf(t, "a"), stepsOf(t, "a")
	rapid.Check(t, func(t *rapid.T) {
		var table Table[int]
		want := map[int]bool{}
		for _, v := range rapid.SliceOfN(rapid.IntRange(-40, 40), 100, 100).Draw(t, "changes") {
			if v > 0 {
				table.Add(filter, v)
				want[v] = true
			} else {
				table.Remove(filter, -v)
				delete(want, -v)
			}
		}
		if got := slices.Sorted(slices.Values(table.Match(nil, topic))); !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestAFilterIsFiledUnderItsNarrowestExpression(t *testing.T) {
	for filter, want := range map[string]int{"//* a": 1, "a/b//. a//.": 0, "a/b/c|//* a/*": 1, "a/b/* a/c": 1} {
		if got := Narrowest(filterOf(t, filter)); got != want {
			t.Errorf("%q is filed under expression %d, want %d", filter, got, want)
		}
	}
}

// Backtracking over every "//" would not finish.
func TestManyWildcardsMatchQuickly(t *testing.T) {
	var table Table[int]
	for n := range 64 {
		table.Add(filterOf(t, "a"+strings.Repeat("//*", n)), n)
	}
	if got := table.Match(nil, stepsOf(t, "a"+strings.Repeat("/a", 63))); len(got) != 63 {
		t.Errorf("got %d values, want all but the one with no wildcard", len(got))
	}
}

func TestConcurrentMatches(t *testing.T) {
	var table Table[int]
	table.Add(filterOf(t, "a//*//*|a/b/c"), 1)
	topic := stepsOf(t, "a/b/c")
	var matchers sync.WaitGroup
	for range 4 {
		matchers.Go(func() {
			if got := table.Match(nil, topic); len(got) != 1 {
				t.Errorf("got %v, want [1]", got)
			}
		})
	}
	matchers.Wait()
}

// devices returns a table with a subscription of its own for each of n devices.
func devices(t testing.TB, n int) *Table[int] {
	table := new(Table[int])
	for i := range n {
		table.Add(filterOf(t, fmt.Sprintf("{urn:plant}devices/d%d//.", i)), i)
	}
	return table
}

func TestASubscriptionTakesLittleMemory(t *testing.T) {
	const n, limit = 20_000, 220
	before := liveBytes()
	table := devices(t, n)
	each := (liveBytes() - before) / n
	runtime.KeepAlive(table)
	if t.Logf("%d bytes each", each); each > limit {
		t.Errorf("want at most %d", limit)
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func BenchmarkMatch(b *testing.B) {
	topic := stepsOf(b, "{urn:plant}devices/d7/temperature")
	for _, n := range []int{10, 100_000} {
		b.Run(fmt.Sprintf("subscriptions=%d", n), func(b *testing.B) {
			table := devices(b, n)
			var found []int
			b.ReportAllocs()
			for b.Loop() {
				found = table.Match(found[:0], topic)
			}
			if len(found) != 1 {
				b.Fatalf("found %v, want [7]", found)
			}
		})
	}
}
