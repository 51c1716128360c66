package chart

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

func TestSVG(t *testing.T) {
	const name = `</text><script>"a" & %d</script>`
	var doc struct {
		Texts []string `xml:"g>text"`
		Lines []struct {
			Points string `xml:"points,attr"`
		} `xml:"g>polyline"`
	}
	svg := SVG(
		Chart{Title: name, XLabel: name, YLabel: name, X: []float64{1, 2, 5}, Lines: []Line{{name, []float64{0, 8, 4}}}, Marks: []Mark{{2, 8, name}}},
		Chart{X: []float64{1, 5}, Lines: []Line{{"flat", []float64{0, 0}}}},
	)
	if err := xml.Unmarshal(svg, &doc); err != nil {
		t.Fatal(err)
	}
	if n := strings.Count(strings.Join(doc.Texts, "\n"), name); n != 5 {
		t.Errorf("the name is text %d times in %q", n, doc.Texts)
	}
	if doc.Lines[0].Points != "90.0,270.0 225.0,45.0 630.0,157.5" || doc.Lines[1].Points != "90.0,270.0 630.0,270.0" {
		t.Error(doc.Lines)
	}
}

func TestTicksAreRound(t *testing.T) {
	for want, span := range map[string][2]float64{
		"0.4 0.6 0.8 1 1.2 1.4 1.6 1.8 2":      {0.4, 2},
		"0 5 10 15 20":                         {1, 19},
		"0 0.0001 0.0002 0.0003 0.0004 0.0005": {0, 0.00043},
	} {
		var got []string
		for _, label := range newAxis(span[0], span[1], 0, 1).ticks() {
			got = append(got, label)
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
