package routing

import (
	"iter"
	"maps"
	"slices"

	"github.com/belfry-mq/belfry/wsn/topics"
)

// Near yields the values whose filters may overlap an expression, each once and in no order.
// It leaves out those that begin with other names. It may be called whenever Match may.
func (t *Table[V]) Near(e topics.Expression) iter.Seq[V] {
	found := set[V]{}
	for _, path := range e.Paths() {
		t.root.gatherNear(found, appendEdges(nil, path))
	}
	return maps.Keys(found)
}

// gatherNear follows edges up to the first wildcard. With none left, it takes all that is below.
func (n *node[V]) gatherNear(found set[V], edges []string) {
	if n == nil {
		return
	}
	for e := range n.values.all {
		found.add(e.value)
	}
	if len(edges) == 0 || slices.Contains(wildEdges, edges[0]) {
		n.first.gatherNear(found, nil)
		for _, child := range n.others {
			child.gatherNear(found, nil)
		}
		return
	}
	n.child(edges[0]).gatherNear(found, edges[1:])
	for _, edge := range wildEdges {
		n.child(edge).gatherNear(found, nil)
	}
}

var wildEdges = []string{anySpace, topics.AnyChild.Local, topics.AnyDepth.Local}
