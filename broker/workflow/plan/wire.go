package plan

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// outlet is where edges begin.
type outlet struct {
	node  int
	other bool
	turn  Turn
}

func (g *graph) connect(from outlet, to int) {
	g.Nodes[from.node].Out = append(g.Nodes[from.node].Out, int32(len(g.Edges)))
	g.Edges = append(g.Edges, &Edge{From: int32(from.node), To: int32(to), Other: from.other, Turn: from.turn})
}

// wire adds the edges of a block, which keep only the order that matters, and returns its end.
func (g *graph) wire(b block, start outlet) outlet {
	if len(b) == 0 {
		return start
	}
	awaited, followed := g.awaited(b), new(bitset.BitSet)
	for n, i := range b {
		for before := range awaited[n].EachSet() {
			g.connect(outlet{node: b[before].last}, i.first)
		}
		if g.Nodes[i.first].Awaits = int32(awaited[n].Count()); awaited[n].None() {
			g.connect(start, i.first)
		}
		followed.InPlaceUnion(awaited[n])
		g.wireWithin(i)
	}
	end := b[len(b)-1].last
	if len(b) == 1 {
		return outlet{node: end}
	}
	for n, i := range b {
		if !followed.Test(uint(n)) {
			g.connect(outlet{node: i.last}, end+1)
			g.Nodes[end+1].Awaits++
		}
	}
	return outlet{node: end + 1}
}

func (g *graph) wireWithin(i *item) {
	switch head := i.first + 1; {
	case i.loop:
		g.connect(outlet{node: i.first, turn: Turn_TURN_ENTER}, head)
		end, test := g.wire(i.arms[0], outlet{node: head}), head
		if i.testsLast {
			test = i.last - 1
			g.connect(end, test)
			end = outlet{node: test}
		}
		g.connect(outlet{node: end.node, turn: Turn_TURN_AGAIN}, head)
		g.connect(outlet{test, true, Turn_TURN_LEAVE}, i.last)
	case i.tests():
		g.connect(g.wire(i.arms[0], outlet{node: i.first}), i.last)
		g.connect(g.wire(i.arms[1], outlet{node: i.first, other: true}), i.last)
	}
}

// traits say how far an item may be moved.
type traits struct {
	// What is irrevocable waits for all that the process puts before it, since any of that may fault.
	irrevocable bool
	// A call waits for what guards: one with side effects, or a throw.
	calls, guards bool
}

func (g *graph) traitsOf(i *item) (t traits) {
	for _, n := range g.Nodes[i.first : i.last+1] {
		effect := n.Op == Op_OP_INVOKE && g.hasEffects(g.process.Activities[n.Activity])
		seen := slices.ContainsFunc(n.Writes, func(slot int32) bool { return slices.Contains(g.Visible, slot) })
		// A loop may never end where a fault would have kept it from starting. A link says that its source has ended.
		loops := len(n.Loops) > len(g.Nodes[i.first].Loops)
		t.irrevocable = t.irrevocable || effect || seen || loops || n.Op == Op_OP_TRANSITIONS
		t.calls = t.calls || n.Op == Op_OP_INVOKE
		t.guards = t.guards || effect || n.Op == Op_OP_THROW || n.Op == Op_OP_EXIT
	}
	return t
}

// awaited returns the items that each must wait for, less those that it waits for by way of others.
func (g *graph) awaited(b block) []*bitset.BitSet {
	count := uint(len(b))
	itemOf, all := map[int]int{}, make([]traits, count)
	direct, before, closed := make([]*bitset.BitSet, count), make([]*bitset.BitSet, count), make([]*bitset.BitSet, count)
	for n, i := range b {
		for id := i.first; id <= i.last; id++ {
			itemOf[id] = n
		}
		all[n], direct[n], before[n] = g.traitsOf(i), bitset.New(count), bitset.New(count)
		for _, earlier := range i.after {
			before[n].Set(uint(itemOf[earlier.first])).InPlaceUnion(before[itemOf[earlier.first]])
		}
		for earlier := range before[n].EachSet() {
			direct[n].SetTo(earlier, all[n].irrevocable || all[n].calls && all[earlier].guards)
		}
	}
	for _, d := range g.data {
		writer, isWriter := itemOf[d.node]
		if reader, isReader := itemOf[d.use]; isWriter && isReader && writer < reader {
			direct[reader].Set(uint(writer))
		}
	}
	for n := range b {
		closed[n] = bitset.New(count)
		for earlier := range direct[n].EachSet() {
			closed[n].InPlaceUnion(closed[earlier])
		}
		direct[n].InPlaceDifference(closed[n])
		closed[n].InPlaceUnion(direct[n])
	}
	return direct
}

// reach returns for each node those that its tokens may come to, itself too, within one round of any loop.
func (g *graph) reach() []*bitset.BitSet {
	sets := make([]*bitset.BitSet, len(g.Nodes))
	for id := range slices.Backward(g.Nodes) {
		sets[id] = bitset.New(uint(len(sets))).Set(uint(id))
		for _, out := range g.Nodes[id].Out {
			if e := g.Edges[out]; e.Turn != Turn_TURN_AGAIN {
				sets[id].InPlaceUnion(sets[e.To])
			} else { // on to what follows the loop
				sets[id].InPlaceUnion(sets[id+1])
			}
		}
	}
	return sets
}
