// Package reactor solves the stochastic reward net with which Gokhale, Gokhale and Gray model a
// single-threaded reactor. It is Belfry's own, and no part of the offered API.
//
// Each class of events has a buffer. The reactor takes a snapshot, which is one event from each
// buffer that has any, serves those in the order of their classes, and takes the next.
package reactor

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
)

// MaxStates bounds a model's Markov chain, so that solving it takes seconds.
const MaxStates = 500_000

// Rates lie between these, which keeps all that is computed from them within a float64.
const minRate, maxRate = 1e-9, 1e9

// Model has a value for each class in each list, the most urgent first.
type Model struct {
	// Arrival and Service are the rates of exponential times, in events a second.
	Arrival, Service []float64
	// Buffer is how many events may wait, beside the one in the snapshot.
	Buffer []int
}

// Result is the steady state, with a value for each class in each list.
type Result struct {
	// ResponsePaper is the expectation of the paper's reward rate, in seconds. That takes every
	// later snapshot to be full, and scores a refused event as zero.
	ResponsePaper []float64 `json:"response_paper"`
	// ResponseMean is the mean time from arrival to the end of service of accepted events, in seconds.
	ResponseMean []float64 `json:"response_mean"`
	// Loss is the share of events that find their buffer full.
	Loss   []float64 `json:"loss"`
	States int       `json:"states"`
	// Residual is the share of all flow between states that is out of balance.
	Residual float64 `json:"residual"`
}

// Solve returns the model's steady state.
func Solve(ctx context.Context, m Model) (Result, error) {
	if err := m.check(); err != nil {
		return Result{}, err
	}
	return newSolver(m).solve(ctx)
}

func (m Model) check() error {
	if len(m.Arrival) != len(m.Service) || len(m.Arrival) != len(m.Buffer) {
		return fmt.Errorf("arrival, service and buffer need one value for each class, but have %d, %d and %d",
			len(m.Arrival), len(m.Service), len(m.Buffer))
	}
	if len(m.Arrival) == 0 {
		return errors.New("there are no classes")
	}
	for i, buffer := range m.Buffer {
		if err := errors.Join(checkRate("arrival", i, m.Arrival[i]), checkRate("service", i, m.Service[i])); err != nil {
			return err
		}
		if buffer < 1 {
			return fmt.Errorf("the buffer of class %d is %d, and must hold at least 1 event", i+1, buffer)
		}
	}
	if states := m.states(); states.Cmp(big.NewFloat(MaxStates)) > 0 {
		return fmt.Errorf("the model has %.12g states, and the limit is %d: use smaller buffers or fewer classes", states, MaxStates)
	}
	return nil
}

func checkRate(name string, class int, rate float64) error {
	if rate >= minRate && rate <= maxRate {
		return nil
	}
	return fmt.Errorf("the %s rate of class %d is %v, and must be a positive number from %g to %g", name, class+1, rate, minRate, maxRate)
}

// states is the size of the model's space, which may be beyond any machine number.
func (m Model) states() *big.Float {
	one := big.NewFloat(1)
	count := new(big.Float).SetMantExp(one, len(m.Buffer))
	count.Sub(count, one)
	for _, buffer := range m.Buffer {
		count.Mul(count, big.NewFloat(float64(buffer)+1))
	}
	return count.Add(count, one)
}

func (m Model) clone() Model {
	return Model{slices.Clone(m.Arrival), slices.Clone(m.Service), slices.Clone(m.Buffer)}
}
