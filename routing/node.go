package routing

import "github.com/belfry-mq/belfry/wsn/topics"

// node is where the paths that begin with the same steps arrive. Every node but
// the root has a value or a child. There may be millions, so it is kept small.
type node[V comparable] struct {
	// edge leads here from the parent.
	edge string
	// Most nodes have at most one child, and the smallest map is five times the
	// size of a node. So one child is kept here, and only the others in a map.
	first  *node[V]
	others map[string]*node[V] // nil when empty

	values values[V] // those whose path ends here
}

// An edge is a namespace, a step's local name, a wildcard, or one of these, which can be none of those.
const (
	// anySpace stands for the namespace of the paths that begin in any.
	anySpace = "{*}"
	// ownSpace leads to the namespaces of the steps that name their own, and those lead to their local names.
	ownSpace = "{}"
)

// appendEdges appends those that lead from the root to the end of a path.
func appendEdges(edges []string, path topics.Path) []string {
	if path.AnySpace() {
		path.Space = anySpace
	}
	edges = append(edges, path.Space)
	for _, step := range path.Steps {
		if step.Space != "" {
			edges = append(edges, ownSpace, step.Space)
		}
		edges = append(edges, step.Local)
	}
	return edges
}

// child returns the node that an edge leads to. Either node may be nil.
func (n *node[V]) child(edge string) *node[V] {
	switch {
	case n == nil:
		return nil
	case n.first != nil && n.first.edge == edge:
		return n.first
	}
	return n.others[edge]
}

// grow returns the node that an edge leads to, and makes it if need be.
func (n *node[V]) grow(edge string) *node[V] {
	if child := n.child(edge); child != nil {
		return child
	}
	child := &node[V]{edge: edge}
	switch {
	case n.first == nil:
		n.first = child
	case n.others == nil:
		n.others = map[string]*node[V]{edge: child}
	default:
		n.others[edge] = child
	}
	return child
}

// remove removes v from the node that edges lead to, and prunes the nodes that this leaves empty.
func (n *node[V]) remove(edges []string, v V) {
	if len(edges) == 0 {
		n.values.remove(v)
	} else if child := n.child(edges[0]); child != nil {
		if child.remove(edges[1:], v); child.empty() {
			n.prune(child)
		}
	}
}

func (n *node[V]) prune(child *node[V]) {
	if n.first == child {
		n.first = nil
	} else if delete(n.others, child.edge); len(n.others) == 0 {
		n.others = nil
	}
}

func (n *node[V]) empty() bool { return n.first == nil && n.others == nil && n.values == values[V]{} }
