package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestFit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for name, c := range map[string]struct {
		sizes                       int
		fixed, each, rate, overhead float64
	}{
		"batches":         {20, 0.03, 0.002, 500, 0.03},
		"single messages": {1, 0.03, 0.002, 1 / 0.032, 0},
		"no overhead":     {20, 0, 0.002, 500, 0},
	} {
		var messages, seconds []float64
		for range 2000 {
			size := float64(1 + random.IntN(c.sizes))
			messages, seconds = append(messages, size), append(seconds, (c.fixed+c.each*size)*(0.8+0.4*random.Float64()))
		}
		times, rate, overhead, err := Fit(messages, seconds)
		if err != nil {
			t.Fatal(err)
		}
		near(t, name+": the rate", rate, c.rate, 0.03)
		near(t, name+": the overhead", 0.01+overhead, 0.01+c.overhead, 0.03)
		var factors []float64
		for range 1000 {
			factors = append(factors, times.message(random)*times.request(random))
		}
		near(t, name+": the scatter", slices.Max(factors)-slices.Min(factors), 0.4, 0.15)
	}
}

var timesFiles = map[string]string{
	"0.012\n2\n":                             "[0.012 2]",
	"12ms\r\n\r\n 1.5 s \r\n250µs\r1e-3":     "[0.012 1.5 0.00025 0.001]",
	"# Ann's, every 5 ms\n3 # slow\n":        "[3]",
	"Export of 2025\n\nlatency_ms\n12\n1s\n": "[0.012 1]",
	"# Time (µs)\n12":                        "[1.2e-05]",
	"latencyMs;;\n\"12,5\";;\n1,250;;\n;;":   "[0.0125 0.00125]",
	"12\n1,250":                              "line 2: the comma",
	"id,seconds\n1,12":                       "line 2: \"1,12\" has more than one value",
	"1\t0.5":                                 "more than one value",
	"NaN\n1":                                 "line 1",
	"-1\n1":                                  "line 1",
	"1\n2\nTotal":                            "line 3",
	"seconds\n":                              "no times",
}

func TestParseTimes(t *testing.T) {
	for text, want := range timesFiles {
		if got := fmt.Sprint(ParseTimes(text)); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzParseTimes(f *testing.F) {
	for text := range timesFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		seconds, err := ParseTimes(text)
		if err == nil && (len(seconds) == 0 || !(slices.Min(seconds) >= 0 && slices.Max(seconds) < 1e10)) {
			t.Error(seconds)
		}
	})
}
