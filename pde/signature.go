package pde

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/belfry-mq/belfry/wsn/topics/clark"
)

// code stands for a topic, a publisher or a value. Things have the same code
// only if no rule can tell them apart.
type code uint32

// unknown is the code of what is absent, or is named by no rule.
const unknown code = 0

// dimension is something about a message that has a code.
type dimension int

const (
	// anyTopic has the code rootTopic in every message. Adding a depth to it gives
	// the dimension of the topic's ancestor at that depth, which "stem//." is about.
	anyTopic   dimension = 0
	wholeTopic dimension = clark.MaxSteps + 1
	publisher            = wholeTopic + 1
	firstField           = publisher + 1
)

// signature is all that the rules see of a message.
type signature struct {
	// groups has those with a rule about its topic, and fields those that they read.
	groups groupSet
	fields uint64
	// deepest is the last known step of the topic. The codes of its ancestors follow from it.
	deepest code
	codes   [firstField + maxFields]code
}

// span is the codes from <= c < to.
type span struct{ from, to code }

func only(c code) span { return span{c, c + 1} }

// codeSet is ascending spans that do not touch.
type codeSet []span

func newCodeSet(spans []span) codeSet {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var set codeSet
	for _, s := range spans {
		if last := len(set) - 1; last >= 0 && s.from <= set[last].to {
			set[last].to = max(set[last].to, s.to)
		} else {
			set = append(set, s)
		}
	}
	return set
}

func (set codeSet) size() (n int) {
	for _, s := range set {
		n += int(s.to - s.from)
	}
	return n
}

func (set codeSet) has(c code) bool {
	i, found := slices.BinarySearchFunc(set, c, func(s span, c code) int { return cmp.Compare(s.from, c) })
	return found || i > 0 && c < set[i-1].to
}

// groupSet is some indexes of Rules.groups.
type groupSet [maxGroups / 64]uint64

func (s *groupSet) add(index int) { s[index/64] |= 1 << (index % 64) }

func (s *groupSet) addAll(other *groupSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

func (s *groupSet) removeAll(other *groupSet) {
	for i := range s {
		s[i] &^= other[i]
	}
}

// all yields the most urgent first.
func (s *groupSet) all(yield func(int) bool) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(i*64 + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}
