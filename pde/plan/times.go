package plan

import (
	"errors"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// Times is how a consumer's times vary around their mean. The zero value is exponential.
type Times struct {
	// factors are drawn from, and have a mean of 1.
	factors []float64
	// whole has one drawn for each request, and not for each of its messages.
	whole bool
}

// Constant times do not vary.
var Constant = Times{factors: []float64{1}}

// Measured returns times that are drawn from those of single messages, and their rate in messages a second.
func Measured(seconds []float64) (Times, float64, error) {
	mean := stat.Mean(seconds, nil)
	if len(seconds) == 0 || mean <= 0 {
		return Times{}, 0, errors.New("there is no time above 0")
	}
	factors := slices.Clone(seconds)
	floats.Scale(1/mean, factors)
	return Times{factors: factors}, 1 / mean, nil
}

// Fit describes a consumer by its requests: how many messages each had, which is at least 1, and how
// long it took. It returns the rate and the overhead of a straight line, and the scatter around it.
func Fit(messages, seconds []float64) (times Times, rate, overhead float64, err error) {
	meanSize, meanTime := stat.Mean(messages, nil), stat.Mean(seconds, nil)
	if len(seconds) == 0 || meanTime <= 0 || floats.Min(seconds) < 0 || floats.Min(messages) < 1 {
		return Times{}, 0, 0, errors.New("there is no time above 0")
	}
	// Unless the sizes tell otherwise, a batch saves nothing. That errs on the safe side.
	each := meanTime / meanSize
	if slope, doubt := slopeOf(messages, seconds); slope+doubt < each {
		each = min(each, max(slope, doubt, 2/maxRate))
	}
	overhead = max(meanTime-each*meanSize, 0)
	factors := make([]float64, len(seconds))
	for i := range factors {
		factors[i] = seconds[i] / (overhead + each*messages[i])
	}
	times, _, err = Measured(factors)
	times.whole = true
	return times, 1 / each, overhead, err
}

// slopeOf returns that of the line of least squares, and twice its standard error.
func slopeOf(x, y []float64) (slope, doubt float64) {
	const few = 5
	least := floats.Min(x)
	if floats.Count(func(size float64) bool { return size > least }, x) < few {
		return 0, never
	}
	intercept, slope := stat.LinearRegression(x, y, nil, false)
	off := make([]float64, len(x))
	for i := range off {
		off[i] = y[i] - intercept - slope*x[i]
	}
	return slope, 2 * stat.StdErr(stat.StdDev(off, nil), float64(len(x))) / stat.StdDev(x, nil)
}

// message returns the factor on the mean time of one message.
func (t Times) message(random *rand.Rand) float64 {
	switch {
	case t.factors == nil:
		return random.ExpFloat64()
	case t.whole:
		return 1
	}
	return t.factors[random.IntN(len(t.factors))]
}

// request returns the factor on the time of a whole request.
func (t Times) request(random *rand.Rand) float64 {
	if !t.whole {
		return 1
	}
	return t.factors[random.IntN(len(t.factors))]
}
