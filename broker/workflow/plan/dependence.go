package plan

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// dependences are the edges of the program dependence graph, and what they are found from.
type dependences struct {
	data []dependence
	// control has the tests that each node depends on.
	control [][]int
	// definitions has all writes, and reaching those that reach each node.
	definitions    []definition
	reaching       []*bitset.BitSet
	postDominators []*bitset.BitSet
}

type definition struct {
	node int
	slot int32
}

// dependence says that a node may read what another has written.
type dependence struct {
	definition
	use int
}

func (g *graph) analyse() {
	g.findReaching()
	for use, n := range g.Nodes {
		for d := range g.reaching[use].EachSet() {
			if slices.Contains(n.Reads, g.definitions[d].slot) {
				g.data = append(g.data, dependence{g.definitions[d], use})
			}
		}
	}
	g.postDominators, g.control = dominators(g.next, len(g.Nodes)-1), make([][]int, len(g.Nodes))
	for test, arms := range g.next {
		for _, next := range arms {
			for n := range g.postDominators[next].EachSet() {
				if len(arms) > 1 && (int(n) == test || !g.postDominators[test].Test(n)) {
					g.control[n] = append(g.control[n], test)
				}
			}
		}
	}
}

func (g *graph) findReaching() {
	made, ofSlot := make([]bitset.BitSet, len(g.Nodes)), map[int32]*bitset.BitSet{}
	for id, n := range g.Nodes {
		for _, slot := range n.Writes {
			if ofSlot[slot] == nil {
				ofSlot[slot] = new(bitset.BitSet)
			}
			ofSlot[slot].Set(uint(len(g.definitions)))
			made[id].Set(uint(len(g.definitions)))
			g.definitions = append(g.definitions, definition{id, slot})
		}
		g.reaching = append(g.reaching, new(bitset.BitSet))
	}
	for changed := true; changed; {
		changed = false
		for id, n := range g.Nodes {
			out := g.reaching[id].Clone()
			for _, slot := range n.Writes {
				out.InPlaceDifference(ofSlot[slot])
			}
			out.InPlaceUnion(&made[id])
			for _, next := range g.next[id] {
				changed = changed || out.DifferenceCardinality(g.reaching[next]) > 0
				g.reaching[next].InPlaceUnion(out)
			}
		}
	}
}

// dominators returns for each node those that are on every way from it to the root, itself too.
func dominators(towardRoot [][]int, root int) []*bitset.BitSet {
	count := uint(len(towardRoot))
	sets := make([]*bitset.BitSet, count)
	for n := range sets {
		sets[n] = bitset.New(count).SetAll()
	}
	sets[root].ClearAll().Set(uint(root))
	for changed := true; changed; {
		changed = false
		for step := range sets {
			n := max(root-step, step-root) // from the root on, which is at one end
			before := sets[n].Count()
			for _, next := range towardRoot[n] {
				sets[n].InPlaceIntersection(sets[next])
			}
			changed = sets[n].Set(uint(n)).Count() != before || changed
		}
	}
	return sets
}

// killed reports whether another write may take the place of one on its way to a reader.
func (g *graph) killed(d dependence) bool {
	own := uint(slices.Index(g.definitions, d.definition))
	for i := range g.reaching[d.use].EachSet() {
		if other := g.definitions[i]; i != own && other.slot == d.slot && other.node != d.use && g.reaching[other.node].Test(own) {
			return true
		}
	}
	return false
}

// sure reports whether the reader is reached whenever the writer is.
func (g *graph) sure(d dependence) bool { return g.postDominators[d.node].Test(uint(d.use)) }
