package store

import (
	"iter"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"
)

// View reads a replica's state. Each call sees the state of one moment, and a
// failure of the disk stops the node.
type View struct {
	from pebble.Reader
	gen  generation
}

// View returns a view of what has been committed. Do not keep it: installing a
// snapshot empties it.
func (r *Replica) View() View { return View{r.db, r.keys()} }

// Get returns a copy of the value of key, or nil if there is none.
func (v View) Get(key []byte) []byte {
	value, err := get(v.from, v.gen.state(key))
	Must(err)
	return value
}

// Read decodes the value of key into m, and reports whether there is one.
func (v View) Read(key []byte, m proto.Message) bool {
	value := v.Get(key)
	Must(proto.Unmarshal(value, m))
	return value != nil
}

// Range yields the keys from from up to, and without, to, with their values.
// Both are borrowed until the next step.
func (v View) Range(from, to []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		Must(scan(v.from, v.gen.state(from), v.gen.state(to), func(key, value []byte) bool {
			return yield(key[len(v.gen)+1:], value)
		}))
	}
}

// Prefixed is Range over the keys that begin with prefix.
func (v View) Prefixed(prefix []byte) iter.Seq2[[]byte, []byte] {
	return v.Range(prefix, PrefixEnd(prefix))
}
