package pde

import (
	"math"
	"math/bits"
)

// confirmer says for sure whether one of a group's rules matches. It tries only
// those that accept the message in the dimension where the fewest do.
type confirmer struct {
	group      *group
	dimensions []postings
}

// postings finds the clauses that accept a code. A span is filed under the few
// aligned blocks that make it up, so a wide range takes little more room than a value.
type postings struct {
	clauses map[block][]int32
	levels  uint32 // a bit for each that is in use
}

// block is the codes c for which c>>level is index.
type block struct {
	level uint32
	index code
}

func newConfirmer(g *group) *confirmer {
	c := &confirmer{g, make([]postings, len(g.dimensions))}
	for i := range c.dimensions {
		c.dimensions[i].clauses = map[block][]int32{}
		for number := range g.clauses {
			for _, s := range g.clauses[number].accepted(i) {
				c.dimensions[i].add(s, int32(number))
			}
		}
	}
	return c
}

func (p *postings) add(s span, clause int32) {
	for s.from < s.to {
		level := uint32(min(bits.TrailingZeros32(uint32(s.from)), bits.Len32(uint32(s.to-s.from))-1))
		b := block{level, s.from >> level}
		p.clauses[b] = append(p.clauses[b], clause)
		p.levels |= 1 << level
		s.from += 1 << level
	}
}

// at returns the clauses of the block around c, at the lowest of some levels.
func (p *postings) at(c code, levels uint32) []int32 {
	level := uint32(bits.TrailingZeros32(levels))
	return p.clauses[block{level, c >> level}]
}

func (p *postings) count(c code) (n int) {
	for levels := p.levels; levels != 0; levels &= levels - 1 {
		n += len(p.at(c, levels))
	}
	return n
}

// rarest returns the dimension in which the fewest clauses accept a signature, or few enough.
func (c *confirmer) rarest(s *signature) (best int) {
	const few = 4
	for i, fewest := 0, math.MaxInt; i < len(c.dimensions) && fewest > few; i++ {
		if n := c.dimensions[i].count(s.codes[c.group.dimensions[i]]); n < fewest {
			best, fewest = i, n
		}
	}
	return best
}

func (c *confirmer) confirms(s *signature) bool {
	best, g := c.rarest(s), c.group
	p := &c.dimensions[best]
	for levels := p.levels; levels != 0; levels &= levels - 1 {
		for _, number := range p.at(s.codes[g.dimensions[best]], levels) {
			if g.matches(&g.clauses[number], s) {
				return true
			}
		}
	}
	return false
}
