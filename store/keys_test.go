package store

import (
	"bytes"
	"slices"
	"testing"
)

func TestATableEndsWithItsSection(t *testing.T) {
	r, other := prefixOf("h1"), prefixOf("h2")
	g := r.generation(0xff)
	// In the order of their keys.
	sections := [][][]byte{
		{g.bundle(1, 0), g.indexed(spaceHolds, 7), g.indexed(spaceLog, 1<<63)},
		{g.state([]byte("m"))},
		{g.state([]byte("mi")), g.state([]byte("mi\xff\xff"))},
		{g.state([]byte("rs/a")), g.state([]byte("rs/z"))},
		{g.state([]byte("r\xff1"))},
		{r.generation(0x100).indexed(spaceLog, 1)},
		{r.progress(), r.vote([]byte("CurrentTerm"))},
		{other.generation(1).indexed(spaceLog, 1)},
	}
	for i, section := range sections {
		for _, key := range section {
			end := sectionEnd(key)
			if last := section[len(section)-1]; bytes.Compare(end, last) <= 0 {
				t.Errorf("the section of %q ends at %q, without %q", key, end, last)
			}
			if later := slices.Concat(sections[i+1:]...); len(later) > 0 && bytes.Compare(end, later[0]) > 0 {
				t.Errorf("the section of %q ends at %q, and has %q", key, end, later[0])
			}
		}
	}
}

func TestADeletedReplicaIsCutIntoFewTables(t *testing.T) {
	r, sections := prefixOf("h1"), 0
	for key := r.generation(0).indexed(spaceLog, 1); bytes.HasPrefix(key, r); key = sectionEnd(key) {
		if sections++; sections > 64 {
			t.Fatalf("they go on at %q", key)
		}
	}
}
