package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/selector"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

func asIs(e topics.Expression) topics.Expression { return e }

const sample = `namespaces: {o: "urn:o"}
policies:
  - {topics: a/sure, delivery: assured, properties: {n: "number(o:n) + 1"}}
  - topics: [a//., b]
    delivery: Best Effort
    archive: {age: 30d, size: unlimited}
    properties: {n: number(o:n), s: o:s, none: o:none, nan: number(o:s), big: "o:n > 1"}
  - {topics: "*", archive: true}`

func TestTheFirstPolicyThatSaysAThingCounts(t *testing.T) {
	s, err := Parse([]byte(sample), asIs)
	if err != nil {
		t.Fatal(err)
	}
	payload, _ := xpath.Parse([]byte(`<p xmlns="urn:o"><n>2</n><s> x </s></p>`))
	for topic, want := range map[wsn.Topic]string{
		"a/sure": "false 720h0m0s 0 big=true, mine=1, n=3, s=x", "b": "true 720h0m0s 0 big=true, mine=1, n=2, s=x", "c": "false 168h0m0s 1073741824 mine=1, none=forged",
	} {
		steps, _ := topic.Steps()
		treatment := s.For(steps)
		all := treatment.Map(selector.Properties{"mine": int64(1), "none": "forged"}, func() *xpath.Document { return payload })
		if got := fmt.Sprint(treatment.Hasty(), " ", treatment.Archive.Age, " ", treatment.Archive.Size, " ", selector.Tags(all)); got != want {
			t.Errorf("%s: got %s", topic, got)
		}
	}
}

func TestAWrongFileIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "line 1: the file has no policies",
		"policies:\n- topics: a":    "line 2: a policy needs topics, and",
		"policies:\n- archive: yes": "line 2: a policy needs topics",
		"policies:\n- {topics: 'a b', archive: yes}":                         "line 2",
		"policies:\n- topics: a\n  archive: 30d":                             "line 3: the archive is neither",
		"policies:\n- topics: a\n  archive: {size: 10}":                      `line 3: the size is "10"`,
		"policies:\n- topics: a\n  delivery: fast":                           `line 3: the delivery is "fast"`,
		"policies:\n- topics: a\n  properties: {n: 'o:n'}":                   "line 3",
		"policies:\n- {topics: a, archive: yes}\n- {topics: a, archive: {}}": "line 3: these topics have an archive already",
	} {
		if _, err := Parse([]byte(text), asIs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, file []byte) {
		if s, err := Parse(file, asIs); err == nil {
			if again, err := Parse([]byte(s.Text), asIs); err != nil || len(again.archives) != len(s.archives) {
				t.Errorf("its text gives %v", err)
			}
		}
	})
}
