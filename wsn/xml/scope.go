package xml

import (
	"bytes"
	"hash/maphash"
	"maps"
	"slices"
)

// The namespaces of the two reserved prefixes.
const (
	Namespace      = "http://www.w3.org/XML/1998/namespace"
	xmlnsNamespace = "http://www.w3.org/2000/xmlns/"
)

// seed keeps a document from choosing names whose hashes collide.
var seed = maphash.MakeSeed()

// binding ties a prefix, which is empty for the default namespace, to a namespace.
type binding struct {
	prefix, space []byte
	spaceHash     uint64
	offset        int   // of the declaration, which tells one scope from another
	next          int   // the previous binding in the same bucket
	bucket        uint8 // the hash of prefix
	unused        bool  // a default that the document has not needed
}

// scope is the stack of bindings in force, chained into a hash table so that a
// look-up costs the same however many there are.
//
// Binding 0 ends every chain, and stands for no namespace. After it come the
// xml prefix and the defaults, which outlive a document.
type scope struct {
	bindings []binding
	buckets  [256]int // the latest binding of each
	base     int      // how many bindings outlive a document
	used     int      // how many defaults the document has needed
	written  writtenScopes
}

const firstDefault = 2

func (sc *scope) init(defaults map[string]string) {
	sc.bindings = make([]binding, 1, 16)
	sc.push([]byte("xml"), []byte(Namespace), 0)
	for _, prefix := range slices.Sorted(maps.Keys(defaults)) {
		sc.push([]byte(prefix), []byte(defaults[prefix]), 0)
	}
	sc.base = len(sc.bindings)
}

func (sc *scope) reset() {
	sc.truncate(sc.base)
	for i := firstDefault; i < sc.base; i++ {
		sc.bindings[i].unused = true
	}
	sc.used = 0
	sc.written.reset()
}

func bucketOf(prefix []byte) uint8 { return uint8(maphash.Bytes(seed, prefix)) }

func (sc *scope) push(prefix, space []byte, offset int) {
	bucket := bucketOf(prefix)
	sc.bindings = append(sc.bindings, binding{
		prefix: prefix, space: space, spaceHash: maphash.Bytes(seed, space),
		offset: offset, next: sc.buckets[bucket], bucket: bucket,
	})
	sc.buckets[bucket] = len(sc.bindings) - 1
}

// truncate keeps the first n bindings.
func (sc *scope) truncate(n int) {
	for i := len(sc.bindings) - 1; i >= n; i-- {
		sc.buckets[sc.bindings[i].bucket] = sc.bindings[i].next
		sc.bindings[i] = binding{}
	}
	sc.bindings = sc.bindings[:n]
}

// find returns the latest of the first n bindings that is for prefix, or 0.
func (sc *scope) find(prefix []byte, n int) int {
	i := sc.buckets[bucketOf(prefix)]
	for i != 0 && (i >= n || !bytes.Equal(sc.bindings[i].prefix, prefix)) {
		i = sc.bindings[i].next
	}
	return i
}

// use is find among all bindings, and notes when a default is needed.
func (sc *scope) use(prefix []byte) int {
	i := sc.find(prefix, len(sc.bindings))
	if sc.bindings[i].unused {
		sc.bindings[i].unused = false
		sc.used++
	}
	return i
}

// Lookup returns the namespace of a prefix at the current element, or the
// default namespace if the prefix is empty. It is empty if there is none.
func (s *Scanner) Lookup(prefix string) []byte {
	return s.scope.bindings[s.scope.use([]byte(prefix))].space
}

// resolve returns the binding for the name at offset.
func (s *Scanner) resolve(prefix []byte, offset int) int {
	i := s.scope.use(prefix)
	if i == 0 && len(prefix) > 0 {
		s.failf(offset, "the prefix %.80q is not declared", prefix)
	}
	return i
}

// declare binds a prefix for the element whose start tag is being scanned.
func (s *Scanner) declare(prefix, space []byte, offset int) {
	sc := &s.scope
	switch {
	case string(prefix) == "xmlns" || string(space) == xmlnsNamespace:
		s.failf(offset, "the prefix xmlns and its namespace must not be declared")
	case (string(prefix) == "xml") != (string(space) == Namespace):
		s.failf(offset, "the prefix xml and its namespace may only be bound to each other")
	case len(prefix) > 0 && len(space) == 0:
		s.failf(offset, "the prefix %.80q is bound to an empty namespace", prefix)
	case sc.find(prefix, len(sc.bindings)) >= s.current().inherited:
		s.failf(offset, "the declaration of the prefix %.80q is repeated", prefix)
	case len(sc.bindings)-sc.base >= s.limits.Namespaces:
		s.failf(offset, "more than the limit of %d namespace declarations are in scope", s.limits.Namespaces)
	default:
		sc.push(prefix, space, offset)
	}
}

// Declared yields the prefixes that the current element itself declares, with
// their namespaces. The default namespace has the empty prefix.
func (s *Scanner) Declared(yield func(prefix, space []byte) bool) {
	for _, b := range s.scope.bindings[s.current().inherited:] {
		if !yield(b.prefix, b.space) {
			return
		}
	}
}
