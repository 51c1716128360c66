package plan

import (
	"slices"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
)

// position is where a node is added to the control flow graph.
type position struct {
	from  []int
	loops []int32
	tests []arm
}

// number makes the control flow graph of a sequential run. A loop has a node before its head and one after its end,
// and a test one where its arms meet. A block has a last node at which its branches meet.
func (g *graph) number(body block) {
	entry := g.append(new(Node), position{})
	g.append(new(Node), position{from: g.numberBlock(body, position{from: []int{entry}})})
}

func (g *graph) append(n *Node, at position) int {
	id := len(g.Nodes)
	n.Loops, g.Nodes, g.next, g.tests = at.loops, append(g.Nodes, n), append(g.next, nil), append(g.tests, at.tests)
	for _, from := range at.from {
		g.next[from] = append(g.next[from], id)
	}
	return id
}

func (g *graph) numberBlock(b block, at position) []int {
	for _, i := range b {
		if i.first = len(g.Nodes); i.loop {
			g.numberLoop(i, at)
		} else if g.append(i.Node, at); i.tests() {
			inner := func(other bool) position {
				return position{[]int{i.first}, at.loops, append(slices.Clip(at.tests), arm{i.first, other})}
			}
			at.from = slices.Concat(g.numberBlock(i.arms[0], inner(false)), g.numberBlock(i.arms[1], inner(true)))
			g.append(new(Node), at)
		}
		i.last = len(g.Nodes) - 1
		at.from = []int{i.last}
	}
	if len(b) > 1 {
		return []int{g.append(new(Node), at)}
	}
	return at.from
}

func (i *item) tests() bool { return i.Op == Op_OP_IF || i.Op == Op_OP_JOIN }

func (g *graph) numberLoop(i *item, at position) {
	inner := position{[]int{g.append(new(Node), at)}, append(slices.Clip(at.loops), int32(i.first+1)), at.tests}
	head, test := i.first+1, i.first+1
	if i.testsLast {
		inner.from = []int{g.append(new(Node), inner)}
		inner.from = g.numberBlock(i.arms[0], inner)
		test = g.append(i.Node, inner)
		inner.from = []int{test}
	} else {
		inner.from = []int{g.append(i.Node, inner)}
		inner.from = g.numberBlock(i.arms[0], inner)
	}
	for _, from := range inner.from {
		g.next[from] = append(g.next[from], head)
	}
	at.from = []int{test}
	g.append(new(Node), at)
}

// findBounds has the first node write what the region may be given, and the last read what is needed after it.
func (g *graph) findBounds() {
	first, end := g.row[0], g.row[len(g.row)-1].End
	var given, needed, handled []*bpel.Slot
	repeats := func(a *bpel.Activity, s *bpel.Slot) bool {
		loop := enclosingLoop(first, s.Owner)
		return loop != nil && loop.Contains(a)
	}
	for _, a := range g.process.Activities {
		for _, s := range a.Writes() {
			if a.ID < first.ID || repeats(a, s) || g.isBeside(a) {
				given = append(given, s)
			}
		}
		for _, s := range a.Reads() {
			if inHandler(a) {
				handled = append(handled, s)
			}
			if a.ID >= end || inHandler(a) || repeats(a, s) || g.isBeside(a) {
				needed = append(needed, s)
			}
		}
		if g.isBeside(a) {
			given, needed = append(given, slotsOf(a.Sources)...), append(needed, slotsOf(a.Targets)...)
		}
	}
	for scope := first.EnclosingScope(); scope != g.process.Root; scope = scope.EnclosingScope() {
		if scope.Handlers.Declared { // so the process may go on after a fault
			handled = needed
		}
	}
	var reads, writes []int32
	for _, n := range g.Nodes {
		reads, writes = append(reads, n.Reads...), append(writes, n.Writes...)
	}
	among := func(slots []*bpel.Slot, used []int32) []int32 {
		return slices.DeleteFunc(ids(slots), func(id int32) bool {
			owner := g.process.Slots[id].Owner
			return !slices.Contains(used, id) || owner == first || !owner.Contains(first)
		})
	}
	g.Nodes[0].Writes, g.Nodes[len(g.Nodes)-1].Reads, g.Visible = among(given, reads), among(needed, writes), among(handled, writes)
}

// isBeside reports whether an activity is the receive or a reply of the flow whose members the region has.
func (g *graph) isBeside(a *bpel.Activity) bool {
	return g.flow != nil && a.Parent == g.flow && !slices.Contains(g.row, a)
}

func inHandler(a *bpel.Activity) bool { return a != nil && (a.IsHandler() || inHandler(a.Parent)) }
