package pde

import "testing"

func TestAFilterKeepsItsRate(t *testing.T) {
	keyOf := func(i int) key { return key(0).with(code(1 + i%300)).with(code(1 + i/300)) }
	rates := []float64{0.00002} // which takes two blocks
	for _, b := range blockRates {
		rates = append(rates, b.rate)
	}
	for _, rate := range rates {
		for _, keys := range []int{10, 50_000} {
			l := layoutFor(rate)
			f := l.filter(make([]uint64, l.words(keys)))
			for i := range keys {
				f.add(keyOf(2 * i))
			}
			for i := range keys {
				if !f.mayHave(keyOf(2 * i)) {
					t.Fatalf("at %v, key %d of %d is lost", rate, i, keys)
				}
			}
			const expected = 100
			mistakes := 0
			for i := range int(expected / rate) {
				if f.mayHave(keyOf(2*i + 1)) {
					mistakes++
				}
			}
			// Three standard deviations for the large filter, and none at all for the tiny one.
			if mistakes > expected+30 || keys == 10 && mistakes > 0 {
				t.Errorf("at %v with %d keys: %d mistakes, where %d are due", rate, keys, mistakes, expected)
			}
		}
	}
}
