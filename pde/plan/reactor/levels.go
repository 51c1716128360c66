package reactor

import "slices"

// smallChain is the most states that are solved as a dense matrix, unless there is nothing left to merge.
const smallChain = 256

// level is a chain in a stack of ever coarser ones, each with buffers half as long.
//
// Sweeps alone move probability by a few places at a time, so a long buffer near full load
// needs thousands, and rates that are far apart need millions. A coarser chain moves it far
// in one step. This is multilevel aggregation, which gonum does not have.
type level struct {
	chain
	coarser *level
	// group has the coarser chain's state for each of this one's.
	group []int32
	// before and after are the coarser chain's probabilities, around its improvement.
	before, after []float64
}

func newLevel(c chain, s space) *level {
	l, longest := &level{chain: c}, slices.Max(s)
	if longest == 0 || longest == 1 && s.size() <= smallChain {
		return l
	}
	// Merging a state in which a class is present with one in which it is not would hide a
	// rare class among the frequent events of the others, and the rounds would stall.
	waiting := make([]int, len(s))
	halve := func(k marking) marking {
		for class, count := range k.waiting {
			if waiting[class] = min((count+1)/2, longest-1); count > 0 && waiting[class] == 0 {
				k.snapshot |= 1 << class
			}
		}
		return marking{waiting, k.snapshot}
	}
	half := space(slices.Clone(halve(marking{waiting: s}).waiting))
	l.group, l.before, l.after = make([]int32, s.size()), make([]float64, half.size()), make([]float64, half.size())
	for state, k := range s.all() {
		l.group[state] = int32(half.number(halve(k)))
	}
	coarse := newChain(half.size())
	for to, list := range c.into {
		for i, t := range list {
			if l.group[t.from] != l.group[to] {
				list[i].merged = int32(coarse.add(int(l.group[t.from]), int(l.group[to]), 0))
			}
		}
	}
	l.coarser = newLevel(coarse, half)
	return l
}

// improve brings p closer to the steady state.
func (l *level) improve(p []float64) {
	if l.coarser == nil {
		l.eliminate(p)
		return
	}
	l.smooth(p)
	l.merge(p)
	copy(l.after, l.before)
	l.coarser.improve(l.after)
	if l.coarser.coarser != nil { // once is too little for a deep stack
		l.coarser.improve(l.after)
	}
	for state, group := range l.group {
		p[state] *= l.after[group] / l.before[group]
	}
	l.smooth(p)
}

// merge gives the coarser chain the rates that it would have if p were right within each group.
func (l *level) merge(p []float64) {
	clear(l.before)
	for state, group := range l.group {
		l.before[group] += p[state]
	}
	coarse := l.coarser.chain
	clear(coarse.out)
	for _, list := range coarse.into {
		for i := range list {
			list[i].rate = 0
		}
	}
	for to, list := range l.into {
		merged := coarse.into[l.group[to]]
		for _, t := range list {
			if t.merged >= 0 {
				m := &merged[t.merged]
				rate := max(t.rate*p[t.from]/l.before[m.from], tiny)
				m.rate += rate
				coarse.out[m.from] += rate
			}
		}
	}
}
