package topics_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/topics/topicstest"
)

func stepsOf(t *testing.T, text string) []wsn.Name {
	t.Helper()
	topic, _, err := topics.ParseTopic(topics.Concrete, text, scope)
	if err != nil {
		t.Fatal(err)
	}
	steps, err := topic.Steps()
	if err != nil {
		t.Fatal(err)
	}
	return steps
}

// checkSelections compares what each expression selects among the topics of all.
func checkSelections(t *testing.T, all string, selections map[string]string) {
	t.Helper()
	for text, want := range selections {
		var got []string
		for topic := range strings.FieldsSeq(all) {
			if parse(t, text).Matches(stepsOf(t, topic)) {
				got = append(got, topic)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s selects %v, want [%s]", text, got, want)
		}
	}
}

func TestOperatorsOfTheFullDialect(t *testing.T) {
	const all = "t:a t:a/b t:a/b/c t:a/c t:d"
	checkSelections(t, all, map[string]string{
		"t:a":       "t:a",
		"t:a/b":     "t:a/b",
		"t:a/./b":   "t:a/b",
		"t:a/*":     "t:a/b t:a/c",
		"t:a//*":    "t:a/b t:a/b/c t:a/c",
		"t:a//.":    "t:a t:a/b t:a/b/c t:a/c",
		"t:a/b//.":  "t:a/b t:a/b/c",
		"t:a/*/c":   "t:a/b/c",
		"t:a//c":    "t:a/b/c t:a/c",
		"t:a/b|t:d": "t:a/b t:d",
		"t:*":       "t:a t:d",
		"t://*":     all,
		"t://c":     "t:a/b/c t:a/c",
	})
}

func TestTopicsMatchByNamespace(t *testing.T) {
	const all = "a a/b t:a t:a/b t:a/x:b t:a/x:b/c t:a/x:b/t:c x:a"
	checkSelections(t, all, map[string]string{
		"u:a":       "t:a",
		"a":         "a",
		"//b":       "a/b",
		"*":         "a t:a x:a",
		"//*":       all,
		"*/b":       "a/b t:a/b",
		"t:a/t:b":   "t:a/b",
		"t:a/x:b":   "t:a/x:b",
		"t:a/*":     "t:a/b t:a/x:b",
		"t:a/*/c":   "t:a/x:b/c",
		"t:a/*/t:c": "t:a/x:b/t:c",
		"t://c":     "t:a/x:b/c",
		"x://*":     "x:a",
	})
}

func TestNoExpressionSelectsAMessageWithoutTopic(t *testing.T) {
	if parse(t, "//*").Matches(nil) {
		t.Error("//* selects no topic at all")
	}
}

// Backtracking over every "//" would not finish.
func TestManyWildcardsMatchQuickly(t *testing.T) {
	e := parse(t, "a"+strings.Repeat("//a", 30)+"//b")
	if as := "a" + strings.Repeat("/a", 62); e.Matches(stepsOf(t, as+"/a")) || !e.Matches(stepsOf(t, as+"/b")) {
		t.Error("the last step does not decide the match")
	}
}

func TestExpressionsAgreeWithTheNaiveMatcher(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		naive := topicstest.Expressions.Draw(t, "expression")
		e, err := topics.ParseText(naive.String())
		if err != nil {
			t.Fatal(err)
		}
		checkRoundTrips(t, e)
		for _, topic := range rapid.SliceOfN(topicstest.Topics, 10, 10).Draw(t, "topics") {
			if got := e.Matches(topic); got != naive.Selects(topic) {
				t.Fatalf("%s, read as %s, matches %v: %t", naive, e, topic, got)
			}
		}
	})
}
