package pde

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
)

// A summary is this byte, the words of each group's filter, and a digest of those
// and the document. It states no sizes, since they follow from the rules. A change
// to the codes, the groups, the sizes or the hash function needs a new version.
const summaryVersion = 1

// layout gives each group its share of half the stated rate.
func (r *Rules) layout() layout {
	return layoutFor(r.FalsePositiveRate / float64(2*max(len(r.groups), 1)))
}

// SummaryBytes returns the length of what Summarise does.
func (r *Rules) SummaryBytes() int {
	size, layout := 1+sha256.Size, r.layout()
	for _, g := range r.groups {
		size += 8 * layout.words(g.signatures)
	}
	return size
}

// Summarise instantiates the rules, and returns their Bloom filters. Equal documents give equal bytes.
func (r *Rules) Summarise() []byte {
	summary, layout := append(make([]byte, 0, r.SummaryBytes()), summaryVersion), r.layout()
	for _, g := range r.groups {
		words := make([]uint64, layout.words(g.signatures))
		f := layout.filter(words)
		for _, c := range g.clauses {
			c.instantiate(f, 0, 0)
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
func (r *Rules) readSummary(summary []byte) (filters []filter, err error) {
	if len(summary) > 0 && summary[0] != summaryVersion {
		return nil, fmt.Errorf("the summary of the priority rules has format %d, and this release reads format %d", summary[0], summaryVersion)
	}
	end := r.SummaryBytes() - sha256.Size
	if len(summary) != end+sha256.Size || !bytes.Equal(summary[end:], r.digest(summary[:end])) {
		return nil, errors.New("the summary is damaged, or is not of these priority rules")
	}
	rest, layout := summary[1:], r.layout()
	for _, g := range r.groups {
		words := make([]uint64, layout.words(g.signatures))
		for i := range words {
			words[i], rest = binary.LittleEndian.Uint64(rest), rest[8:]
		}
		filters = append(filters, layout.filter(words))
	}
	return filters, nil
}
