package plan

import (
	"slices"
)

// Class is the kind of concurrency between two edges into a join.
type Class string

// The classes. Those with a 1 do not know whether the join is reached, and those with a 2 whether the data will count.
const (
	NoConcurrency Class = "none"
	Alpha         Class = "alpha"
	Alpha1        Class = "alpha1"
	Alpha2        Class = "alpha2"
	Beta          Class = "beta"
	Beta1         Class = "beta1"
	Beta2         Class = "beta2"
)

// transfer is a data edge of the workflow dependence graph: all that one station may need of another.
type transfer struct {
	from, to int
	data     []dependence
	// behind is the worst beta class in which it comes first, and leads says that it comes second in one.
	behind   Class
	leads    bool
	protocol Protocol
	modified bool
}

// pair is two transfers to one station.
type pair struct {
	first, second *transfer
	class         Class
}

func (g *graph) findTransfers() {
	byEnds := map[[2]int]*transfer{}
	for _, d := range g.data {
		if !g.travels(d) || g.Nodes[d.node].Agent == g.Nodes[d.use].Agent {
			continue
		}
		ends := [2]int{g.station[d.node], g.station[d.use]}
		if byEnds[ends] == nil {
			byEnds[ends] = &transfer{from: ends[0], to: ends[1]}
			g.transfers = append(g.transfers, byEnds[ends])
		}
		byEnds[ends].data = append(byEnds[ends].data, d)
	}
}

// classify is the paper's algorithm, for each pair in both orders.
func (g *graph) classify() {
	reach := g.reach()
	path := func(first, second dependence) bool {
		if first.carried() != second.carried() { // what comes round a loop is older than all of this round, and newer than all before the loop
			return first.carried() == (g.commonLoops(first) == g.commonLoops(second))
		}
		return reach[first.node].Test(uint(second.node))
	}
	for _, first := range g.transfers {
		grade := 0
		if slices.ContainsFunc(first.data, g.killed) {
			grade = 2
		} else if slices.ContainsFunc(first.data, func(d dependence) bool { return !g.sure(d) }) {
			grade = 1
		}
		first.modified = grade > 0
		for _, second := range g.transfers {
			if second == first || second.to != first.to {
				continue
			}
			p, a, b := pair{first, second, []Class{Alpha, Alpha1, Alpha2}[grade]}, first.data[0], second.data[0]
			if path(a, b) {
				p.class = []Class{Beta, Beta1, Beta2}[grade]
				first.behind, second.leads = p.class, true
			} else if g.exclusive(a.node, b.node) {
				p.class = NoConcurrency
			}
			g.pairs = append(g.pairs, p)
		}
	}
}

// carried reports whether it is from an earlier round of a loop.
func (d dependence) carried() bool { return d.node >= d.use }

// commonLoops counts those that are around both the writer and the reader.
func (g *graph) commonLoops(d dependence) (count int) {
	for _, head := range g.Nodes[d.node].Loops {
		if slices.Contains(g.Nodes[d.use].Loops, head) {
			count++
		}
	}
	return count
}

// exclusive reports whether the common ancestor of two nodes is a test, of which each has another arm.
func (g *graph) exclusive(a, b int) bool {
	return slices.ContainsFunc(g.tests[a], func(in arm) bool { return slices.Contains(g.tests[b], arm{in.test, !in.other}) })
}
