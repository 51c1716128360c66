package bpel

import (
	"slices"

	"github.com/belfry-mq/belfry/wsn"
)

func (p *parser) flow(a *Activity, e *element) {
	var links []*Link
	declared := list(e, "links", "link")
	for _, d := range declared {
		link := &Link{Slot: p.newSlot(d.need("name"), wsn.Name{}, Boolean)}
		p.declare(d, "link", link.Slot.Name, link)
		links = append(links, link)
		d.finish()
	}
	a.Children = p.activities(e)
	for i, link := range links {
		if link.Source == nil || link.Target == nil {
			declared[i].failf("the link %s needs a source and a target", link.Slot.Name)
		}
	}
}

// link takes the one that a source or a target of the current activity names.
func (p *parser) link(e *element, leaving bool) *Link {
	link := lookup[*Link](p, e, "link", e.need("linkName"))
	if leaving && link.Source != nil || !leaving && link.Target != nil {
		e.failf("the link %s has a second %s", link.Slot.Name, e.Local)
	}
	for a := p.current.Parent; a != link.Slot.Owner; a = a.Parent {
		if a.IsLoop() || a.Kind == OnEvent || a.Kind == Compensation || a.Kind == OnAlarm && a.Parent.Kind == Scope || a.IsHandler() && !leaving {
			e.failf("the link %s cannot cross the bounds of <%s>", link.Slot.Name, a.Kind)
		}
	}
	return link
}

// targets takes an element that may be nil.
func (p *parser) targets(a *Activity, e *element) {
	if e == nil {
		return
	}
	for _, target := range e.all("target") {
		link := p.link(target, false)
		link.Target, a.Targets = a, append(a.Targets, link)
		target.finish()
	}
	if a.Targets == nil {
		e.failf("<targets> needs a <target>")
	}
	a.Join = expression(e.one("joinCondition"), linkNames(a.Targets))
	e.finish()
}

func (p *parser) sources(a *Activity, sources []*element) {
	for _, source := range sources {
		link := p.link(source, true)
		link.Source, link.Condition, a.Sources = a, expression(source.one("transitionCondition"), p), append(a.Sources, link)
		for left := a; left != link.Slot.Owner; left = left.Parent {
			left.Outbound = append(left.Outbound, link)
		}
		source.finish()
	}
}

// checkStart demands that nothing happens before a message has made an instance.
func (p *parser) checkStart() {
	var first []*Activity
	var visit func(a *Activity)
	visit = func(a *Activity) {
		switch {
		case a.Targets != nil:
		case a.Kind == Scope, a.Kind == Sequence:
			visit(a.Children[0])
		case a.Kind == Flow, a.Kind == Pick:
			for _, child := range a.Children {
				visit(child)
			}
		case a.Message == nil || !a.Message.Starts:
			p.at[a.ID].failf(`<%s> would run before there is an instance: begin with a receive or a pick that has createInstance="yes"`, a.Kind)
		default:
			first = append(first, a)
		}
	}
	visit(p.Root)
	for _, a := range p.Inbound {
		if a.Message.Starts && !slices.Contains(first, a) {
			p.at[a.ID].failf("<%s> creates an instance, and so nothing may come before it", a.Kind)
		}
	}
	if first == nil {
		p.at[p.Root.ID].failf("no activity creates an instance")
	}
}

// checkCycles refuses links that would have an activity wait for itself.
func (p *parser) checkCycles() {
	// The moment 2n is the start of the activity n, and 2n+1 its end.
	after := make([][]int, 2*len(p.Activities))
	for _, a := range p.Activities {
		start, end := 2*a.ID, 2*a.ID+1
		if after[start] = append(after[start], end); a.Parent != nil {
			after[2*a.Parent.ID], after[end] = append(after[2*a.Parent.ID], start), append(after[end], 2*a.Parent.ID+1)
		}
		for i := 1; a.Kind == Sequence && i < len(a.Children); i++ {
			after[2*a.Children[i-1].ID+1] = append(after[2*a.Children[i-1].ID+1], 2*a.Children[i].ID)
		}
		for _, link := range a.Sources {
			after[end] = append(after[end], 2*link.Target.ID)
		}
	}
	var path []int
	open, done := make([]bool, len(after)), make([]bool, len(after))
	var visit func(moment int)
	visit = func(moment int) {
		for _, earlier := range slices.Backward(path) {
			if !open[moment] {
				break
			} else if a := p.Activities[earlier/2]; a.Sources != nil && earlier%2 == 1 {
				p.at[a.ID].failf("the link %s is part of a cycle, so its activities would wait for each other", a.Sources[0].Slot.Name)
			}
		}
		if done[moment] || open[moment] {
			return
		}
		open[moment], path = true, append(path, moment)
		for _, next := range after[moment] {
			visit(next)
		}
		open[moment], done[moment], path = false, true, path[:len(path)-1]
	}
	visit(2 * p.Root.ID)
}
