package xpath

import (
	"cmp"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// Kind is a kind of node.
type Kind uint8

// The kinds of node.
const (
	RootNode Kind = iota
	ElementNode
	AttributeNode
	NamespaceNode
	TextNode
	CommentNode
	InstructionNode
)

// Node is a node of a Document. Nodes can be compared with ==.
type Node struct {
	doc   *Document
	index int32
	// A namespace node is its element's index, and one of the declarations.
	declaration int32
}

func (n Node) record() *record { return &n.doc.nodes[n.index] }

func (n Node) at(index int32) Node { return Node{doc: n.doc, index: index} }

func (n Node) compare(other Node) int {
	if n.doc != other.doc {
		return cmp.Compare(n.doc.serial, other.doc.serial)
	}
	return cmp.Or(cmp.Compare(n.index, other.index), cmp.Compare(n.declaration, other.declaration))
}

// Kind returns the node's kind.
func (n Node) Kind() Kind {
	if n.declaration != 0 {
		return NamespaceNode
	}
	return n.record().kind
}

func (n Node) name() name {
	if n.declaration != 0 {
		return name{local: n.doc.declarations[n.declaration].prefix}
	}
	return n.doc.names[n.record().name]
}

// Name returns the node's expanded name, which is zero if it has none.
func (n Node) Name() wsn.Name {
	name := n.name()
	return wsn.Name{Space: name.space, Local: name.local}
}

func (n Node) qualifiedName() string { return n.name().qualified() }

func (n name) qualified() string {
	if n.prefix == "" {
		return n.local
	}
	return n.prefix + ":" + n.local
}

// Text returns the node's string-value.
func (n Node) Text() string {
	switch r := n.record(); n.Kind() {
	case NamespaceNode:
		return n.doc.declarations[n.declaration].space
	case RootNode, ElementNode, TextNode:
		return n.doc.text[r.from:r.to]
	default:
		return n.doc.values[r.from:r.to]
	}
}

// Parent returns the node's parent, or false for the root.
func (n Node) Parent() (Node, bool) {
	if n.declaration != 0 {
		return n.at(n.index), true
	}
	return n.at(n.record().parent), n.index > 0
}

// Elements yields the node's child elements.
func (n Node) Elements(yield func(Node) bool) {
	bind(children, n)(func(child Node) bool { return child.Kind() != ElementNode || yield(child) })
}

// Attrs yields the node's attributes.
func (n Node) Attrs(yield func(Node) bool) { attributes(n, yield) }

// Attr returns the value of an attribute, and whether the node has it.
func (n Node) Attr(name wsn.Name) (value string, ok bool) {
	for a := range n.Attrs {
		if a.Name() == name {
			return a.Text(), true
		}
	}
	return "", false
}

// Namespace returns what a prefix means at the node, or "".
func (n Node) Namespace(prefix string) string {
	all := n.doc.declarations
	for i := n.record().scope; i != 0; i = all[i].previous {
		if all[i].prefix == prefix {
			return all[i].space
		}
	}
	return ""
}

// AppendXML appends an element with all its prefixes declared, or the root's
// content. Of any other node it appends the string-value, as text.
func (n Node) AppendXML(dst []byte) []byte {
	switch n.Kind() {
	case RootNode:
		return n.appendContent(dst, n.record().scope, nil)
	case ElementNode:
		return n.appendElement(dst, 0, nil)
	}
	return xml.AppendText(dst, n.Text())
}

// appendElement leaves out the declarations from known back. The edit may be nil.
func (n Node) appendElement(dst []byte, known int32, e *edit) []byte {
	if e.concerns(n) && e.source.doc != nil {
		return e.appendGraft(dst)
	}
	dst = append(n.appendAttributes(n.appendDeclarations(append(append(dst, '<'), n.qualifiedName()...), known), e), '>')
	if e.concerns(n) {
		dst = xml.AppendText(dst, e.text)
	} else {
		dst = n.appendContent(dst, n.record().scope, e)
	}
	return append(dst, "</"+n.qualifiedName()+">"...)
}

func (n Node) appendDeclarations(dst []byte, known int32, except ...string) []byte {
	seen := map[string]bool{"xml": true}
	for _, prefix := range except {
		seen[prefix] = true
	}
	for i := n.record().scope; i != known; i = n.doc.declarations[i].previous {
		if d := n.doc.declarations[i]; !seen[d.prefix] {
			seen[d.prefix], dst = true, xml.AppendDeclaration(dst, d.prefix, d.space)
		}
	}
	return dst
}

func (n Node) appendAttributes(dst []byte, e *edit) []byte {
	for a := range n.Attrs {
		if !e.drops(a) {
			dst = append(xml.AppendAttr(append(dst, " "+a.qualifiedName()+`="`...), e.textOf(a)), '"')
		}
	}
	return dst
}

func (n Node) appendContent(dst []byte, known int32, e *edit) []byte {
	for child := range bind(children, n) {
		switch child.Kind() {
		case ElementNode:
			dst = child.appendElement(dst, known, e)
		case CommentNode:
			dst = append(dst, "<!--"+child.Text()+"-->"...)
		case InstructionNode:
			dst = append(dst, "<?"+child.qualifiedName()+" "+child.Text()+"?>"...)
		default:
			dst = xml.AppendText(dst, e.textOf(child))
		}
	}
	return dst
}
