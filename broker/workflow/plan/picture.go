package plan

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// The measures of a picture.
const (
	boxWidth, boxHeight = 170, 48
	columnWidth         = 330
	rowHeight           = 110
	margin              = 50
)

func (s Station) corner() (x, y int) {
	return margin/2 + s.Column*columnWidth, margin + s.Row*rowHeight
}

// Label says what an edge carries, and how.
func (a Arrow) Label() (data, how string) {
	if a.Modified {
		return strings.Join(a.Data, ", "), "direct, modified"
	}
	return strings.Join(a.Data, ", "), string(a.Protocol)
}

// Classes returns those that occur at a station.
func (e *Outline) Classes(station int) (classes []string) {
	for _, j := range e.Joins {
		if j.Station == station {
			classes = append(classes, string(j.Class))
		}
	}
	slices.Sort(classes)
	return slices.Compact(classes)
}

// Picture draws it in SVG, from left to right. An edge without data is dashed.
func (e *Outline) Picture() []byte {
	var shapes strings.Builder
	width, height := 0, 0
	text := func(x, y int, class, words string) {
		if runes := []rune(words); len(runes) > 26 {
			words = string(runes[:25]) + "…"
		}
		fmt.Fprintf(&shapes, `<text x="%d" y="%d" class="%s">%s</text>`+"\n", x, y, class, html.EscapeString(words))
	}
	for _, a := range e.Arrows {
		from, to, class := e.Stations[a.From], e.Stations[a.To], "data"
		x1, y1 := from.corner()
		x2, y2 := to.corner()
		x1, y1, y2 = x1+boxWidth, y1+boxHeight/2, y2+boxHeight/2
		bend := 0
		if to.Column != from.Column+1 { // round what lies between
			bend = rowHeight * 2 / 3
		}
		if len(a.Data) == 0 {
			class = "control"
		}
		fmt.Fprintf(&shapes, `<path class="%s" d="M%d %d C%d %d %d %d %d %d" marker-end="url(#tip)"/>`+"\n", class, x1, y1, x1+60, y1+bend, x2-60, y2+bend, x2, y2)
		data, how := a.Label()
		text((x1+x2)/2, (y1+y2)/2+bend*3/4-5, "note", data)
		text((x1+x2)/2, (y1+y2)/2+bend*3/4+13, "note", how)
	}
	for n, s := range e.Stations {
		x, y := s.corner()
		width, height = max(width, x+boxWidth+margin), max(height, y+rowHeight+margin/2)
		fmt.Fprintf(&shapes, `<rect class="%s" x="%d" y="%d" width="%d" height="%d" rx="6"/>`+"\n", s.Role, x, y, boxWidth, boxHeight)
		text(x+boxWidth/2, y+20, "agent", s.Agent)
		text(x+boxWidth/2, y+38, "step", s.Name)
		text(x+boxWidth/2, y-6, "note", strings.Join(e.Classes(n), ", "))
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d"><title>%s</title>
<style>text{font:12px sans-serif;text-anchor:middle;fill:#222}.agent{font-weight:bold}.note{fill:#555;stroke:#fff;stroke-width:3;paint-order:stroke}
rect{fill:#eee;stroke:#555}rect.call{fill:#dfeafb}path{fill:none;stroke:#555}.control{stroke-dasharray:4}marker path{fill:#555}</style>
<marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" orient="auto"><path d="M0 0L8 4L0 8z"/></marker>
<rect width="100%%" height="100%%" style="fill:#fff;stroke:none"/>
%s</svg>
`, width, height, html.EscapeString(e.Process), shapes.String())
}
