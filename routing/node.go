package routing

import "github.com/belfry-mq/belfry/wsn/topics"

// node is where the paths that begin with the same steps arrive. Every node but
// the root has a value or a child.
type node[V comparable] struct {
	// Most nodes have at most one child, and the smallest map is four times the
	// size of a node. So one child is kept here, and only the others in a map.
	firstStep topics.Step
	first     *node[V]
	others    map[topics.Step]*node[V] // nil when empty

	values values[V] // those whose path ends here
}

// child returns the node that step leads to, or nil.
func (n *node[V]) child(step topics.Step) *node[V] {
	if n.first != nil && n.firstStep == step {
		return n.first
	}
	return n.others[step]
}

// grow returns the node that step leads to, and makes it if need be.
func (n *node[V]) grow(step topics.Step) *node[V] {
	if child := n.child(step); child != nil {
		return child
	}
	child := new(node[V])
	switch {
	case n.first == nil:
		n.firstStep, n.first = step, child
	case n.others == nil:
		n.others = map[topics.Step]*node[V]{step: child}
	default:
		n.others[step] = child
	}
	return child
}

// removeBelow removes v from the node that step and then rest lead to, and
// prunes the nodes that this leaves empty.
func (n *node[V]) removeBelow(step topics.Step, rest []topics.Step, v V) {
	child := n.child(step)
	switch {
	case child == nil:
		return
	case len(rest) == 0:
		child.values.remove(v)
	default:
		child.removeBelow(rest[0], rest[1:], v)
	}
	if child.empty() {
		n.prune(step)
	}
}

func (n *node[V]) prune(step topics.Step) {
	if n.first != nil && n.firstStep == step {
		n.firstStep, n.first = topics.Step{}, nil
		return
	}
	delete(n.others, step)
	if len(n.others) == 0 {
		n.others = nil
	}
}

func (n *node[V]) empty() bool {
	return n.first == nil && n.others == nil && len(n.values.entries) == 0
}
