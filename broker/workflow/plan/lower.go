package plan

import (
	"slices"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
)

// item is a node, or a test with its two arms, or a loop. What is outside sees it as one.
type item struct {
	*Node
	arms [2]block
	// A loop's body is its first arm.
	loop, testsLast bool
	// after has the items of its block that the process puts right before it.
	after []*item
	// It has the nodes from first to last, once they are numbered.
	first, last int
}

type block []*item

// nodes returns an item's own and those within it.
func (i *item) nodes() []*Node {
	nodes := []*Node{i.Node}
	for _, inner := range slices.Concat(i.arms[0], i.arms[1]) {
		nodes = append(nodes, inner.nodes()...)
	}
	return nodes
}

// lowering turns activities into the items of one block. Sequences and flows leave only their order.
type lowering struct {
	*compiler
	items block
	// tangled is set if links lead both into and out of an item.
	tangled *bool
}

// lower returns nil if the activities cannot be put in one order.
func (c *compiler) lower(row []*bpel.Activity, sideBySide bool) block {
	l := lowering{compiler: c, tangled: new(bool)}
	b := l.block(func(l *lowering) {
		if sideBySide {
			l.flow(row, nil)
		} else {
			l.sequence(row, nil)
		}
	})
	if *l.tangled {
		return nil
	}
	return append(block{}, b...)
}

func (l *lowering) block(fill func(*lowering)) block {
	inner := &lowering{compiler: l.compiler, tangled: l.tangled}
	fill(inner)
	return inner.ordered()
}

func (l *lowering) add(i *item, after []*item) []*item {
	i.after, l.items = slices.Clone(after), append(l.items, i)
	return []*item{i}
}

func node(op Op, a *bpel.Activity, reads, writes []*bpel.Slot) *item {
	return &item{Node: &Node{Op: op, Activity: int32(a.ID), Reads: ids(reads), Writes: ids(writes)}}
}

func slotsOf(links []*bpel.Link) (slots []*bpel.Slot) {
	for _, link := range links {
		slots = append(slots, link.Slot)
	}
	return slots
}

// These add what follows some items, and return those that end it.

func (l *lowering) sequence(row []*bpel.Activity, after []*item) []*item {
	for _, a := range row {
		after = l.activity(a, after)
	}
	return after
}

func (l *lowering) flow(branches []*bpel.Activity, after []*item) (ends []*item) {
	for _, a := range branches {
		for _, end := range l.activity(a, after) {
			if !slices.Contains(ends, end) {
				ends = append(ends, end)
			}
		}
	}
	return ends
}

func (l *lowering) activity(a *bpel.Activity, after []*item) []*item {
	if a.Targets == nil {
		return l.joined(a, after)
	}
	join := node(Op_OP_JOIN, a, slotsOf(a.Targets), nil)
	join.arms[0] = l.block(func(l *lowering) { l.joined(a, nil) })
	join.arms[1] = l.block(func(l *lowering) {
		if dead := l.deadPath([]*bpel.Activity{a}); !a.SuppressJoinFailure {
			l.add(node(Op_OP_JOIN_FAILURE, a, nil, nil), dead)
		}
	})
	return l.add(join, after)
}

func (l *lowering) deadPath(skipped []*bpel.Activity) []*item {
	var links []*bpel.Link
	for _, a := range skipped {
		links = append(links, a.Outbound...)
	}
	if links == nil {
		return nil
	}
	return l.add(node(Op_OP_DEAD_PATH, skipped[0], nil, slotsOf(links)), nil)
}

func (l *lowering) joined(a *bpel.Activity, after []*item) []*item {
	if after = l.itself(a, after); a.Sources == nil {
		return after
	}
	var reads []*bpel.Slot
	for _, link := range a.Sources {
		reads = append(reads, link.Condition.Reads()...)
	}
	return l.add(node(Op_OP_TRANSITIONS, a, reads, slotsOf(a.Sources)), after)
}

func (l *lowering) itself(a *bpel.Activity, after []*item) []*item {
	bare := *a
	bare.Sources = nil
	step := func(op Op) *item { return node(op, a, bare.Reads(), a.Writes()) }
	switch a.Kind {
	case bpel.Sequence:
		return l.sequence(a.Children, after)
	case bpel.Flow:
		return l.flow(a.Children, after)
	case bpel.Scope:
		if a.Slots != nil && enclosingLoop(a, l.process.Root) != nil {
			after = l.add(node(Op_OP_CLEAR, a, nil, a.Slots), after)
		}
		if a.Copies != nil {
			after = l.add(step(Op_OP_ASSIGN), after)
		}
		return l.sequence(a.Children, after)
	case bpel.If:
		return l.branches(a, 0, after)
	case bpel.While, bpel.RepeatUntil:
		loop := step(Op_OP_IF)
		if loop.loop, loop.testsLast = true, a.Kind == bpel.RepeatUntil; loop.testsLast {
			loop.Op = Op_OP_UNLESS
		}
		loop.arms[0] = l.block(func(l *lowering) { l.sequence(a.Children, nil) })
		return l.add(loop, after)
	case bpel.Empty:
		return after
	}
	return l.add(step(map[bpel.Kind]Op{bpel.Assign: Op_OP_ASSIGN, bpel.Invoke: Op_OP_INVOKE, bpel.Throw: Op_OP_THROW, bpel.Exit: Op_OP_EXIT}[a.Kind]), after)
}

// branches adds those of an if from the nth on.
func (l *lowering) branches(a *bpel.Activity, n int, after []*item) []*item {
	if n == len(a.Conditions) {
		return l.sequence(a.Children[n:], after)
	}
	test := node(Op_OP_IF, a, a.Conditions[n].Reads(), nil)
	test.Condition = int32(n)
	test.arms[0] = l.block(func(l *lowering) { l.activity(a.Children[n], l.deadPath(a.Children[n+1:])) })
	test.arms[1] = l.block(func(l *lowering) { l.branches(a, n+1, l.deadPath(a.Children[n:n+1])) })
	return l.add(test, after)
}

// ordered returns the items in an order in which each link has its status before it is looked at.
func (l *lowering) ordered() (sorted block) {
	sources := map[int32][]*item{}
	for _, i := range l.items {
		for _, n := range i.nodes() {
			for _, slot := range n.Writes {
				sources[slot] = append(sources[slot], i)
			}
		}
	}
	open, done := map[*item]bool{}, map[*item]bool{}
	var visit func(i *item)
	visit = func(i *item) {
		if *l.tangled = *l.tangled || open[i]; open[i] || done[i] {
			return
		}
		for _, n := range i.nodes() {
			for _, slot := range n.Reads {
				if n.Op == Op_OP_JOIN {
					i.after = append(i.after, slices.DeleteFunc(slices.Clone(sources[slot]), func(source *item) bool { return source == i })...)
				}
			}
		}
		open[i] = true
		for _, before := range i.after {
			visit(before)
		}
		open[i], done[i], sorted = false, true, append(sorted, i)
	}
	for _, i := range l.items {
		visit(i)
	}
	return sorted
}

// enclosingLoop returns the outermost loop around an activity that lies within another, or nil.
func enclosingLoop(a, within *bpel.Activity) (loop *bpel.Activity) {
	for a = a.Parent; a != nil && within.Contains(a); a = a.Parent {
		if a.IsLoop() {
			loop = a
		}
	}
	return loop
}
