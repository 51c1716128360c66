package pde_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belfry-mq/belfry/pde"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics/topicstest"
)

// naiveValue is a value as a file has it, and what the manual says that it accepts.
type naiveValue struct {
	yaml    string
	accepts func(string) bool
}

func (v naiveValue) GoString() string { return v.yaml }

func numeric(yaml string, test func(float64) bool) naiveValue {
	return naiveValue{yaml, func(text string) bool {
		x, err := strconv.ParseFloat(text, 64)
		return err == nil && test(x)
	}}
}

var (
	texts      = rapid.SampledFrom([]string{"x", "y", "", "0", "1", "1.0", "1.5", "2", "02", "2.25", "-1", "3", "true", "TRUE", "false"})
	bounds     = rapid.SampledFrom([]float64{-1, 0, 1, 1.5, 2})
	publishers = rapid.SampledFrom([]string{"p", "q", "r"})
	fieldNames = []string{"u", "v", "w"}
)

var naiveValues = rapid.Custom(func(t *rapid.T) naiveValue {
	a, text := bounds.Draw(t, "bound"), texts.Draw(t, "text")
	truth := func(word string, number float64) naiveValue {
		asNumber := numeric("", func(x float64) bool { return x == number })
		return naiveValue{word, func(s string) bool { return strings.ToLower(s) == word || asNumber.accepts(s) }}
	}
	return rapid.SampledFrom([]naiveValue{
		{strconv.Quote(text), func(s string) bool { return s == text }},
		numeric(fmt.Sprint(a), func(x float64) bool { return x == a }),
		numeric(fmt.Sprintf("{min: %v}", a), func(x float64) bool { return x >= a }),
		numeric(fmt.Sprintf("{below: %v}", a), func(x float64) bool { return x < a }),
		numeric(fmt.Sprintf("{above: %v, max: %v}", a, a+1), func(x float64) bool { return x > a && x <= a+1 }),
		truth("true", 1), truth("false", 0),
	}).Draw(t, "value")
})

type naiveRule struct {
	class      int
	topics     []topicstest.Expression
	publishers []string
	fields     [3][]naiveValue
}

var naiveRules = rapid.Custom(func(t *rapid.T) (r naiveRule) {
	r.class = rapid.IntRange(0, 3).Draw(t, "class")
	r.topics = rapid.SliceOfN(topicstest.ShortExpressions, 0, 2).Draw(t, "topics")
	if rapid.Bool().Draw(t, "by publisher") {
		r.publishers = rapid.SliceOfN(publishers, 1, 2).Draw(t, "publishers")
	}
	for i := range r.fields {
		if rapid.Bool().Draw(t, "by field") || i == 2 && r.String() == (naiveRule{class: r.class}).String() {
			r.fields[i] = rapid.SliceOfN(naiveValues, 1, 3).Draw(t, "values")
		}
	}
	return r
})

func (r naiveRule) String() string {
	text := "- {class: " + sched.DefaultClasses().List[r.class].Name
	if len(r.topics) > 0 {
		text += ", topic: " + strings.ReplaceAll(fmt.Sprintf("%q", r.topics), " ", ", ")
	}
	if len(r.publishers) > 0 {
		text += ", publisher: [" + strings.Join(r.publishers, ", ") + "]"
	}
	fields := ""
	for i, values := range r.fields {
		if values != nil {
			fields += fieldNames[i] + ": ["
			for _, v := range values {
				fields += v.yaml + ", "
			}
			fields += "], "
		}
	}
	if fields != "" {
		text += ", fields: {" + fields + "}"
	}
	return text + "}\n"
}

func (r naiveRule) matches(m pde.Message, fields map[string]string) bool {
	for i, values := range r.fields {
		text, present := fields[fieldNames[i]]
		if values != nil && (!present || !slices.ContainsFunc(values, func(v naiveValue) bool { return v.accepts(text) })) {
			return false
		}
	}
	return (len(r.publishers) == 0 || slices.Contains(r.publishers, m.Publisher)) &&
		(len(r.topics) == 0 || slices.ContainsFunc(r.topics, func(e topicstest.Expression) bool { return e.Selects(m.Topic) }))
}

func drawMessage(t *testing.T, draws *rapid.T) (pde.Message, map[string]string) {
	fields, payload := map[string]string{}, ""
	for _, name := range fieldNames {
		if rapid.IntRange(0, 5).Draw(draws, "presence") < 5 {
			fields[name] = texts.Draw(draws, name)
			payload += fmt.Sprintf("<%s>%s</%[1]s>", name, fields[name])
		}
	}
	m := message(t, "", rapid.OneOf(publishers, rapid.Just("")).Draw(draws, "publisher"), "<r>"+payload+"</r>")
	m.Topic = rapid.OneOf(topicstest.Topics, topicstest.Topics, rapid.Just([]wsn.Name{})).Draw(draws, "topic")
	return m, fields
}

func TestTheEngineAgreesWithANaiveEvaluator(t *testing.T) {
	rapid.Check(t, func(draws *rapid.T) {
		rules, byDefault := rapid.SliceOfN(naiveRules, 1, 12).Draw(draws, "rules"), rapid.IntRange(0, 3).Draw(draws, "default")
		document := "default: " + sched.DefaultClasses().List[byDefault].Name + "\nrules:\n"
		for _, r := range rules {
			document += r.String()
		}
		loose, exact := engine(t, document+"false_positive_rate: 0.1"), engine(t, document+"exact: true")
		classes := &exact.Rules().Classes
		for range 20 {
			m, fields := drawMessage(t, draws)
			class, line := byDefault, 0
			for i, r := range rules {
				if r.matches(m, fields) && (line == 0 || r.class < class) {
					class, line = r.class, 3+i
				}
			}
			want, x := classes.Lane(class), loose.Explain(m)
			if got := exact.Label(m); got != want {
				draws.Fatalf("the exact lane is %d, want %d, by:\n%s", got, want, document)
			}
			if got := loose.Label(m); got > want || got != loose.WithoutCache().Label(m) || classes.Of(got).Name != x.Class {
				draws.Fatalf("the lane is %d, want at most %d, and the same without the cache, by:\n%s", got, want, document)
			}
			if x.ExactClass != classes.List[class].Name || (x.Rule == nil) != (line == 0) || x.Rule != nil && x.Rule.Line != line {
				draws.Fatalf("explained as %+v, want line %d of:\n%s", x, line, document)
			}
		}
	})
}
