// Package turns has changes to one thing take turns, from reading its record to the commit, with no lock kept for each thing.
package turns

import (
	"hash/maphash"
	"sync"
)

// Table is ready to use. Keys may share a lock, so nobody may hold two turns of one table.
type Table [1024]sync.Mutex

var seed = maphash.MakeSeed()

// Take waits until nobody else has the turn of a key.
func (t *Table) Take(key string) (done func()) {
	turn := &t[maphash.String(seed, key)%uint64(len(t))]
	turn.Lock()
	return turn.Unlock
}
