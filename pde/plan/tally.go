package plan

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

// parts is into how many a run is cut to tell its error. Neighbouring
// delays are much alike, but the means of such long parts are not.
const parts = 20

// tally is what has become of a class's messages.
type tally struct {
	delivered, onTime, lost int
	byPart                  [parts]struct{ count, seconds float64 }
	delays                  histogram
}

func (t *tally) deliver(delay, deadline float64, part int) {
	if t.delivered++; delay <= deadline {
		t.onTime++
	}
	p := &t.byPart[min(part, parts-1)]
	p.count++
	p.seconds += delay
	t.delays.add(delay)
}

func (t *tally) loss() float64 { return float64(t.lost) / float64(max(t.delivered+t.lost, 1)) }

func (t *tally) outcome() outcome {
	if t.delivered == 0 {
		return outcome{known: t.lost > 0, loss: t.loss()}
	}
	o := outcome{known: true, loss: t.loss(), edor: float64(t.onTime) / float64(t.delivered+t.lost), delivered: t.delivered}
	o.delayP99 = t.delays.quantile(0.99, t.delivered)
	for _, p := range t.byPart {
		o.delayMean += p.seconds / float64(t.delivered)
	}
	if o.delayMean > 0 {
		const student = 2.093 // 95% of the t distribution for so many parts
		var off []float64
		for _, p := range t.byPart {
			off = append(off, p.seconds-p.count*o.delayMean)
		}
		o.delayError = student * stat.StdDev(off, nil) * math.Sqrt(parts) / (o.delayMean * float64(t.delivered))
	}
	return o
}

// histogram counts seconds in buckets that are under 1% wide. The leading bits of
// a float are its logarithm nearly enough, and far cheaper.
type histogram struct {
	buckets [octaves << fineBits]int32
	largest float64
}

const octaves, fineBits, shortest = 64, 7, 1.0 / (1 << 30)

func leadingBits(seconds float64) int { return int(math.Float64bits(seconds) >> (52 - fineBits)) }

func (h *histogram) add(seconds float64) {
	h.buckets[min(leadingBits(max(seconds, shortest))-leadingBits(shortest), len(h.buckets)-1)]++
	h.largest = max(h.largest, seconds)
}

// quantile returns the time that a share of all count do not exceed.
func (h *histogram) quantile(share float64, count int) float64 {
	rank := int32(math.Ceil(share * float64(count)))
	for i, n := range h.buckets[:len(h.buckets)-1] {
		if rank -= n; rank <= 0 {
			return min(math.Float64frombits(uint64(leadingBits(shortest)+i+1)<<(52-fineBits)), h.largest)
		}
	}
	return h.largest
}
