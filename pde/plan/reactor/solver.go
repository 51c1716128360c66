package reactor

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const (
	// A solution has a residual below maxResidual, and its times have moved by less than
	// maxChange in a round. The residual alone would overlook a class whose events are rare.
	maxResidual, maxChange = 1e-10, 1e-9
	maxRounds              = 500
	// memory is how many rounds an extrapolation draws on.
	memory = 5
)

// solver repeats a level's improvement, and extrapolates from the last few (Anderson's method).
type solver struct {
	Model
	*level
	// results has what the last rounds gave, the newest last, and steps how far each moved.
	results, steps [][]float64
}

func newSolver(m Model) *solver {
	c := newChain(space(m.Buffer).size())
	m.transitions(func(from, to int, rate float64) { c.add(from, to, rate) })
	return &solver{Model: m, level: newLevel(c, m.Buffer)}
}

func (s *solver) solve(ctx context.Context) (Result, error) {
	p := slices.Repeat([]float64{1 / float64(len(s.out))}, len(s.out))
	var last Result
	for round := range maxRounds {
		if err := ctx.Err(); err != nil {
			return Result{}, err
		}
		s.round(p)
		r := s.measure(p)
		r.Residual = s.residual(p)
		if round > 0 && r.Residual < maxResidual && alike(r.ResponseMean, last.ResponseMean) && alike(r.ResponsePaper, last.ResponsePaper) {
			return r, nil
		}
		last = r
		s.extrapolate(p)
	}
	return Result{}, fmt.Errorf("the solution has not settled in %d rounds (its residual is %.1g): use smaller buffers", maxRounds, last.Residual)
}

func alike(a, b []float64) bool {
	return slices.EqualFunc(a, b, func(x, y float64) bool { return math.Abs(x-y) <= maxChange*x })
}

// round improves p, and remembers how.
func (s *solver) round(p []float64) {
	var result, step []float64
	if len(s.steps) == memory {
		result, step, s.results, s.steps = s.results[0], s.steps[0], s.results[1:], s.steps[1:]
	}
	step = append(step[:0], p...)
	s.improve(p)
	floats.SubTo(step, p, step)
	s.results, s.steps = append(s.results, append(result[:0], p...)), append(s.steps, step)
}

// extrapolate replaces p with the mix of the last results whose steps cancel best.
func (s *solver) extrapolate(p []float64) {
	n := len(s.steps)
	products := mat.NewSymDense(n, nil)
	for i := range n {
		for j := range i {
			products.SetSym(i, j, floats.Dot(s.steps[i], s.steps[j]))
		}
		products.SetSym(i, i, floats.Dot(s.steps[i], s.steps[i])*(1+1e-10))
	}
	var mix mat.VecDense
	if mix.SolveVec(products, mat.NewVecDense(n, slices.Repeat([]float64{1}, n))) != nil {
		s.results, s.steps = nil, nil // they say nothing new
		return
	}
	weights := mix.RawVector().Data
	floats.Scale(1/floats.Sum(weights), weights)
	for state, was := range p {
		mixed := 0.0
		for i, weight := range weights {
			mixed += weight * s.results[i][state]
		}
		p[state] = min(max(mixed, was/2), was*2) // the mix is chosen by the large ones, and could ruin a small one
	}
}
