package store

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// bundleParts is how many neighbours among an entry's parts share a key. A key
// of its own would cost a small part several times what its bytes do.
const bundleParts = 32

// bundle is the value of such a key: a byte that counts the parts, four bytes for
// where each ends, and then the parts. One that has been freed is empty.
type bundle []byte

func bundleOf(ordinal uint32) (number uint32, place int) {
	return ordinal / bundleParts, int(ordinal % bundleParts)
}

func bundleSize(parts [][]byte) int {
	size := 1 + 4*len(parts)
	for _, part := range parts {
		size += len(part)
	}
	return size
}

func appendBundle(dst []byte, parts [][]byte) bundle {
	dst, end := append(dst, byte(len(parts))), 1+4*len(parts)
	for _, part := range parts {
		end += len(part)
		dst = binary.LittleEndian.AppendUint32(dst, uint32(end))
	}
	for _, part := range parts {
		dst = append(dst, part...)
	}
	return dst
}

// setBundle packs parts straight into the batch, which spares them a copy.
func setBundle(batch *pebble.Batch, key []byte, parts [][]byte) {
	set := batch.SetDeferred(len(key), bundleSize(parts))
	copy(set.Key, key)
	appendBundle(set.Value[:0], parts)
	Must(set.Finish())
}

func (b bundle) count() int {
	if len(b) == 0 {
		return 0
	}
	return int(b[0])
}

func (b bundle) part(place int) []byte {
	if place >= b.count() {
		return nil
	}
	start, end := uint32(1+4*b.count()), binary.LittleEndian.Uint32(b[1+4*place:])
	if place > 0 {
		start = binary.LittleEndian.Uint32(b[1+4*(place-1):])
	}
	return b[start:end:end]
}

// held returns the parts of the bundle of that number, with nil for each that is not held.
func (b bundle) held(number uint32, holds *Holds) [][]byte {
	parts := make([][]byte, b.count())
	for place := range parts {
		if holds.held(number*bundleParts + uint32(place)) {
			parts[place] = b.part(place)
		}
	}
	return parts
}

// Bodies reads bodies, and is quickest if they are in the order in which they came. Close it when done.
type Bodies struct {
	view View
	// The bundle that was read last is borrowed from the database.
	index  uint64
	number uint32
	bundle bundle
	loan   io.Closer
	joined []byte
}

// Bodies returns a reader.
func (v View) Bodies() *Bodies { return &Bodies{view: v} }

// Read returns parts as one, until the next call. It reports false if they have been freed.
func (b *Bodies) Read(parts []*Part) ([]byte, bool) {
	if len(parts) == 1 {
		body := b.part(parts[0])
		return body, len(body) > 0
	}
	b.joined = slices.Grow(b.joined[:0], int(SizeOf(parts)))
	for _, part := range parts {
		piece := b.part(part)
		if len(piece) == 0 {
			return nil, false
		}
		b.joined = append(b.joined, piece...)
	}
	return b.joined, true
}

func (b *Bodies) part(part *Part) []byte {
	number, place := bundleOf(part.Ordinal)
	return b.open(part.Index, number).part(place)
}

func (b *Bodies) open(index uint64, number uint32) bundle {
	if b.loan != nil && b.index == index && b.number == number {
		return b.bundle
	}
	b.Close()
	var err error
	b.index, b.number = index, number
	if b.bundle, b.loan, err = b.view.from.Get(b.view.gen.bundle(index, number)); err != pebble.ErrNotFound { //nolint:errorlint // Pebble returns it bare, and this is a hot path.
		Must(err)
	}
	return b.bundle
}

// Close gives back what was read.
func (b *Bodies) Close() {
	if b.loan != nil {
		Must(b.loan.Close())
		b.loan = nil
	}
}

// SizeOf returns the bytes in parts.
func SizeOf(parts []*Part) (size int64) {
	for _, part := range parts {
		size += int64(part.Size)
	}
	return size
}
