package reactor

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func sweep(t *testing.T, text string) (Curves, error) {
	s, err := ParseSweep(text, paper)
	if err != nil {
		return Curves{}, err
	}
	return s.Run(t.Context(), paper)
}

func TestThePapersCurves(t *testing.T) {
	first, err := sweep(t, "arrival1=0.4:2.0:0.1")
	if err != nil || len(first.Crossings) != 2 {
		t.Fatal(first.Crossings, err)
	}
	x := first.Crossings[0]
	if x.Measure != "response_paper" || x.At <= 1 || x.At > 1.05 || x.Slower != 1 || x.Faster != 2 {
		t.Errorf("%+v", x)
	}
	there := solve(t, first.apply(paper, x.At))
	near(t, "the response at the crossing", there.ResponsePaper, rates{x.Seconds, x.Seconds}, 0.001, 0)
	if second, err := sweep(t, "arrival2"); err != nil || len(second.Crossings) != 0 {
		t.Error(second.Crossings, err)
	}
}

func TestASweepChangesWhatItNames(t *testing.T) {
	for text, m := range map[string]Model{
		"service2=3:4:1": {paper.Arrival, rates{2, 3}, paper.Buffer},
		"buffer1=2:3":    {paper.Arrival, paper.Service, []int{2, 5}},
	} {
		c, err := sweep(t, text)
		if err != nil {
			t.Fatal(err)
		}
		near(t, text, c.Results[0].ResponseMean, solve(t, m).ResponseMean, 0, 0)
	}
}

var spellings = map[string]string{
	"arrival":              "arrival1 [0.4 0.5 0.6 0.7 0.8 0.9 1 1.1 1.2 1.3 1.4 1.5 1.6 1.7 1.8 1.9 2]",
	"Service-2=1..2:0.5":   "service2 [1 1.5 2]",
	"arrival2:0.1:0.3:0.1": "arrival2 [0.1 0.2 0.3]",
	"buffers=1:4":          "buffer1 [1 2 3 4]",
	"lambda":               "as in arrival1=0.4:2.0:0.1",
	"arrival1=2":           "FROM:TO:STEP",
	"arrival3":             "from 1 to 2",
	"arrival1=2:1":         "above FROM",
	"arrival1=1:2:5":       "above FROM",
	"arrival1=1:2:0":       `"0" is not a positive number`,
	"arrival1=nan:2":       `"nan" is not a positive number`,
	"buffer1=1:5:0.5":      "not a whole number",
	"arrival1=1:9:1e-6":    "limit is 1000",
}

func TestParseSweep(t *testing.T) {
	for text, want := range spellings {
		s, err := ParseSweep(text, paper)
		if got := fmt.Sprint(s, " ", s.Values, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestOversizedSweeps(t *testing.T) {
	for text, cause := range map[string]string{"buffer1=1:100001:100000": "at buffer1=100001, the model has", "buffer1=1:1000:1": "states in all"} {
		if _, err := sweep(t, text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func FuzzParseSweep(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := ParseSweep(text, paper)
		if n := len(s.Values); err == nil && (n < 2 || n > maxPoints || s.Values[0] <= 0 || !slices.IsSorted(s.Values) || s.Values[0] == s.Values[1]) {
			t.Error(s.Values)
		}
	})
}
