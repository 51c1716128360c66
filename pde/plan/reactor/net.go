package reactor

import (
	"iter"
	"math/bits"
)

// marking is a state of the net in which time passes.
type marking struct {
	// waiting has the events in each buffer.
	waiting []int
	// snapshot has a bit for each class that has yet to be served in it. The lowest is being
	// served. With none, the reactor is idle and nothing waits.
	snapshot uint
}

func (k marking) inSnapshot(class int) int { return int(k.snapshot >> class & 1) }

// space numbers the markings of a net with these buffers. The idle one is 0, and an
// arrival always leads to a higher number.
type space []int

func (s space) snapshots() int { return 1<<len(s) - 1 }

func (s space) size() int { return s.number(marking{s, uint(s.snapshots())}) + 1 }

func (s space) number(k marking) int {
	n := 0
	for class, buffer := range s {
		n = n*(buffer+1) + k.waiting[class]
	}
	return n*s.snapshots() + int(k.snapshot)
}

// all yields the markings by number. Each is valid until the next.
func (s space) all() iter.Seq2[int, marking] {
	return func(yield func(int, marking) bool) {
		k, last := marking{waiting: make([]int, len(s))}, uint(s.snapshots())
		for n := range s.size() {
			if !yield(n, k) {
				return
			}
			if k.snapshot++; k.snapshot <= last {
				continue
			}
			k.snapshot = 1
			for class := len(s) - 1; class >= 0; class-- {
				if k.waiting[class]++; k.waiting[class] <= s[class] {
					break
				}
				k.waiting[class] = 0
			}
		}
	}
}

// transitions yields those of the Markov chain, with their rates.
func (m Model) transitions(yield func(from, to int, rate float64)) {
	s, next := space(m.Buffer), marking{waiting: make([]int, len(m.Buffer))}
	for from, k := range s.all() {
		for class, rate := range m.Arrival {
			if k.waiting[class] < m.Buffer[class] {
				next.become(k)
				next.waiting[class]++
				yield(from, s.number(next.settled()), rate)
			}
		}
		if k.snapshot != 0 {
			class := bits.TrailingZeros(k.snapshot)
			next.become(k)
			next.snapshot &^= 1 << class
			yield(from, s.number(next.settled()), m.Service[class])
		}
	}
}

func (k *marking) become(other marking) {
	copy(k.waiting, other.waiting)
	k.snapshot = other.snapshot
}

// settled fires the immediate transitions: a snapshot is taken once the last is over.
func (k *marking) settled() marking {
	if k.snapshot == 0 {
		for class, waiting := range k.waiting {
			if waiting > 0 {
				k.waiting[class]--
				k.snapshot |= 1 << class
			}
		}
	}
	return *k
}

// measure returns the rewards, given the probability of each marking.
func (m Model) measure(p []float64) Result {
	const negligible = 1e-14 // a loss below this is the solver's noise
	classes := len(m.Buffer)
	r := Result{ResponsePaper: make([]float64, classes), ResponseMean: make([]float64, classes), Loss: make([]float64, classes), States: len(p)}
	accepted := make([]float64, classes) // summed apart, since 1-Loss has no digits left under overload

	// through has the time for a full snapshot up to and with each class.
	through, full := make([]float64, classes), 0.0
	for class, rate := range m.Service {
		full += 1 / rate
		through[class] = full
	}
	for n, k := range space(m.Buffer).all() {
		rest := 0.0
		for class, rate := range m.Service {
			rest += float64(k.inSnapshot(class)) / rate
		}
		for class, waiting := range k.waiting {
			r.ResponseMean[class] += p[n] * float64(waiting+k.inSnapshot(class))
			if waiting == m.Buffer[class] {
				r.Loss[class] += p[n]
				continue
			}
			accepted[class] += p[n]
			r.ResponsePaper[class] += p[n] * (rest + float64(waiting)*full + through[class])
		}
	}
	for class, rate := range m.Arrival {
		r.ResponseMean[class] /= rate * accepted[class] // Little's law
		if r.Loss[class] = min(r.Loss[class], 1); r.Loss[class] < negligible {
			r.Loss[class] = 0
		}
	}
	return r
}
