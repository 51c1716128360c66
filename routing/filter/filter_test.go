package filter

import (
	"testing"

	"github.com/belfry-mq/belfry/routing/catalog"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

func TestAPayloadsTreeIsBuiltOnlyIfNeededAndOnce(t *testing.T) {
	c, _ := catalog.New(nil, nil, false)
	m := &Message{Topic: []wsn.Name{{Local: "a"}}, Payload: wsn.Element{XML: []byte("<m/>")}}
	check := func(want bool, queries ...soap.Query) {
		t.Helper()
		f, _ := Compile(queries, false)
		if got, err := f.Passes(m, World{Catalog: c}); got != want || err != nil {
			t.Fatalf("%v: got %v, %v", queries, got, err)
		}
	}
	check(true)
	check(true, soap.Query{About: soap.AboutTopic, Text: "a"})
	check(false, soap.Query{Text: "/m"}, soap.Query{About: soap.AboutTopic, Text: "b"})
	if err := c.CheckMessage(m.Topic, m.Payload, m.Tree); err != nil || m.tree != nil {
		t.Fatalf("it was built for nobody: %v", err)
	}
	check(true, soap.Query{Text: "/m"})
	first := m.tree
	if check(false, soap.Query{Text: "/n"}); m.tree != first {
		t.Error("it was built twice")
	}
}

func TestEqualFiltersAreEvaluatedOnce(t *testing.T) {
	m := &Message{Topic: []wsn.Name{{Local: "a"}}, Payload: wsn.Element{XML: []byte("<m/>")}, Properties: map[string]any{"n": int64(1)}}
	verdicts := []struct {
		soap.Query
		passes bool
	}{
		{soap.Query{About: soap.BySQL, Text: "n=1"}, true}, {soap.Query{Text: "n=1"}, false},
		{soap.Query{About: soap.ByTags, Text: "n=2"}, false}, {soap.Query{About: soap.ByRegex, Text: "^a$"}, true},
	}
	for range 3 {
		for _, v := range verdicts {
			f, _ := Compile([]soap.Query{v.Query}, false)
			if passes, err := f.Passes(m, World{}); passes != v.passes || err != nil {
				t.Errorf("%v: got %v, %v", v.Query, passes, err)
			}
		}
	}
	if m.Evaluated != len(verdicts) {
		t.Errorf("%d evaluations", m.Evaluated)
	}
}
