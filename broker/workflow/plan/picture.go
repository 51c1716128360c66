package plan

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// Label says what an edge carries, and how.
func (a Arrow) Label() (data, how string) {
	if a.Modified {
		return strings.Join(a.Data, ", "), "direct, modified"
	}
	return strings.Join(a.Data, ", "), string(a.Protocol)
}

var greek = strings.NewReplacer("alpha", "α", "beta", "β")

// classes returns those that occur at a station.
func (e *Outline) classes(station int) string {
	var classes []string
	for _, j := range e.Joins {
		if j.Station == station {
			classes = append(classes, greek.Replace(string(j.Class)))
		}
	}
	slices.Sort(classes)
	return strings.Join(slices.Compact(classes), " ")
}

// Picture draws it in SVG, from left to right.
func (e *Outline) Picture() []byte {
	var shapes strings.Builder
	text := func(at Point, below int, class, words string) {
		if runes := []rune(words); len(runes) > 22 && class != "legend" {
			words = string(runes[:21]) + "…"
		}
		fmt.Fprintf(&shapes, `<text x="%d" y="%d" class="%s">%s</text>`+"\n", at.X, at.Y+below, class, html.EscapeString(words))
	}
	for _, a := range e.Arrows {
		points, class := strings.NewReplacer("{", "", "}", "", "[", "", "]", "").Replace(fmt.Sprint(a.Points)), "data"
		if len(a.Data) == 0 {
			class = "control"
		}
		fmt.Fprintf(&shapes, `<polyline class="%s" points="%s" marker-end="url(#tip)"/>`+"\n", class, points)
	}
	for _, a := range e.Arrows {
		data, how := a.Label()
		text(a.Caption, -5, "note", data)
		text(a.Caption, 13, "note", how)
	}
	for n, s := range e.Stations {
		fmt.Fprintf(&shapes, `<rect class="%s" x="%d" y="%d" width="%d" height="%d" rx="6"/>`+"\n", s.Role, s.Corner.X, s.Corner.Y, boxWidth, boxHeight)
		top := Point{s.Corner.X + boxWidth/2, s.Corner.Y}
		text(top, 20, "agent", s.Agent)
		text(top, 38, "does", s.Name)
		text(top, -6, "note", e.classes(n))
	}
	text(Point{margin, e.Size.Y}, 12, "legend", "An edge has its data and its protocol. A dashed one only lets the next run. A join has its classes above it.")
	width, height := max(e.Size.X, 700), e.Size.Y+margin
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d"><title>%s</title>
<style>text{font:12px sans-serif;text-anchor:middle;fill:#222}.agent{font-weight:bold}.note{fill:#555;stroke:#fff;stroke-width:3;paint-order:stroke}
rect{fill:#eee;stroke:#555}rect.call{fill:#dfeafb}polyline{fill:none;stroke:#555}.control{stroke-dasharray:4}path{fill:#555}.legend{text-anchor:start;fill:#555}</style>
<marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" orient="auto"><path d="M0 0L8 4L0 8z"/></marker>
<rect width="100%%" height="100%%" style="fill:#fff;stroke:none"/>
%s</svg>
`, width, height, html.EscapeString(e.Process), shapes.String())
}
