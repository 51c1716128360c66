package plan

import "slices"

// The measures of a picture. A gap between two columns has labels in its middle, and edges that go round at its sides.
const (
	boxWidth, boxHeight = 150, 48
	gap, side           = 150, 24
	rowHeight           = 90
	laneHeight          = 24
	margin              = 30
)

// Point is one in a picture.
type Point struct {
	X int `json:"x"`
	Y int `json:"y"`
}

// layOut puts the stations in columns. An edge to the next column is straight, unless its label would cover another.
// Any other goes round below, in a lane where it has its label to itself.
func (e *Outline) layOut() {
	columns, rows := make([]int, len(e.Stations)), map[int]int{}
	for to := range e.Stations {
		for _, a := range e.Arrows {
			if a.To == to && a.From < to {
				columns[to] = max(columns[to], columns[a.From]+1)
			}
		}
		at := Point{margin + columns[to]*(boxWidth+gap), margin + rows[columns[to]]*rowHeight}
		rows[columns[to]]++
		e.Stations[to].Corner, e.Size = at, Point{max(e.Size.X, at.X+boxWidth+margin), max(e.Size.Y, at.Y+boxHeight+margin)}
	}
	floor, labels, detours := e.Size.Y, map[Point]bool{}, map[int]int{}
	var lanes [][][2]int
	for n := range e.Arrows {
		a := &e.Arrows[n]
		from, to := e.Stations[a.From].Corner, e.Stations[a.To].Corner
		start, end := Point{from.X + boxWidth, from.Y + boxHeight/2}, Point{to.X, to.Y + boxHeight/2}
		if a.Caption = (Point{(start.X + end.X) / 2, (start.Y + end.Y) / 2}); end.X-start.X == gap && (!labels[a.Caption] || len(a.Data) == 0) {
			a.Points, labels[a.Caption] = []Point{start, {start.X + side, start.Y}, {end.X - side, end.Y}, end}, labels[a.Caption] || len(a.Data) > 0
			continue
		}
		out, in := 3-detours[start.X]%4, 3-detours[end.X]%4
		detours[start.X]++
		detours[end.X]++
		start.Y, end.Y = start.Y+21-5*out, end.Y+21-5*in
		down, up := start.X+6+5*out, end.X-9-5*in
		span := [2]int{min(down, up) - side, max(down, up) + side}
		lane := slices.IndexFunc(lanes, func(taken [][2]int) bool {
			return !slices.ContainsFunc(taken, func(other [2]int) bool { return other[0] < span[1] && span[0] < other[1] })
		})
		if lane < 0 {
			lane, lanes = len(lanes), append(lanes, nil)
		}
		y := floor + 10 + lane*(laneHeight+14)
		lanes[lane], e.Size.Y = append(lanes[lane], span), max(e.Size.Y, y+margin)
		a.Points, a.Caption.Y = []Point{start, {down, start.Y}, {down, y}, {up, y}, {up, end.Y}, end}, y
		if end.X-start.X != gap { // below a column, which no edge crosses
			a.Caption.X = min(from.X+boxWidth+gap, max(from.X, to.X)) + boxWidth/2
		}
	}
}
