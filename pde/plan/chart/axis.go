package chart

import (
	"iter"
	"math"
	"strconv"
)

// axis spans whole steps of a round size, and lays them out between two pixels.
type axis struct {
	low, step float64
	steps     int
	from, to  float64
}

func newAxis(low, high, from, to float64) axis {
	const most, slop = 8, 1e-9
	if high <= low {
		high = low + 1
	}
	rough := (high - low) / most
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if factor*step >= rough*(1-slop) {
			step *= factor
			break
		}
	}
	low = math.Floor(low/step+slop) * step
	return axis{low, step, int(math.Ceil((high-low)/step - slop)), from, to}
}

func (a axis) pixel(value float64) float64 {
	return a.from + (a.to-a.from)*(value-a.low)/(a.step*float64(a.steps))
}

func (a axis) ticks() iter.Seq2[float64, string] {
	return func(yield func(float64, string) bool) {
		for i := range a.steps + 1 {
			if value := a.low + float64(i)*a.step; !yield(value, strconv.FormatFloat(value, 'g', 6, 64)) {
				return
			}
		}
	}
}
