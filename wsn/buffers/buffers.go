// Package buffers lends memory for bytes that only pass through. A message is
// copied several times on its way, and fresh memory for each copy costs more
// than the copying. It is Belfry's own, and no part of the offered API.
package buffers

import (
	"math/bits"
	"sync"
)

// Buffers from 1 KiB to 1 MiB are kept, by powers of two.
const smallest, largest = 10, 20

var pools [largest + 1]sync.Pool

// Buffer is borrowed memory.
type Buffer struct{ B []byte }

// Get returns an empty buffer with room for size bytes.
func Get(size int) *Buffer {
	class := max(smallest, bits.Len(uint(max(size, 1)-1)))
	if class > largest {
		return &Buffer{make([]byte, 0, size)}
	}
	if b, ok := pools[class].Get().(*Buffer); ok {
		return b
	}
	return &Buffer{make([]byte, 0, 1<<class)}
}

// Free gives a buffer back. Nothing may refer to its bytes any more.
func (b *Buffer) Free() {
	if class := bits.Len(uint(cap(b.B))) - 1; smallest <= class && class <= largest {
		b.B = b.B[:0]
		pools[class].Put(b)
	}
}
