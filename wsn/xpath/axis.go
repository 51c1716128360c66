package xpath

import "iter"

// walk yields the nodes of an axis, the nearest first. It also yields what it
// must step over, as the zero Node, so that the steps can be counted.
type walk func(from Node, yield func(Node) bool)

type axis struct {
	walk      walk
	principal Kind
	reverse   bool
}

var axes = map[string]axis{
	"self":               {self, ElementNode, false},
	"child":              {children, ElementNode, false},
	"descendant":         {descendants, ElementNode, false},
	"descendant-or-self": {orSelf(descendants), ElementNode, false},
	"following-sibling":  {followingSiblings, ElementNode, false},
	"following":          {following, ElementNode, false},
	"attribute":          {attributes, AttributeNode, false},
	"namespace":          {namespaces, NamespaceNode, false},
	"parent":             {parent, ElementNode, true},
	"ancestor":           {ancestors, ElementNode, true},
	"ancestor-or-self":   {orSelf(ancestors), ElementNode, true},
	"preceding-sibling":  {precedingSiblings, ElementNode, true},
	"preceding":          {preceding, ElementNode, true},
}

// bind returns the real nodes of a walk.
func bind(w walk, from Node) iter.Seq[Node] {
	return func(yield func(Node) bool) {
		w(from, func(n Node) bool { return n.doc == nil || yield(n) })
	}
}

func self(n Node, yield func(Node) bool) { yield(n) }

func orSelf(w walk) walk {
	return func(n Node, yield func(Node) bool) {
		if yield(n) {
			w(n, yield)
		}
	}
}

func parent(n Node, yield func(Node) bool) {
	if p, ok := n.Parent(); ok {
		yield(p)
	}
}

func ancestors(n Node, yield func(Node) bool) {
	for p, ok := n.Parent(); ok && yield(p); {
		p, ok = p.Parent()
	}
}

// content returns the node at an index, or the zero Node if that is an attribute.
func (n Node) content(index int32) Node {
	if n.doc.nodes[index].kind == AttributeNode {
		return Node{}
	}
	return n.at(index)
}

// end returns the index of the first node after n and all below it.
func (n Node) end() int32 {
	if n.declaration != 0 {
		return n.index + 1
	}
	return n.record().end
}

func children(n Node, yield func(Node) bool) {
	for i := n.index + 1; i < n.end() && yield(n.content(i)); {
		i = n.doc.nodes[i].end
	}
}

func descendants(n Node, yield func(Node) bool) {
	for i := n.index + 1; i < n.end() && yield(n.content(i)); {
		i++
	}
}

func following(n Node, yield func(Node) bool) {
	for i := n.end(); int(i) < len(n.doc.nodes) && yield(n.content(i)); {
		i++
	}
}

func preceding(n Node, yield func(Node) bool) {
	for i := n.index - 1; i > 0; i-- {
		next := n.content(i)
		if n.doc.nodes[i].end > n.index { // an ancestor
			next = Node{}
		}
		if !yield(next) {
			return
		}
	}
}

func (n Node) hasSiblings() bool {
	return n.index > 0 && n.Kind() != AttributeNode && n.Kind() != NamespaceNode
}

func followingSiblings(n Node, yield func(Node) bool) {
	if !n.hasSiblings() {
		return
	}
	for i, end := n.end(), n.doc.nodes[n.record().parent].end; i < end && yield(n.at(i)); {
		i = n.doc.nodes[i].end
	}
}

// precedingSiblings climbs from the node before each sibling, which is the last of the one before.
func precedingSiblings(n Node, yield func(Node) bool) {
	if !n.hasSiblings() {
		return
	}
	for i, parent := n.index-1, n.record().parent; i > parent; {
		next := Node{}
		if up := n.doc.nodes[i].parent; up != parent {
			i = up
		} else {
			next, i = n.content(i), i-1
		}
		if !yield(next) {
			return
		}
	}
}

func attributes(n Node, yield func(Node) bool) {
	for i := n.index + 1; i < n.end() && n.doc.nodes[i].kind == AttributeNode && yield(n.at(i)); {
		i++
	}
}

func namespaces(n Node, yield func(Node) bool) {
	if n.Kind() != ElementNode {
		return
	}
	var found []Node
	seen := map[string]bool{}
	for i := n.record().scope; i != 0; i = n.doc.declarations[i].previous {
		d := n.doc.declarations[i]
		if !seen[d.prefix] && d.space != "" {
			found = append(found, Node{n.doc, n.index, i})
		}
		if seen[d.prefix] = true; !yield(Node{}) {
			return
		}
	}
	for i := len(found) - 1; i >= 0 && yield(found[i]); {
		i--
	}
}
