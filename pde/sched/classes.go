package sched

import (
	"slices"
	"time"
)

// Class is how messages of one importance are treated.
type Class struct {
	Name   string
	Weight int
	// Deadline is how soon after it is published a message is on time. 0 means any time.
	Deadline time.Duration
	// Lifetime is how long it may wait in a mailbox. 0 follows the setting, and Forever is no limit.
	Lifetime time.Duration
}

// Forever is the Lifetime of what never expires.
const Forever time.Duration = -1

// Classes has all of an overlay's.
type Classes struct {
	// List has the most urgent first.
	List []Class
	// Default is the index of the class of what no rule is about.
	Default int
	// Used has the lanes of the default class and of those that a rule names.
	Used Set
}

// DefaultClasses returns the classes of an overlay without rules.
func DefaultClasses() Classes {
	return Classes{Default: 2, Used: Set(0).With(Default), List: []Class{
		{Name: "critical", Weight: 8, Deadline: time.Second},
		{Name: "high", Weight: 4, Deadline: 10 * time.Second},
		{Name: "normal", Weight: 2},
		{Name: "low", Weight: 1},
	}}
}

// Lane returns that of the class at an index.
func (c *Classes) Lane(index int) Lane { return Lane(int(Default) + index - c.Default) }

// Find returns the index of the class of that name, or -1.
func (c *Classes) Find(name string) int {
	return slices.IndexFunc(c.List, func(class Class) bool { return class.Name == name })
}

// Names returns those of the classes.
func (c *Classes) Names() (names []string) {
	for _, class := range c.List {
		names = append(names, class.Name)
	}
	return names
}

// Index returns that of a lane's class. A lane that has lost its class counts as the nearest.
func (c *Classes) Index(lane Lane) int {
	return min(max(int(lane)-int(Default)+c.Default, 0), len(c.List)-1)
}

// Of returns the class at the lane's Index.
func (c *Classes) Of(lane Lane) *Class { return &c.List[c.Index(lane)] }

// Weights returns those of the lanes.
func (c *Classes) Weights() *Weights {
	w := new(Weights)
	for lane := range Lane(Lanes) {
		w[lane] = int32(c.Of(lane).Weight)
	}
	return w
}

// LeastTolerance is that of the least urgent class.
const LeastTolerance = 0.5

// Tolerance returns the share of a limit from which a lane is refused: all of it for
// the most urgent class in use, half for the least urgent, and even steps in between.
func (c *Classes) Tolerance(lane Lane) float64 {
	above := (c.Used & (1<<lane - 1)).Len()
	return max(1-(1-LeastTolerance)*float64(above)/float64(max(c.Used.Len()-1, 1)), LeastTolerance)
}

// Slack returns how long one batch may keep a more urgent message waiting, or 0 if there can be none.
func (c *Classes) Slack() time.Duration {
	if c.Used.Len() < 2 {
		return 0
	}
	slack := 250 * time.Millisecond
	for lane := range c.Used.All() {
		if deadline := c.Of(lane).Deadline; deadline > 0 {
			slack = min(slack, deadline/5)
		}
	}
	return max(slack, time.Millisecond)
}
