package reactor

import (
	"fmt"
	"math"

	"github.com/belfry-mq/belfry/pde/plan/chart"
)

// Curves is what a Sweep has found.
type Curves struct {
	Sweep
	// Results has one for each of the values.
	Results   []Result   `json:"results"`
	Crossings []Crossing `json:"crossings"`
}

// Crossing is where the response times of two classes change places.
type Crossing struct {
	// Measure is the name of one of Measures.
	Measure string `json:"measure"`
	// At and Seconds are interpolated between two values of the sweep.
	At      float64 `json:"at"`
	Seconds float64 `json:"seconds"`
	// Beyond it, the class Slower takes longer than the class Faster. Both count from 1.
	Slower int `json:"slower"`
	Faster int `json:"faster"`
}

// Measure is one of the lists of a Result.
type Measure struct {
	// Name is its key in JSON.
	Name        string
	Of          func(Result) []float64
	title, axis string
}

// Measures has them all, the response times first.
var Measures = []Measure{
	{"response_paper", func(r Result) []float64 { return r.ResponsePaper }, "Response time by the paper's rewards (a refused event counts as zero)", "seconds"},
	{"response_mean", func(r Result) []float64 { return r.ResponseMean }, "Mean response time of accepted events", "seconds"},
	{"loss", func(r Result) []float64 { return r.Loss }, "Loss", "share of events refused"},
}

func (c Curves) classes() int { return len(c.Results[0].Loss) }

func (c Curves) curve(m Measure, class int) (ys []float64) {
	for _, r := range c.Results {
		ys = append(ys, m.Of(r)[class])
	}
	return ys
}

func (c Curves) crossings() []Crossing {
	found := []Crossing{}
	for _, m := range Measures[:2] {
		for b := range c.classes() {
			for a := range b {
				found = append(found, c.cross(m, a, b)...)
			}
		}
	}
	return found
}

func (c Curves) cross(m Measure, classA, classB int) (found []Crossing) {
	a, b := c.curve(m, classA), c.curve(m, classB)
	last := -1 // where the two were last apart
	for i := range c.Values {
		gap := a[i] - b[i]
		if math.Abs(gap) < 1e-6*a[i] {
			continue
		}
		if last >= 0 && (gap > 0) != (a[last] > b[last]) {
			part := (a[last] - b[last]) / (a[last] - b[last] - gap)
			x := Crossing{m.Name, c.Values[last] + part*(c.Values[i]-c.Values[last]), a[last] + part*(a[i]-a[last]), classA + 1, classB + 1}
			if gap < 0 {
				x.Slower, x.Faster = x.Faster, x.Slower
			}
			found = append(found, x)
		}
		last = i
	}
	return found
}

// SVG draws a chart for each measure.
func (c Curves) SVG() []byte {
	axis := fmt.Sprintf("%s rate of class %d (events a second)", c.Parameter, c.Class)
	if c.Parameter == "buffer" {
		axis = fmt.Sprintf("buffer of class %d (events)", c.Class)
	}
	var charts []chart.Chart
	for _, m := range Measures {
		one := chart.Chart{Title: m.title, XLabel: axis, YLabel: m.axis, X: c.Values}
		for class := range c.classes() {
			one.Lines = append(one.Lines, chart.Line{Name: fmt.Sprint("class ", class+1), Y: c.curve(m, class)})
		}
		for _, x := range c.Crossings {
			if x.Measure == m.Name {
				one.Marks = append(one.Marks, chart.Mark{X: x.At, Y: x.Seconds, Text: fmt.Sprintf("%.3g", x.At)})
			}
		}
		charts = append(charts, one)
	}
	return chart.SVG(charts...)
}
