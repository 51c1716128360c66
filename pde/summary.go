package pde

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/bits-and-blooms/bloom/v3"
)

// A summary is this byte, the words of each group's filter, and a digest of those
// and the document. It states no sizes, since they follow from the rules. A change
// to the codes, the groups, the sizes or the hash function needs a new version.
const summaryVersion = 1

// probes returns how many bits a signature sets. A filter is at most a quarter
// full, which takes a fifth more room than the smallest would, and half the probes.
// All groups together get half the stated rate. There are no logarithms here,
// because every kind of processor must come to the same sizes.
func (r *Rules) probes() (k int) {
	for rate := float64(2 * len(r.groups)); rate > r.FalsePositiveRate; rate /= 4 {
		k++
	}
	return k
}

// words returns the size of the group's filter. The spare ones are for a tiny
// filter, whose probes coincide too often for the usual formula to hold.
func (g *group) words(probes int) int {
	const spare = 64
	return g.signatures*probes*7/2/64 + spare
}

// newFilter uses an odd number of bits, since even strides would revisit some.
func newFilter(words []uint64, probes int) *bloom.BloomFilter {
	return bloom.FromWithM(words, uint(64*len(words)-1), uint(probes))
}

// SummaryBytes returns the length of what Summarise does.
func (r *Rules) SummaryBytes() int {
	size, probes := 1+sha256.Size, r.probes()
	for _, g := range r.groups {
		size += 8 * g.words(probes)
	}
	return size
}

// Summarise instantiates the rules, and returns their Bloom filters. Equal documents give equal bytes.
func (r *Rules) Summarise() []byte {
	summary, probes := append(make([]byte, 0, r.SummaryBytes()), summaryVersion), r.probes()
	key := make([]byte, 0, maxKeyBytes)
	for _, g := range r.groups {
		words := make([]uint64, g.words(probes))
		filter := newFilter(words, probes)
		for _, c := range g.clauses {
			c.instantiate(key, func(key []byte) { filter.Add(key) })
		}
		for _, word := range words {
			summary = binary.LittleEndian.AppendUint64(summary, word)
		}
	}
	return append(summary, r.digest(summary)...)
}

func (r *Rules) digest(filters []byte) []byte {
	hash := sha256.New()
	hash.Write(filters)
	hash.Write([]byte(r.Document))
	return hash.Sum(nil)
}

// readSummary returns the filter of each group.
func (r *Rules) readSummary(summary []byte) (filters []*bloom.BloomFilter, err error) {
	if len(summary) > 0 && summary[0] != summaryVersion {
		return nil, fmt.Errorf("the summary of the priority rules has format %d, and this release reads format %d", summary[0], summaryVersion)
	}
	end := r.SummaryBytes() - sha256.Size
	if len(summary) != end+sha256.Size || !bytes.Equal(summary[end:], r.digest(summary[:end])) {
		return nil, errors.New("the summary is damaged, or is not of these priority rules")
	}
	rest, probes := summary[1:], r.probes()
	for _, g := range r.groups {
		words := make([]uint64, g.words(probes))
		for i := range words {
			words[i], rest = binary.LittleEndian.Uint64(rest), rest[8:]
		}
		filters = append(filters, newFilter(words, probes))
	}
	return filters, nil
}
