// Package sched decides whose turn it is wherever work waits: first come, first
// served within a class, and weighted shares between classes. It is Belfry's own,
// and no part of the offered API.
package sched

import (
	"iter"
	"math/bits"
)

// Lane stands for a class in queues, on disk and between nodes. The lowest number
// is the most urgent. Lanes count from the default class, so that what is waiting
// keeps its rank when the classes change.
type Lane = uint32

const (
	// MaxClasses is how many classes there may be.
	MaxClasses = 8
	// Default is the lane of the default class, wherever that stands among them.
	Default Lane = MaxClasses - 1
	// Lanes is the number of lanes.
	Lanes = 2*MaxClasses - 1
)

// Set is some lanes.
type Set uint16

// With returns the set and one more lane.
func (s Set) With(lane Lane) Set { return s | 1<<lane }

// Without is the inverse of With.
func (s Set) Without(lane Lane) Set { return s &^ (1 << lane) }

// Has reports whether a lane is in the set.
func (s Set) Has(lane Lane) bool { return s&(1<<lane) != 0 }

// Len returns the number of lanes in the set.
func (s Set) Len() int { return bits.OnesCount16(uint16(s)) }

// First returns the most urgent lane of a set that is not empty.
func (s Set) First() Lane { return Lane(bits.TrailingZeros16(uint16(s))) }

// All yields the lanes, the most urgent first.
func (s Set) All() iter.Seq[Lane] {
	return func(yield func(Lane) bool) {
		for rest := s; rest != 0 && yield(rest.First()); {
			rest &= rest - 1
		}
	}
}

// Quantum is the bytes that one unit of weight buys in a round.
const Quantum = 4 << 10

// Cost is what a message of that size is charged, where its number counts for more than its bytes.
func Cost(size int64) int64 { return max(size, Quantum) }

// Weights has that of each lane. The zero value gives all the same.
type Weights [Lanes]int32

func (w *Weights) slice(lane Lane) int64 { return int64(max(w[lane], 1)) * Quantum }

// Scheduler works in rounds, in which each lane has a slice by its weight. The most
// urgent lane with some of its slice left goes next, so one that stays within its
// share never waits for another. The round ends when no lane that waits has any left.
// What a lane has not used is lost, and what it has overdrawn is carried over.
//
// The zero value is ready, and a copy is independent.
type Scheduler struct {
	spent [Lanes]int64
}

// Next returns whose turn it is among the lanes that wait, of which there must be one.
func (s *Scheduler) Next(w *Weights, waiting Set) Lane {
	next, rounds := waiting.First(), int64(-1)
	for lane := range waiting.All() {
		if ahead := s.spent[lane] / w.slice(lane); ahead == 0 {
			return lane
		} else if rounds < 0 || ahead < rounds {
			next, rounds = lane, ahead
		}
	}
	for lane := range Lane(Lanes) {
		s.spent[lane] = max(0, s.spent[lane]-rounds*w.slice(lane))
	}
	return next
}

// Charge counts bytes against the slice of the lane that Next has returned.
func (s *Scheduler) Charge(lane Lane, bytes int64) { s.spent[lane] += bytes }
