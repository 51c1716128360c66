package cli

import (
	"slices"
	"testing"
)

func FuzzRates(f *testing.F) {
	for _, text := range []string{"0.4,2", " 5/s , 1e3", "1,,2", "NaN", "-inf"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, again := perClass[float64]{parse: parseRate}, perClass[float64]{parse: parseRate}
		if first.Set(text) == nil && (again.Set(first.String()) != nil || !slices.Equal(first.values, again.values)) {
			t.Errorf("%v is read back as %v", first.values, again.values)
		}
	})
}
