package reactor

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// tiny is the least probability. Far from where an overloaded chain stays, the true
// ones are below any float64, and a zero could never be scaled up again.
const tiny = 1e-100

// chain is a sparse continuous-time Markov chain.
type chain struct {
	// into has the transitions that lead to each state, and out the rate at which it is left.
	into [][]transition
	out  []float64
}

type transition struct {
	from int32
	// merged is the place, in its list, of the coarser chain's transition that this is part of, or -1.
	merged int32
	rate   float64
}

func newChain(states int) chain { return chain{make([][]transition, states), make([]float64, states)} }

// add adds a rate to a transition, and returns its place in the list.
func (c chain) add(from, to int, rate float64) int {
	place := slices.IndexFunc(c.into[to], func(t transition) bool { return int(t.from) == from })
	if place < 0 {
		place, c.into[to] = len(c.into[to]), append(c.into[to], transition{from: int32(from), merged: -1})
	}
	c.into[to][place].rate += rate
	c.out[from] += rate
	return place
}

func (c chain) inflow(p []float64, state int) (flow float64) {
	for _, t := range c.into[state] {
		flow += p[t.from] * t.rate
	}
	return flow
}

// smooth balances each state with its neighbours: a Gauss-Seidel sweep up, and one down.
func (c chain) smooth(p []float64) {
	for state := range p {
		p[state] = max(c.inflow(p, state)/c.out[state], tiny)
	}
	for state := len(p) - 1; state >= 0; state-- {
		p[state] = max(c.inflow(p, state)/c.out[state], tiny)
	}
	normalize(p)
}

// residual returns the share of all flow that is out of balance.
func (c chain) residual(p []float64) float64 {
	off := 0.0
	for state := range p {
		off += math.Abs(c.inflow(p, state) - p[state]*c.out[state])
	}
	return off / floats.Dot(p, c.out)
}

// eliminate solves a small chain exactly, by the method of Grassmann, Taksar and Heyman. Unlike
// gonum's LU it never subtracts, so the smallest probabilities stay positive and keep their digits.
func (c chain) eliminate(p []float64) {
	n := len(p)
	rates, leaving := make([]float64, n*n), make([]float64, n)
	for to, list := range c.into {
		for _, t := range list {
			rates[int(t.from)*n+to] = t.rate
		}
	}
	for last := n - 1; last > 0; last-- {
		row := rates[last*n:][:last]
		leaving[last] = max(floats.Sum(row), tiny*tiny)
		floats.Scale(1/leaving[last], row)
		for from := range last {
			if rate := rates[from*n+last]; rate > 0 {
				floats.AddScaled(rates[from*n:][:last], rate, row)
			}
		}
	}
	p[0] = 1
	for state := 1; state < n; state++ {
		p[state] = 0
		for from := range state {
			p[state] += p[from] * rates[from*n+state] / leaving[state]
		}
		normalize(p[:state+1]) // or it would overflow
	}
}

func normalize(p []float64) {
	scale := 1 / floats.Sum(p)
	for state := range p {
		p[state] = max(p[state]*scale, tiny)
	}
}
