package pde_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belfry-mq/belfry/pde"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics/topicstest"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

func TestMain(m *testing.M) { topicstest.Main(m) }

const plant = `namespaces: {tt: "http://www.onvif.org/ver10/schema"}
rules:
  - name: chatter
    class: low
    topic: ["{urn:plant}boiler//.", "*/debug"]
  - name: fire
    class: critical
    topic: "{urn:plant}alarms//."
    fields:
      "//tt:SimpleItem[@Name='State']/@Value": true
  - name: hot
    class: high
    topic: "{urn:plant}boiler/heat"
    publisher: [http://a/, http://b/]
    fields:
      zone: [a, b, c]
      temperature: {min: 80, below: 200.5}
  - {class: high, publisher: "http://boss/"}
`

func parse(t testing.TB, document string) *pde.Rules {
	t.Helper()
	rules, err := pde.Parse([]byte(document))
	if err != nil {
		t.Fatalf("%v in:\n%.2000s", err, document)
	}
	return rules
}

// engine parses twice, as the manager and a broker do.
func engine(t testing.TB, document string) *pde.Engine {
	t.Helper()
	atManager := parse(t, document)
	e, err := pde.NewEngine(parse(t, atManager.Document), atManager.Summarise())
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func message(t testing.TB, topic wsn.Topic, publisher, payload string) pde.Message {
	t.Helper()
	steps, err := topic.Steps()
	if err != nil {
		t.Fatal(err)
	}
	return pde.Message{Topic: steps, Publisher: publisher, Tree: func() *xpath.Document {
		tree, _ := xpath.Parse([]byte(payload))
		return tree
	}}
}

func classOf(e *pde.Engine, m pde.Message) string { return e.Rules().Classes.Of(e.Label(m)).Name }

// numbered returns a YAML list of n items.
func numbered(format string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func TestTheMostUrgentMatchingRuleWins(t *testing.T) {
	const fire = `<m xmlns:o="http://www.onvif.org/ver10/schema"><o:SimpleItem Name="State" Value="%s"/></m>`
	const heat = "<r><zone> %s\n</zone><temperature>%s</temperature></r>"
	e := engine(t, plant)
	for _, c := range []struct {
		topic                     wsn.Topic
		publisher, payload, class string
		line                      int
	}{
		{"{urn:plant}alarms", "", fmt.Sprintf(fire, "true"), "critical", 6},
		{"{urn:plant}alarms/hall/smoke", "http://boss/", fmt.Sprintf(fire, "1"), "critical", 6},
		{"{urn:plant}alarms/debug", "", fmt.Sprintf(fire, "false"), "low", 3},
		{"{urn:plant}alarms", "", fmt.Sprintf(fire, "false"), "normal", 0},
		{"{urn:plant}alarms", "", "not XML", "normal", 0},
		{"alarms", "", fmt.Sprintf(fire, "true"), "normal", 0},
		{"{urn:plant}boiler/heat", "http://b/", fmt.Sprintf(heat, "c", "80"), "high", 11},
		{"{urn:plant}boiler/heat", "http://b/", fmt.Sprintf(heat, "c", "200.5"), "low", 3},
		{"{urn:plant}boiler/heat", "http://b/", fmt.Sprintf(heat, "d", "90"), "low", 3},
		{"{urn:plant}boiler/heat", "http://c/", fmt.Sprintf(heat, "c", "90"), "low", 3},
		{"{urn:plant}boiler/heat/more", "http://b/", fmt.Sprintf(heat, "c", "90"), "low", 3},
		{"", "http://boss/", "<r/>", "high", 18},
		{"", "", "<r/>", "normal", 0},
	} {
		m := message(t, c.topic, c.publisher, c.payload)
		x, line := e.Explain(m), 0
		if x.Rule != nil {
			line = x.Rule.Line
		}
		if got := classOf(e, m); got != c.class || x.Class != c.class || x.FalsePositive || line != c.line {
			t.Errorf("%v: got %s, explained as %+v by line %d", c, got, x, line)
		}
	}
}

func TestHowValuesCompare(t *testing.T) {
	for _, c := range []struct{ value, matches, misses string }{
		{`5`, "5|5.0|+5|05|0.5e1", "5.01|five||0x5"},
		{`"5"`, "5", "5.0|05"},
		{`!!str 5`, "5", "5.0"},
		{`007`, "007", "7|07"},
		{`0`, "0|-0|0.0", "|false"},
		{`0.25`, "0.25|.250", "0.2"},
		{`1234567890123456789`, "1234567890123456789", "1234567890123456788"},
		{`true`, "true|TRUE|True|1", "yes|0|false|2"},
		{`False`, "false|0", "|true|1"},
		{`"true"`, "true", "TRUE|1"},
		{`on`, "on", "true|ON"},
		{`""`, "| ", "a"},
		{`2026-01-02`, "2026-01-02", "2026"},
		{`{min: 1, max: 2}`, "1|1.5|2", "0.999|2.000001|NaN|true"},
		{`{above: 1, below: 2}`, "1.000001|1.999", "1|2"},
		{`{above: -0.5}`, "0|1e999", "-0.5|Inf|x"},
		{`{max: 0}`, "0|-1e999", "1e-300"},
		{`[{below: 0}, {above: 100}, fault]`, "-1|101|fault", "0|100"},
	} {
		e := engine(t, "rules: [{class: high, fields: {v: "+c.value+"}}]")
		for class, values := range map[string]string{"high": c.matches, "normal": c.misses} {
			for value := range strings.SplitSeq(values, "|") {
				if got := classOf(e, message(t, "t", "", "<r><v>"+value+"</v></r>")); got != class {
					t.Errorf("the rule has %s and the message %q: got %s", c.value, value, got)
				}
			}
		}
		if got := classOf(e, message(t, "t", "", "<r/>")); got != "normal" {
			t.Errorf("%s matches an absent field", c.value)
		}
	}
}

func TestAFieldMayBeAnyExpression(t *testing.T) {
	for _, field := range []string{`"count(v)": 2`, `"v > 6": true`, `v: 5`, `"/r/@id": x`, `"local-name()": r`} {
		e := engine(t, "rules: [{class: high, fields: {"+field+"}}]")
		if got := classOf(e, message(t, "t", "", `<r id="x"><v>5</v><v>7</v></r>`)); got != "high" {
			t.Errorf("%s: got %s", field, got)
		}
	}
}

func TestOnlyTheFieldsOfRulesAboutTheTopicAreRead(t *testing.T) {
	e := engine(t, plant)
	for topic, want := range map[wsn.Topic][]int{
		"{urn:plant}alarms/a": {0}, "{urn:plant}boiler/heat": {1, 2}, "{urn:plant}boiler": nil, "{urn:plant}boiler/heat/a": nil, "other": nil,
	} {
		m, trees := message(t, topic, "http://a/", ""), 0
		var read []int
		e.Classify(m.Topic, m.Publisher, func(field int) (string, bool) {
			read = append(read, field)
			return "", false
		})
		m.Tree = func() *xpath.Document {
			trees++
			return nil
		}
		if e.Label(m); !slices.Equal(read, want) || trees != min(len(want), 1) {
			t.Errorf("%s: read the fields %v and built %d trees", topic, read, trees)
		}
	}
}

func TestNoRules(t *testing.T) {
	none := pde.None()
	again, err := pde.NewEngine(none.Rules(), none.Rules().Summarise())
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range []*pde.Engine{none, again, engine(t, "rules: []")} {
		if m := (pde.Message{}); e.Label(m) != sched.Default || e.Explain(m).Class != "normal" || e.Rules().Classes.Used.Len() != 1 {
			t.Errorf("got lane %d and %+v", e.Label(m), e.Rules().Classes)
		}
	}
}

// diagonal has rules for a class in which a and b are in the same ten, so that
// the other pairs are of known values, and only a filter can tell that they miss.
func diagonal(head, class string, tens int) string {
	document := head + "\nrules:\n"
	for i := range tens {
		list := numbered(fmt.Sprintf("v%d%%d", i), 10)
		document += fmt.Sprintf("- {class: %s, fields: {a: %s, b: %s}}\n", class, list, list)
	}
	return document
}

// mistakes returns the pairs to which the engine of a diagonal gives the wrong lane.
func mistakes(e *pde.Engine, tens int) (wrong [][2]string) {
	for a := range 10 * tens {
		for b := range 10 * tens {
			pair := [2]string{fmt.Sprintf("v%02d", a), fmt.Sprintf("v%02d", b)}
			lane := e.Classify(nil, "", func(field int) (string, bool) { return pair[field], true })
			if (lane != sched.Default) != (a/10 == b/10) {
				wrong = append(wrong, pair)
			}
		}
	}
	return wrong
}

func TestFalsePositivesStayWithinTheRateAndNeverDemote(t *testing.T) {
	const tens, misses = 30, 300*300 - 3000
	for _, c := range []struct {
		head, class string
		least, most int
	}{
		{"false_positive_rate: 0.1", "high", 1, misses / 10},
		{"false_positive_rate: 0.001", "high", 0, misses / 1000},
		{"false_positive_rate: 0.1", "low", 0, 0},
		{"false_positive_rate: 0.1\nexact: true", "high", 0, 0},
	} {
		if n := len(mistakes(engine(t, diagonal(c.head, c.class, tens)), tens)); n < c.least || n > c.most {
			t.Errorf("%v: %d mistakes", c, n)
		}
	}
}

func TestExplainOwnsUpToAFalsePositive(t *testing.T) {
	e := engine(t, diagonal("false_positive_rate: 0.1", "high", 20))
	pair := mistakes(e, 20)[0]
	x := e.Explain(message(t, "t", "", fmt.Sprintf("<r><a>%s</a><b>%s</b></r>", pair[0], pair[1])))
	if x.Class != "high" || x.ExactClass != "normal" || !x.FalsePositive || x.Rule != nil || *x.Fields[1].Value != pair[1] {
		t.Errorf("got %+v", x)
	}
}

func TestGoroutinesShareACacheThatIsTooSmall(t *testing.T) {
	e := engine(t, diagonal("", "low", 15))
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			if wrong := mistakes(e, 15); wrong != nil {
				t.Errorf("%d mistakes, such as %v", len(wrong), wrong[0])
			}
		})
	}
	all.Wait()
}

func TestASignatureTooLongForTheCache(t *testing.T) {
	e := engine(t, "rules: [{class: high, fields: {"+strings.Trim(numbered("f%d: x", 64), "[]")+"}}]")
	for _, last := range []string{"x", "y", "x"} {
		lane := e.Classify(nil, "", func(field int) (string, bool) { return map[bool]string{true: last, false: "x"}[field == 63], true })
		if (lane != sched.Default) != (last == "x") {
			t.Errorf("with %s last, got lane %d", last, lane)
		}
	}
}

func TestTheCacheTellsApartWhatTheSameGroupsAreAbout(t *testing.T) {
	e := engine(t, "rules: [{class: high, topic: a, publisher: p, fields: {v: x}}, {class: high, topic: b, publisher: q, fields: {v: y}}]")
	for _, c := range [][4]string{{"a", "p", "x", "high"}, {"b", "p", "x", "normal"}, {"a", "q", "x", "normal"}, {"a", "p", "y", "normal"}, {"a", "p", "x", "high"}} {
		if got := classOf(e, message(t, wsn.Topic(c[0]), c[1], "<r><v>"+c[2]+"</v></r>")); got != c[3] {
			t.Errorf("%v: got %s", c, got)
		}
	}
}
