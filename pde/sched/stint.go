package sched

import "time"

// Stint keeps a consumer's batches short, since nothing overtakes one that has been sent.
// A batch may take longer than a single message does by the slack, or by as much
// again: a consumer that is merely far away needs its batches. The zero value is ready.
type Stint struct {
	// single is how long one message takes, and more how many a batch has beyond that one.
	single time.Duration
	more   int
}

// Limit returns how many messages the next batch may have, out of most. A slack of 0 is no limit.
func (s *Stint) Limit(slack time.Duration, most int) int {
	if slack == 0 {
		return most
	}
	return min(1+s.more, most)
}

// Took learns from a batch that the consumer has taken.
func (s *Stint) Took(slack time.Duration, count int, took time.Duration) {
	const growth, plenty = 4, 1 << 20
	if count == 1 || s.single == 0 || took < s.single {
		s.single = max(took, time.Microsecond)
	}
	allowed := max(slack, s.single)
	sure := min(int(allowed/s.single), plenty) // even if each takes as long as one alone
	if count == 1 {
		s.more = sure
		return
	}
	each := max((took-s.single)/time.Duration(count-1), 1)
	s.more = min(int(allowed/each), max(growth*count, sure, s.more))
}
