package topics_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn/topics"
)

func TestAWrongRegexHasItsPosition(t *testing.T) {
	for text, want := range map[string]string{"é[a": "missing closing ] at position 2", "a(b": "at position 4", "ab)": "at position 3", `a\qb`: "at position 2", "(a{1000}){1,}b{1000}c{9}": "over 2000 steps"} {
		if _, err := topics.CompileRegex(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzLiteralsChangeNoMatch(f *testing.F) {
	f.Add(`^\{urn:a}(or|ar)ders/(x)+y?z{2}(?i:Q)$`, "{urn:a}orders/xxzzq")
	f.Fuzz(func(t *testing.T, text, topic string) {
		if r, err := topics.CompileRegex(text); err == nil && r.Matches(topic) != regexp.MustCompile(text).MatchString(topic) {
			t.Errorf("its literals are %q", r.Literals)
		}
	})
}
