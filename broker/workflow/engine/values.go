package engine

import (
	"slices"

	"github.com/belfry-mq/belfry/broker/workflow/data"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
)

func writerIn(order []int64) int32 { return int32(order[len(order)-1]) }

func (r *runner) holderOf(s *Source) int32 { return r.region.Nodes[writerIn(s.Order)].Agent }

// find returns nil if this agent does not have the value.
func (r *runner) find(slot int32, order []int64) *Value {
	if i := slices.IndexFunc(r.Values, func(v *Value) bool { return v.Slot == slot && slices.Equal(v.Order, order) }); i >= 0 {
		return r.Values[i]
	}
	return nil
}

func (r *runner) valueOf(t *Token, slot int32) []byte {
	s := t.Sources[slot]
	if s == nil || s.Inline && len(s.Value) == 0 {
		return nil
	} else if s.Inline {
		return s.Value
	}
	return r.find(slot, s.Order).GetXml()
}

// keep drops all but the last two that a node has written to a slot. A round of a loop ends before the next begins,
// and an inner loop waits for all before it, so no reader wants an older one.
func (r *runner) keep(v *Value) {
	if r.find(v.Slot, v.Order) != nil {
		return
	}
	r.Values = append(r.Values, v)
	alike := slices.DeleteFunc(slices.Clone(r.Values), func(other *Value) bool { return other.Slot != v.Slot || writerIn(other.Order) != writerIn(v.Order) })
	if len(alike) > 2 {
		oldest := slices.MinFunc(alike, func(a, b *Value) int { return slices.Compare(a.Order, b.Order) })
		r.Values = slices.DeleteFunc(r.Values, func(other *Value) bool { return other == oldest })
	}
}

// write keeps what a node has written, tells the token, and makes the node's direct deposits.
func (r *runner) write(t *Token, id int32, writes data.Writes) {
	if t.Sources == nil {
		t.Sources = map[int32]*Source{}
	}
	for _, slot := range r.region.Nodes[id].Writes {
		value, written := writes[r.Slots[slot]]
		source := &Source{Order: r.order(t, id)}
		switch {
		case !written:
			continue
		case value == nil || plan.IsLink(r.Slots[slot]):
			source.Inline, source.Value = true, value
		default:
			r.keep(&Value{Slot: slot, Order: source.Order, Xml: value})
		}
		t.Sources[slot] = source
	}
	for _, d := range r.region.Nodes[id].Deposits {
		if s := t.Sources[d.Slot]; r.lacks(d.Agent, s) && writerIn(s.Order) == id {
			s.SentTo = include(s.SentTo, d.Agent)
			r.supply([]*Value{{Slot: d.Slot, Order: s.Order}}, d.Agent)
		}
	}
}

// lacks reports whether a value, if there is one, has yet to be sent to an agent.
func (r *runner) lacks(agent int32, s *Source) bool {
	return s != nil && !s.Inline && r.holderOf(s) != agent && !slices.Contains(s.SentTo, agent)
}

// gather reports whether the values of some slots are here. It asks for those that are not on their way.
func (r *runner) gather(t *Token, slots []int32) (here bool) {
	here = true
	for _, slot := range slots {
		if s := t.Sources[slot]; s != nil && !s.Inline && r.find(slot, s.Order) == nil {
			if here = false; r.lacks(r.Place.Agent, s) {
				r.ask(slot, s, r.Place.Agent)
			}
		}
	}
	return here
}

// ask has a value's holder send it to an agent.
func (r *runner) ask(slot int32, s *Source, agent int32) {
	s.SentTo = include(s.SentTo, agent)
	r.send(r.holderOf(s), &Message{Wanted: []*Value{{Slot: slot, Order: s.Order}}, WantedBy: agent})
}

func (r *runner) supply(wanted []*Value, agent int32) {
	m := new(Message)
	for _, w := range wanted {
		if v := r.find(w.Slot, w.Order); v != nil { // or a later round has shown that nobody needs it
			m.Values = append(m.Values, v)
		}
	}
	r.send(agent, m)
}

// bring returns the values that travel with a token. Of those that this agent does not have, it tells the holders where to send them.
func (r *runner) bring(t *Token, e *plan.Edge) (values []*Value) {
	to := r.region.Nodes[e.To].Agent
	for _, d := range e.Brings {
		s := t.Sources[d.Slot]
		if t.Fault != nil || !r.lacks(to, s) || writerIn(s.Order) != d.Node {
			continue
		} else if v := r.find(d.Slot, s.Order); v != nil {
			s.SentTo, values = include(s.SentTo, to), append(values, v)
		} else {
			r.ask(d.Slot, s, to)
		}
	}
	return values
}
