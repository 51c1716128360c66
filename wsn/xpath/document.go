package xpath

import (
	"sync/atomic"

	"github.com/belfry-mq/belfry/wsn/xml"
)

// Document is the tree of an XML document. It never changes.
//
// Its nodes lie in one slice in document order, attributes before children, so
// a subtree is a range of it. So is an element's string-value, of text.
type Document struct {
	serial       uint64 // orders the nodes of different documents
	nodes        []record
	names        []name
	declarations []declaration
	text         string // of the text nodes
	values       string // of attributes, comments and processing instructions
}

type record struct {
	kind        Kind
	parent, end int32 // end is the first node after the subtree
	name        int32
	from, to    int32 // of the string-value
	scope       int32 // the latest declaration in force
}

type name struct{ space, prefix, local string }

type declaration struct {
	prefix, space string
	previous      int32
}

var documents atomic.Uint64

// Parse builds the tree of a document in UTF-8. It sets no limits of its own.
func Parse(doc []byte) (*Document, error) {
	b := &builder{spaces: map[*byte]int32{}, known: map[[3]int32]int32{}, strings: map[string]int32{"": 0}, interned: []string{""}, Document: &Document{
		serial: documents.Add(1), nodes: make([]record, 1, 1+min(len(doc)/16, 4096)), names: make([]name, 1, 16),
		declarations: []declaration{{}, {"xml", xml.Namespace, 0}},
	}}
	b.nodes[0] = record{kind: RootNode, parent: -1, scope: 1}
	s := xml.NewScanner(nil)
	s.Reset(doc, xml.NoLimits)
	for kind := s.Next(); kind != xml.Done; kind = s.Next() {
		b.add(kind, s)
	}
	if err := s.Err(); err != nil {
		return nil, err
	}
	b.close()
	b.Document.text, b.Document.values = string(b.text), string(b.values)
	return b.Document, nil
}

// Serial returns a number that no other document has.
func (d *Document) Serial() uint64 { return d.serial }

// Root returns the root node, whose child is the document element.
func (d *Document) Root() Node { return Node{doc: d} }

// Element returns the document element.
func (d *Document) Element() (element Node) {
	for element = range d.Root().Elements {
		break
	}
	return element
}

// Budget is the steps that an evaluation gets unless it is told otherwise:
// enough to look at everything fifty times, and a fraction of a second at most.
func (d *Document) Budget() int {
	return min(100_000+50*(len(d.nodes)+(len(d.text)+len(d.values))/bytesPerStep), 16_000_000)
}

type builder struct {
	*Document
	open         int32
	text, values []byte
	strings      map[string]int32
	interned     []string
	known        map[[3]int32]int32 // names, by their interned parts
	spaces       map[*byte]int32
}

func (b *builder) add(kind xml.Kind, s *xml.Scanner) {
	switch kind {
	case xml.Start:
		b.start(s)
	case xml.End:
		b.close()
	case xml.Text:
		from := int32(len(b.text))
		b.text = s.AppendValue(b.text)
		if last := &b.nodes[len(b.nodes)-1]; last.kind == TextNode && last.parent == b.open {
			last.to = int32(len(b.text))
		} else if int(from) < len(b.text) {
			b.leaf(TextNode, 0, from, len(b.text))
		}
	case xml.Comment:
		b.valued(CommentNode, 0, s.AppendValue(b.values))
	case xml.ProcInst:
		b.valued(InstructionNode, b.name(nil, nil, s.Target()), s.AppendValue(b.values))
	}
}

func (b *builder) start(s *xml.Scanner) {
	scope := b.nodes[b.open].scope
	for prefix, space := range s.Declared {
		b.declarations = append(b.declarations, declaration{b.interned[b.intern(prefix)], b.interned[b.intern(space)], scope})
		scope = int32(len(b.declarations) - 1)
	}
	b.nodes = append(b.nodes, record{
		kind: ElementNode, parent: b.open, name: b.name(s.Space(), s.Prefix(), s.Local()), from: int32(len(b.text)), scope: scope,
	})
	b.open = int32(len(b.nodes) - 1)
	for _, a := range s.Attrs() {
		b.valued(AttributeNode, b.name(a.Space, a.Prefix, a.Local), append(b.values, a.Value()...))
	}
}

func (b *builder) close() {
	r := &b.nodes[b.open]
	r.end, r.to, b.open = int32(len(b.nodes)), int32(len(b.text)), r.parent
}

// valued adds a node whose value has been appended to b.values, giving values.
func (b *builder) valued(kind Kind, name int32, values []byte) {
	b.leaf(kind, name, int32(len(b.values)), len(values))
	b.values = values
}

func (b *builder) leaf(kind Kind, name, from int32, to int) {
	b.nodes = append(b.nodes, record{kind, b.open, int32(len(b.nodes) + 1), name, from, int32(to), b.nodes[b.open].scope})
}

func (b *builder) name(space, prefix, local []byte) int32 {
	key := [3]int32{b.space(space), b.intern(prefix), b.intern(local)}
	id, ok := b.known[key]
	if !ok {
		id = int32(len(b.names))
		b.known[key], b.names = id, append(b.names, name{b.interned[key[0]], b.interned[key[1]], b.interned[key[2]]})
	}
	return id
}

// space goes by where a namespace lies in memory, so that a long one is not
// hashed again for each element that is in it.
func (b *builder) space(space []byte) int32 {
	if len(space) == 0 {
		return 0
	}
	id, ok := b.spaces[&space[0]]
	if !ok {
		id = b.intern(space)
		b.spaces[&space[0]] = id
	}
	return id
}

func (b *builder) intern(text []byte) int32 {
	id, ok := b.strings[string(text)]
	if !ok {
		id = int32(len(b.interned))
		b.interned = append(b.interned, string(text))
		b.strings[b.interned[id]] = id
	}
	return id
}
