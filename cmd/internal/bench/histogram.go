package bench

import (
	"math"
	"sync/atomic"
	"time"
)

// histogram counts durations in buckets that are each 1% wider than the last,
// from a microsecond to hours.
type histogram struct {
	buckets [2400]atomic.Int64
	count   atomic.Int64
}

const growth = 1.01

func (h *histogram) add(d time.Duration) {
	microseconds := max(1, float64(d)/float64(time.Microsecond))
	h.buckets[min(int(math.Ceil(math.Log(microseconds)/math.Log(growth))), len(h.buckets)-1)].Add(1)
	h.count.Add(1)
}

// milliseconds returns the duration that this share of all does not exceed, or 0 if there are none.
func (h *histogram) milliseconds(share float64) float64 {
	rank := int64(math.Ceil(share * float64(h.count.Load())))
	for i := 0; rank > 0 && i < len(h.buckets); i++ {
		if rank -= h.buckets[i].Load(); rank <= 0 {
			return math.Round(math.Pow(growth, float64(i))) / 1000
		}
	}
	return 0
}

func (h *histogram) summary() Latency {
	return Latency{h.milliseconds(0.5), h.milliseconds(0.9), h.milliseconds(0.99), h.milliseconds(0.999), h.milliseconds(1)}
}
