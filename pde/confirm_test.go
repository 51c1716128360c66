package pde

import (
	"fmt"
	"testing"
)

// Small filters hardly ever err, so other tests seldom see the confirmer say no.
func TestConfirmationIsExactAndTriesFewRules(t *testing.T) {
	const count = 300
	document := "rules:\n"
	for i := range count {
		document += fmt.Sprintf("- {class: low, topic: a, fields: {n: {min: %d, below: %d}, id: s%d}}\n", i, i+100, i)
	}
	r, err := Parse([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	c, entries := newConfirmer(r.groups[0]), 0
	for _, clauses := range c.dimensions[1].clauses {
		entries += len(clauses)
	}
	if entries > r.Signatures/10 {
		t.Errorf("%d entries for %d signatures", entries, r.Signatures)
	}
	for id := range count {
		for n := 0; n < count+110; n += 3 {
			var s signature
			s.codes[wholeTopic] = r.groups[0].clauses[0].topics[0].from
			s.codes[firstField], s.codes[firstField+1] = r.fields[0].code(fmt.Sprint(n)), r.fields[1].code(fmt.Sprint("s", id))
			best := c.rarest(&s)
			tried := c.dimensions[best].count(s.codes[c.group.dimensions[best]])
			if got := c.confirms(&s); got != (id <= n && n < id+100) || tried > 4 {
				t.Fatalf("s%d with %d: got %v, after up to %d rules", id, n, got, tried)
			}
		}
	}
}
