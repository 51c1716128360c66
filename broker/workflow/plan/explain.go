package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
)

// Outline is the workflow dependence graph, for people and their tools. Stations go by their places in the list.
type Outline struct {
	Process  string   `json:"process"`
	Protocol Protocol `json:"protocol"`
	// Agents has the coordinator first, by the name of the process.
	Agents   []string  `json:"agents"`
	Stations []Station `json:"stations"`
	Arrows   []Arrow   `json:"edges"`
	Joins    []Join    `json:"joins"`
	Arbiters []Arbiter `json:"bindings"`
	Kept     []Kept    `json:"kept"`
}

// Station is a call with the steps that are placed with it, or a point at which the coordinator hands over or takes back.
type Station struct {
	Agent string `json:"agent"`
	Name  string `json:"name"`
	Line  int    `json:"line"`
	// Activity is the ID of its call. For the coordinator it is that of the region's first.
	Activity int      `json:"activity"`
	Role     string   `json:"role"`
	Steps    []string `json:"steps"`
	// Column and Row are its place in a picture.
	Column int `json:"column"`
	Row    int `json:"row"`
}

// The roles of stations.
const (
	HandsOver = "start"
	Calls     = "call"
	TakesBack = "end"
)

// Arrow is an edge. One without Data only says that the next may run.
type Arrow struct {
	From     int      `json:"from"`
	To       int      `json:"to"`
	Data     []string `json:"data"`
	Protocol Protocol `json:"protocol,omitempty"`
	// Modified is for a direct deposit that waits for a branch to be decided.
	Modified bool `json:"modified,omitempty"`
	// Conditional says that a test at From decides whether To runs.
	Conditional bool `json:"conditional,omitempty"`
}

// Join is the class of two edges into a station, in one order.
type Join struct {
	Station int   `json:"station"`
	First   int   `json:"first"`
	Second  int   `json:"second"`
	Class   Class `json:"class"`
}

// Arbiter says which station decides on an agent's instance.
type Arbiter struct {
	Agent   string `json:"agent"`
	Scheme  Scheme `json:"scheme"`
	Station int    `json:"station"`
}

// Kept is a call that the coordinator makes itself.
type Kept struct {
	Name   string `json:"name"`
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}

func newOutline(p *bpel.Process, o Options) *Outline {
	return &Outline{Process: p.Name, Protocol: o.Protocol, Arrows: []Arrow{}, Joins: []Join{}, Arbiters: []Arbiter{}, Kept: []Kept{}}
}

// Describe names an activity for people.
func Describe(a *bpel.Activity) string {
	if a.Name == "" && a.Message != nil {
		return string(a.Kind) + " " + a.Message.Operation.Name
	} else if a.Name == "" {
		return fmt.Sprintf("%s in line %d", a.Kind, a.Line)
	}
	return string(a.Kind) + " " + a.Name
}

func (c *compiler) keep(a *bpel.Activity, reason string) {
	for _, inner := range c.process.Within(a) {
		if c.calls(inner) && !inHandler(inner) {
			c.shown.Kept = append(c.shown.Kept, Kept{Describe(inner), inner.Line, reason})
		}
	}
}

func (c *compiler) finishOutline() {
	e, root := c.shown, c.process.Root
	for _, a := range c.process.Activities {
		if c.calls(a) && inHandler(a) && c.Protocol != Centralised {
			e.Kept = append(e.Kept, Kept{Describe(a), a.Line, "it is in a handler"})
		}
	}
	if e.Agents = append([]string{e.Process}, c.plan.Agents[1:]...); e.Stations == nil {
		e.Stations = []Station{{Agent: e.Process, Name: "the whole process", Line: root.Line, Activity: root.ID, Role: HandsOver, Steps: []string{}}}
	}
	rows := map[int]int{}
	for to := range e.Stations {
		s := &e.Stations[to]
		for _, a := range e.Arrows {
			if a.To == to && a.From < to {
				s.Column = max(s.Column, e.Stations[a.From].Column+1)
			}
		}
		s.Row = rows[s.Column]
		rows[s.Column]++
	}
}

func (g *graph) explain() {
	e, place := g.shown, g.explainStations()
	arrows := map[[2]int]int{}
	arrow := func(from, to int) *Arrow {
		ends := [2]int{place[g.station[from]], place[g.station[to]]}
		if _, ok := arrows[ends]; !ok {
			arrows[ends], e.Arrows = len(e.Arrows), append(e.Arrows, Arrow{From: ends[0], To: ends[1], Data: []string{}})
		}
		return &e.Arrows[arrows[ends]]
	}
	for _, t := range g.transfers {
		a := arrow(t.from, t.to)
		for _, d := range t.data {
			if name := g.process.Slots[d.slot].Name; !slices.Contains(a.Data, name) {
				a.Data = append(a.Data, name)
			}
		}
		a.Protocol, a.Modified = t.protocol, t.modified && t.protocol == Direct
	}
	for _, edge := range g.Edges {
		if from, to := int(edge.From), int(edge.To); g.station[from] != g.station[to] {
			a := arrow(from, to)
			a.Conditional = a.Conditional || slices.ContainsFunc(g.control[to], func(test int) bool { return g.station[test] == g.station[from] })
		}
	}
	slices.SortFunc(e.Arrows, func(a, b Arrow) int { return cmp.Or(a.From-b.From, a.To-b.To) })
	for _, p := range g.pairs {
		e.Joins = append(e.Joins, Join{place[p.first.to], place[p.first.from], place[p.second.from], p.class})
	}
	for _, a := range g.arbiters {
		a.Station = place[a.Station]
		e.Arbiters = append(e.Arbiters, a)
	}
}

// explainStations returns their places, by their nodes.
func (g *graph) explainStations() map[int]int {
	e, place := g.shown, map[int]int{}
	if n := len(e.Stations); n > 0 {
		e.Arrows = append(e.Arrows, Arrow{From: n - 1, To: n, Data: []string{}})
	}
	for id, n := range g.Nodes {
		s := Station{Agent: e.Process, Name: "hands over", Line: g.row[0].Line, Activity: g.row[0].ID, Role: HandsOver, Steps: []string{}}
		switch a := g.process.Activities[n.Activity]; {
		case g.station[id] != id:
			continue
		case n.Op == Op_OP_INVOKE:
			s.Agent, s.Name, s.Line, s.Activity, s.Role = a.Message.Partner.Name, Describe(a), a.Line, a.ID, Calls
		case id > 0:
			s.Name, s.Line, s.Role = "takes back", g.row[len(g.row)-1].Line, TakesBack
		}
		place[id], e.Stations = len(e.Stations), append(e.Stations, s)
	}
	for id, n := range g.Nodes {
		s, step := &e.Stations[place[g.station[id]]], Describe(g.process.Activities[n.Activity])
		if n.Op != Op_OP_NOTHING && n.Op < Op_OP_JOIN && g.station[id] != id && !slices.Contains(s.Steps, step) {
			s.Steps = append(s.Steps, step)
		}
	}
	return place
}

// Rename gives the process, and so its coordinator, the name under which it is deployed.
func (e *Outline) Rename(name string) {
	e.Process, e.Agents[0] = name, name
	for n, s := range e.Stations {
		if s.Role != Calls {
			e.Stations[n].Agent = name
		}
	}
}
