package xml

import (
	"bytes"
	"cmp"
	"math"
)

// Limits bounds what a document may ask of a Scanner. A zero field means its default.
type Limits struct {
	// Depth is how deep elements may nest. The default is 256.
	Depth int
	// Attributes is the most attributes of one element, apart from namespace
	// declarations. The default is 256.
	Attributes int
	// Namespaces is the most namespace declarations in scope at once, shadowed
	// ones included. The default is 1024.
	Namespaces int
}

// NoLimits is for documents that have passed somebody else's limits, or are yet to.
var NoLimits = Limits{math.MaxInt, math.MaxInt, math.MaxInt}

func (l Limits) withDefaults() Limits {
	return Limits{cmp.Or(l.Depth, 256), cmp.Or(l.Attributes, 256), cmp.Or(l.Namespaces, 1024)}
}

// Kind is a kind of token.
type Kind uint8

// The kinds of token. The XML declaration and the white space around the root
// element give none.
const (
	Done     Kind = iota // the end of the document, or an error
	Start                // a start tag, or an empty-element tag
	End                  // an end tag; one of no length follows an empty-element tag
	Text                 // character data, or one CDATA section
	Comment              // a comment
	ProcInst             // a processing instruction
)

// Scanner reads one UTF-8 document at a time, token by token, and stops at the
// first thing that is not well-formed. It takes time in proportion to the
// document, and once warm it allocates only for a namespace name that holds a
// reference or a line break.
//
// An element is current from its Start token to its End token, both included,
// except while a child is. Byte slices alias the document.
type Scanner struct {
	doc    []byte
	limits Limits
	pos    int    // the first byte not yet scanned
	err    *Error // the first error; nothing is scanned after it

	kind    Kind
	start   int  // where the token begins
	content span // of a Text, Comment or ProcInst
	literal bool // the content has no references
	empty   bool // the token is an empty-element tag

	open    []element
	hadRoot bool
	attrs   []Attr
	seen    []int32 // a hash table of attrs, for finding duplicates
	scope   scope
}

// span is a range of the document.
type span struct{ start, end int }

// qname is a qualified name in the document. Without a prefix, local is start.
type qname struct{ start, local, end int }

// element is an element whose end has not been passed.
type element struct {
	name      qname
	space     int // the binding of its namespace
	inherited int // how many bindings were made before its own
}

// NewScanner returns a scanner with no document. A prefix that a document uses
// without declaring it is looked up in defaults, which may be nil.
func NewScanner(defaults map[string]string) *Scanner {
	s := new(Scanner)
	s.scope.init(defaults)
	return s
}

// Reset starts on doc, and lets go of the previous document.
func (s *Scanner) Reset(doc []byte, limits Limits) {
	s.doc, s.limits = doc, limits.withDefaults()
	s.pos, s.start, s.err = 0, 0, nil
	s.kind, s.empty, s.hadRoot = Done, false, false
	s.open, s.attrs = s.open[:0], s.attrs[:0]
	clear(s.attrs[:cap(s.attrs)])
	s.scope.reset()
	s.accept(byteOrderMark)
	s.scanDeclaration()
}

// Next moves to the next token. After Done, Err says whether all was well.
func (s *Scanner) Next() Kind {
	if s.err != nil {
		return Done
	}
	if s.kind == End {
		s.scope.truncate(s.current().inherited)
		s.open = s.open[:len(s.open)-1]
	}
	s.start = s.pos
	s.kind = s.scanToken()
	if s.err != nil {
		s.kind = Done
	}
	return s.kind
}

// Child moves to the Start of the next child of the open element at depth, or
// of the document at depth 0. If there is none it stops at that element's End.
func (s *Scanner) Child(depth int) bool {
	for {
		switch kind := s.Next(); {
		case kind == Start && len(s.open) == depth+1:
			return true
		case kind == Done, kind == End && len(s.open) == depth:
			return false
		}
	}
}

// Skip moves from an element's Start to its End, checking all that lies between.
// It returns the element's bytes, or nil after an error.
func (s *Scanner) Skip() []byte {
	start, depth := s.start, len(s.open)
	for {
		switch kind := s.Next(); {
		case kind == Done:
			return nil
		case kind == End && len(s.open) == depth:
			return s.doc[start:s.pos:s.pos]
		}
	}
}

// PassKnown moves from an element's Start over its first children, if it begins with known. That must be
// how a sibling has begun, from its start tag to the start of some child, and so needs no check.
func (s *Scanner) PassKnown(known []byte) bool {
	rest, same := bytes.CutPrefix(s.doc[s.start:], known)
	same = same && len(known) > 0 && len(rest) > 0 && rest[0] == '<'
	if same {
		s.pos = s.start + len(known)
	}
	return same
}

// Finish checks the rest of the document and returns Err.
func (s *Scanner) Finish() error {
	for s.Next() != Done {
		continue
	}
	return s.Err()
}

// Err returns the *Error that stopped the scanner, or nil.
func (s *Scanner) Err() error {
	if s.err == nil {
		return nil
	}
	return s.err
}

// Range returns the offsets at which the token begins and ends.
func (s *Scanner) Range() (start, end int) { return s.start, s.pos }

// Depth counts the current element and its ancestors.
func (s *Scanner) Depth() int { return len(s.open) }

// Prefix returns the prefix of the current element.
func (s *Scanner) Prefix() []byte { return s.prefixOf(s.current().name) }

// Local returns the local name of the current element.
func (s *Scanner) Local() []byte { return s.localOf(s.current().name) }

// Space returns the namespace of the current element.
func (s *Scanner) Space() []byte { return s.scope.bindings[s.current().space].space }

// Target returns the target of a ProcInst.
func (s *Scanner) Target() []byte {
	return bytes.TrimRight(s.doc[s.start+len("<?"):s.content.start], whiteSpace)
}

// AppendValue appends what a Text, Comment or ProcInst says, with references
// replaced and line ends made LF.
func (s *Scanner) AppendValue(dst []byte) []byte {
	raw := s.doc[s.content.start:s.content.end]
	if s.literal {
		return unescape(dst, raw, specialInLiteral)
	}
	return unescape(dst, raw, specialInText)
}

func (s *Scanner) current() *element { return &s.open[len(s.open)-1] }

func (s *Scanner) prefixOf(n qname) []byte { return s.doc[n.start:max(n.start, n.local-1)] }
func (s *Scanner) localOf(n qname) []byte  { return s.doc[n.local:n.end] }
func (s *Scanner) textOf(n qname) []byte   { return s.doc[n.start:n.end] }

func (s *Scanner) scanToken() Kind {
	switch {
	case s.empty:
		s.empty = false
		return End
	case len(s.open) == 0:
		return s.scanOutsideRoot()
	case s.pos == len(s.doc):
		s.failf(s.pos, "the document ends inside the element <%.80s>", s.textOf(s.current().name))
		return Done
	case s.doc[s.pos] == '<':
		return s.scanMarkup()
	}
	s.scanText()
	return Text
}

func (s *Scanner) scanOutsideRoot() Kind {
	s.skipSpace()
	s.start = s.pos
	switch {
	case s.peek() == '<':
		return s.scanMarkup()
	case s.pos < len(s.doc):
		s.failf(s.pos, "text outside the root element")
	case !s.hadRoot:
		s.failf(s.pos, "the document has no root element")
	}
	return Done
}

func (s *Scanner) scanMarkup() Kind {
	s.pos++
	switch s.peek() {
	case '/':
		s.scanEndTag()
		return End
	case '?':
		s.scanProcInst()
		return ProcInst
	case '!':
		return s.scanSection()
	}
	s.scanStartTag()
	return Start
}
