package sla

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/routing/balance"
)

func parsed(t *testing.T, text string) *SLA {
	t.Helper()
	s, err := Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

func TestGoalsAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]Goal{
		"goal: response time under 3 s":             {Aim: Under, Weights: weighing(times...), Threshold: 3},
		"goal: Response-Time < 250ms":               {Aim: Under, Weights: weighing(times...), Threshold: 0.25},
		"goal: keep  response time below 2 minutes": {Aim: Under, Weights: weighing(times...), Threshold: 120},
		"goal: least bandwidth":                     {Aim: Minimise, Weights: weighing(MessageSize)},
		"goal: bandwidth at most 200 kB":            {Aim: Under, Weights: weighing(MessageSize), Threshold: 200e3},
		"goal: fewest messages":                     {Aim: Minimise, Weights: weighing(MessageRate)},
		"goal: minimize engine_load":                {Aim: Minimise, Weights: weighing(EngineLoad)},
		"goal: most engine load":                    {Aim: Maximise, Weights: weighing(EngineLoad)},
		"goal: lowest cost":                         {Aim: Minimise, Weights: weighing(Price)},
		"goal: price under 0.5":                     {Aim: Under, Weights: weighing(Price), Threshold: 0.5},

		"goal: cost under 7\ncost: {message-rate: 2, Marshaling: 0.5, price: 0}": {Aim: Under, Weights: Costs{MessageRate: 2, Marshalling: 0.5}, Threshold: 7},
	} {
		got := parsed(t, text).Goal
		if got.Text = ""; got != want {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}

func TestPinsAndOverrides(t *testing.T) {
	s := parsed(t, "pins:\n  bank: west\n  loan: {node: n1}\n  risk: {cluster: east}\nbenefit: 25 %\nrest: 5 minutes\nmove: no")
	pins, err := s.PinsBy("loan", []string{"", "bank", "risk"})
	want := map[string]Pin{"bank": {"bank", "west", "west", 2}, "": {"loan", "n1", "", 3}, "risk": {"risk", "", "east", 4}}
	if err != nil || !reflect.DeepEqual(pins, want) || s.Benefit != 0.25 || s.Rest != 5*time.Minute || s.Moves || s.Aim != None {
		t.Errorf("got %+v, %v, %v", s, pins, err)
	}
	if _, err := s.PinsBy("loan", []string{"", "bank"}); err == nil || !strings.Contains(err.Error(), `line 4: the process has no agent "risk": it has coordinator, bank`) {
		t.Errorf("got %v", err)
	}
}

var wrong = map[string]string{
	"":                                     "line 1: the SLA has no goal and no pins",
	"# fast\ngoal: be quick":               `line 2: the goal is "be quick"`,
	"goal: least breadth":                  `line 1: the goal is about "breadth", and none of bandwidth,`,
	"goal: response time under 3":          `line 1: the threshold is "3", and not a time with its unit`,
	"goal: bandwidth under 3 s":            "not a size for one instance",
	"goal: messages under -1":              "not a number above 0",
	"goal: messages under nan":             "not a number above 0",
	"goal: least load\ncost: {price: 1}":   "line 1: the goal does not use the weights",
	"goal:least load":                      "line 1: write the goal as",
	"pins: {a: [n1, n2]}":                  "no list",
	"goal: least cost\ncost: {price: 1,5}": "line 2: a weight has a comma",
	"cost: {price: 1}":                     "line 1: the weights need a goal",
	"goal: least load\nbenefit: 25":        `line 2: the benefit is "25"`,
	"goal: least load\nrest: 10":           `line 2: the rest is "10"`,
	"goal: least load\nmove: never":        `line 2: move is "never"`,
	"goal: least load\npin: {a: n1}":       `line 2: the SLA has the unknown key "pin"`,
	"pins:\n  a:\n":                        `line 2: the pin of "a" needs`,
	"pins:\n  a: {node: n, cluster: c}":    "line 2: a pin has a node or a cluster",

	"goal: least cost\ncost:\n  price: 1\n  speed: 2": `line 4: the cost has "speed"`,
	"goal: least cost\ncost:\n  price: -1":            `line 3: the weight of price is "-1"`,
	"goal: least cost\ncost:\n  price: 1\n  Price: 2": "line 4: the cost has price twice",
	"goal: least cost\ncost:\n  price: 0":             "line 3: the cost needs a weight above 0",
}

func TestAWrongFileIsRefusedWithItsLine(t *testing.T) {
	for text, want := range wrong {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestServicesAreChosenByTheGoal(t *testing.T) {
	for text, want := range map[string]balance.Policy{
		"response time under 3 s": balance.Fastest, "least cost": balance.Cheapest, "least bandwidth": balance.Nearest, "least load": balance.LeastLoaded, "most price": "",
	} {
		if got, _ := parsed(t, "goal: "+text).Policy(); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
	if policy, worth := parsed(t, "goal: least cost\ncost: {service-execution: 4, price: 1}").Policy(); policy != balance.Fastest || worth != 0.25 {
		t.Errorf("got %s, with a price worth %v s", policy, worth)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("goal: cost under 3 s\ncost: {message-rate: 1}\npins: {a: {node: n1}}\nbenefit: 5%\nrest: 1m\nmove: off")
	for text := range wrong {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text)
		if err != nil {
			return
		}
		sum := s.Weights.Weigh(weighing(MessageRate, MessageSize, EngineLoad, EngineResources, Price)) + s.Weights.Weigh(weighing(times...))
		if math.IsInf(sum, 0) || (sum > 0) != (s.Aim != None) || (s.Threshold > 0) != (s.Aim == Under) || !(s.Benefit >= 0 && s.Benefit < 1) || s.Rest < time.Second {
			t.Errorf("it has taken %+v", s)
		}
	})
}
