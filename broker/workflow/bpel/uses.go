package bpel

import "slices"

// Reads returns the slots that a copy looks at. To change a slot keeps some of what it had.
func (c *Copy) Reads() []*Slot {
	reads := slices.Concat(c.From.slots(), c.From.Query.Reads(), c.From.Expression.Reads(), c.To.Query.Reads(), c.To.Expression.Reads())
	if c.To.Slot != nil {
		reads = append(reads, c.To.Slot)
	}
	return reads
}

// Writes returns those that it sets.
func (c *Copy) Writes() []*Slot { return c.To.slots() }

func (s *Spec) slots() []*Slot {
	switch {
	case s.Message != nil:
		return s.Message.Slots
	case s.Partner != nil:
		return []*Slot{s.Partner.Slot}
	case s.Slot != nil:
		return []*Slot{s.Slot}
	}
	return nil
}

// Kept returns the slots of a payload, which may be nil.
func (p *Payload) Kept() []*Slot {
	if p == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Slots), func(s *Slot) bool { return s == nil })
}

// Reads returns the variables' slots that an activity looks at itself, without those within it.
func (a *Activity) Reads() (reads []*Slot) {
	expressions := slices.Clone(a.Conditions)
	for _, link := range a.Sources {
		expressions = append(expressions, link.Condition)
	}
	if a.Alarm != nil {
		expressions = append(expressions, a.Alarm.For, a.Alarm.Until, a.Alarm.Every)
	}
	if a.Counter != nil {
		expressions = append(expressions, a.Counter.Start, a.Counter.Final, a.Counter.Branches)
	}
	for _, e := range expressions {
		reads = append(reads, e.Reads()...)
	}
	for _, c := range a.Copies {
		reads = append(reads, c.Reads()...)
	}
	if a.Message != nil {
		reads = append(reads, a.Message.Sent.Kept()...)
	}
	if a.Kind == Throw && a.Variable != nil {
		reads = append(reads, a.Variable.Slots...)
	}
	return reads
}

// Writes is Reads for those that it sets.
func (a *Activity) Writes() (writes []*Slot) {
	for _, c := range a.Copies {
		writes = append(writes, c.Writes()...)
	}
	switch {
	case a.Message != nil:
		return a.Message.Taken.Kept()
	case a.Counter != nil:
		return []*Slot{a.Counter.Slot}
	case a.Kind == Catch && a.Variable != nil:
		return a.Variable.Slots
	}
	return writes
}

// Within returns an activity and all that are within it.
func (p *Process) Within(a *Activity) []*Activity { return p.Activities[a.ID:a.End] }
