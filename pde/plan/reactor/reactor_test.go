package reactor

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
)

type rates = []float64

var paper = Model{rates{0.4, 0.4}, rates{2, 2}, []int{5, 5}}

func solve(t *testing.T, m Model) Result {
	t.Helper()
	r, err := Solve(t.Context(), m)
	if err != nil {
		t.Fatalf("%v: %v", m, err)
	}
	return r
}

func near(t *testing.T, what string, got, want []float64, absolute, relative float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(g, w float64) bool { return math.Abs(g-w) <= absolute+relative*w }) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestThePapersCase(t *testing.T) {
	r := solve(t, paper)
	near(t, "the paper's response", r.ResponsePaper, rates{0.83, 1.33}, 0.005, 0)
	near(t, "the mean response", r.ResponseMean, rates{0.80, 0.86}, 0.005, 0)
}

// simulate plays the net event by event, and times each. It shares nothing with the solver.
func simulate(m Model, arrivals int) (r Result) {
	random, classes := rand.New(rand.NewPCG(1, 2)), len(m.Buffer)
	r = Result{ResponsePaper: make(rates, classes), ResponseMean: make(rates, classes), Loss: make(rates, classes)}
	type event struct {
		class int
		came  float64
	}
	var snapshot []event
	buffers, next, came, served := make([][]event, classes), make(rates, classes), make(rates, classes), make(rates, classes)
	for now, done := 0.0, 0.0; arrivals > 0; {
		wasIdle, class := len(snapshot) == 0, floats.MinIdx(next)
		if wasIdle || next[class] < done {
			now, next[class] = next[class], next[class]+random.ExpFloat64()/m.Arrival[class]
			came[class]++
			arrivals--
			if len(buffers[class]) == m.Buffer[class] {
				r.Loss[class]++
				continue
			}
			for _, e := range snapshot {
				r.ResponsePaper[class] += 1 / m.Service[e.class]
			}
			for other, rate := range m.Service {
				if r.ResponsePaper[class] += float64(len(buffers[class])) / rate; other <= class {
					r.ResponsePaper[class] += 1 / rate
				}
			}
			if buffers[class] = append(buffers[class], event{class, now}); !wasIdle {
				continue
			}
		} else {
			e := snapshot[0]
			now, snapshot = done, snapshot[1:]
			r.ResponseMean[e.class] += now - e.came
			served[e.class]++
		}
		if len(snapshot) == 0 {
			for class, buffer := range buffers {
				if len(buffer) > 0 {
					snapshot, buffers[class] = append(snapshot, buffer[0]), buffer[1:]
				}
			}
		}
		if len(snapshot) > 0 {
			done = now + random.ExpFloat64()/m.Service[snapshot[0].class]
		}
	}
	floats.Div(r.ResponsePaper, came)
	floats.Div(r.ResponseMean, served)
	floats.Div(r.Loss, came)
	return r
}

func TestTheSolutionAgreesWithASimulation(t *testing.T) {
	t.Parallel()
	for _, m := range []Model{
		{rates{1.5, 0.4}, rates{2, 5}, []int{7, 2}},
		{rates{1, 2, 3}, rates{20, 4, 5}, []int{2, 6, 3}},
		{rates{1, 1, 2, 1, 1}, rates{9, 5, 7, 4, 8}, []int{1, 2, 1, 1, 1}},
	} {
		got, want := solve(t, m), simulate(m, 300_000)
		near(t, "the paper's response", got.ResponsePaper, want.ResponsePaper, 0, 0.02)
		near(t, "the mean response", got.ResponseMean, want.ResponseMean, 0, 0.02)
		near(t, "the loss", got.Loss, want.Loss, 0.001, 0.04)
	}
}

func TestALongBufferAtFullLoad(t *testing.T) {
	t.Parallel()
	// With one class, each number of events from 0 to 1,000 is as likely.
	r := solve(t, Model{rates{2}, rates{2}, []int{999}})
	near(t, "the mean and the loss", rates{r.ResponseMean[0], r.Loss[0]}, rates{1001.0 / 4, 1.0 / 1001}, 0, 1e-6)
}

func TestHeavyOverload(t *testing.T) {
	t.Parallel()
	r := solve(t, Model{rates{1e9, 1e9}, rates{2, 2}, []int{40, 40}})
	near(t, "the mean response", r.ResponseMean, rates{40.5, 41}, 0, 1e-6)
	near(t, "the paper's response", r.ResponsePaper, rates{0, 0}, 1e-6, 0)
}

func TestRatesFarApartAgreeWithElimination(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 30 {
		m := Model{Buffer: [][]int{{9, 6}, {2, 3, 2}}[i%2]}
		for range m.Buffer {
			m.Arrival = append(m.Arrival, math.Pow(10, 12*random.Float64()-6))
			m.Service = append(m.Service, math.Pow(10, 12*random.Float64()-6))
		}
		exact := make(rates, space(m.Buffer).size())
		newSolver(m).eliminate(exact)
		near(t, "the mean response", solve(t, m).ResponseMean, m.measure(exact).ResponseMean, 0, 1e-6)
	}
}

func TestARareSlowClassDoesNotStallTheSolver(t *testing.T) {
	t.Parallel()
	solve(t, Model{rates{3820, 0.000606, 4.3}, rates{1510, 0.000147, 25.3}, []int{8, 6, 7}})
	solve(t, Model{rates{0.0132, 0.000346, 79.3, 0.0509, 0.472}, rates{79500, 2.04e-5, 3.24, 0.141, 27.8}, []int{1, 1, 2, 1, 1}})
}

func TestImpossibleModels(t *testing.T) {
	for cause, m := range map[string]Model{
		"no classes":                      {},
		"have 2, 1 and 2":                 {rates{1, 1}, rates{1}, []int{1, 1}},
		"arrival rate of class 2 is NaN":  {rates{1, math.NaN()}, rates{1, 1}, []int{1, 1}},
		"arrival rate of class 1 is -1":   {rates{-1, 1}, rates{1, 1}, []int{1, 1}},
		"service rate of class 1 is 0":    {rates{1, 1}, rates{0, 1}, []int{1, 1}},
		"service rate of class 2 is +Inf": {rates{1, 1}, rates{1, math.Inf(1)}, []int{1, 1}},
		"buffer of class 2 is 0":          {rates{1, 1}, rates{1, 1}, []int{1, 0}},
		"3006004 states, and the limit":   {rates{1, 1}, rates{1, 1}, []int{1000, 1000}},
		"e+38 states":                     {rates{1, 1}, rates{1, 1}, []int{math.MaxInt64, math.MaxInt64}},
	} {
		if _, err := Solve(t.Context(), m); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestSolveCanBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Solve(ctx, paper); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
