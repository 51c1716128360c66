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
	// Size is that of its picture.
	Size Point `json:"size"`
}

// Station is a call with the steps that are placed with it, or a step of the coordinator that takes time or a message.
type Station struct {
	Agent string `json:"agent"`
	Name  string `json:"name"`
	Line  int    `json:"line"`
	// Activity is an ID. Where the coordinator only hands over or takes back, it is that of the region's first.
	Activity int      `json:"activity"`
	Role     string   `json:"role"`
	Steps    []string `json:"steps"`
	Corner   Point    `json:"corner"`
}

// The roles of stations.
const (
	HandsOver = "start"
	Calls     = "call"
	TakesBack = "end"
	Performs  = "step"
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
	// These are its line and the middle of its label, in the picture.
	Points  []Point `json:"points"`
	Caption Point   `json:"caption"`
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

const centralised = "the deployment says so"

// maxJoins bounds those that are listed.
const maxJoins = 2000

// step adds a station for what the coordinator does itself, or gives that to the one at which it has just taken back.
func (c *compiler) step(a *bpel.Activity, kept string, after []int) []int {
	e := c.shown
	if c.calls(a) && kept != centralised {
		e.Kept = append(e.Kept, Kept{Describe(a), a.Line, cmp.Or(kept, "it "+c.obstacle(a))})
	}
	s := Station{Agent: e.Process, Name: Describe(a), Line: a.Line, Activity: a.ID, Role: Performs, Steps: []string{}}
	if len(after) == 1 && e.Stations[after[0]].Role == TakesBack && c.surelyFollows(a, e.Stations[after[0]]) {
		s.Steps = e.Stations[after[0]].Steps
		e.Stations[after[0]] = s
		return after
	}
	return []int{e.add(s, after)}
}

// surelyFollows reports whether an activity is in the sequence of a station's.
func (c *compiler) surelyFollows(a *bpel.Activity, s Station) bool {
	return a.Parent.Kind == bpel.Sequence && a.Parent == c.process.Activities[s.Activity].Parent
}

func (e *Outline) add(s Station, after []int) int {
	for _, from := range after {
		e.Arrows = append(e.Arrows, Arrow{From: from, To: len(e.Stations), Data: []string{}})
	}
	e.Stations = append(e.Stations, s)
	return len(e.Stations) - 1
}

func (c *compiler) finishOutline() {
	e := c.shown
	for _, a := range c.process.Activities {
		if c.calls(a) && inHandler(a) && c.Protocol != Centralised {
			e.Kept = append(e.Kept, Kept{Describe(a), a.Line, "it is in a handler"})
		}
	}
	e.Agents, e.Joins = append([]string{e.Process}, c.plan.Agents[1:]...), e.Joins[:min(len(e.Joins), maxJoins)]
	slices.SortFunc(e.Arrows, func(a, b Arrow) int { return cmp.Or(a.From-b.From, a.To-b.To) })
	e.layOut()
}

func (g *graph) explain(after []int) []int {
	e, place := g.shown, g.explainStations(after)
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
	for _, p := range g.pairs {
		e.Joins = append(e.Joins, Join{place[p.first.to], place[p.first.from], place[p.second.from], p.class})
	}
	for _, a := range g.arbiters {
		a.Station = place[a.Station]
		e.Arbiters = append(e.Arbiters, a)
	}
	return []int{place[len(g.Nodes)-1]}
}

// explainStations returns their places, by their nodes.
func (g *graph) explainStations(after []int) map[int]int {
	e, place := g.shown, map[int]int{}
	for id, n := range g.Nodes {
		s := Station{Agent: e.Process, Name: "hands over", Line: g.row[0].Line, Activity: int(g.First), Role: HandsOver, Steps: []string{}}
		switch a := g.process.Activities[n.Activity]; {
		case g.station[id] != id:
			continue
		case id == 0 && len(after) == 1 && e.Stations[after[0]].Role == Performs && (g.flow != nil || g.surelyFollows(g.row[0], e.Stations[after[0]])):
			place[id], after = after[0], nil
			continue
		case n.Op == Op_OP_INVOKE:
			s.Agent, s.Name, s.Line, s.Activity, s.Role = a.Message.Partner.Name, Describe(a), a.Line, a.ID, Calls
		case id > 0:
			s.Name, s.Line, s.Role = "takes back", g.row[len(g.row)-1].Line, TakesBack
		}
		place[id], after = e.add(s, after), nil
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
