package engine

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/workflow/plan"
)

// hear takes what a message says of seats. The first that an agent learns of is the one.
func (r *runner) hear(m *Message) {
	maps.Copy(r.Arbiters, m.Arbiters)
	for agent, seat := range m.Seats {
		r.seat(agent, seat)
	}
	if m.Proposal != nil {
		r.seat(m.ProposedFor, m.Proposal)
		r.send(m.ProposedBy, new(Message))
	}
}

func (r *runner) seat(agent int32, seat *Seat) {
	if r.Seats[agent] == nil {
		r.Seats[agent] = seat
	}
}

func (r *runner) bind(agent int32) {
	if r.Seats[agent] == nil {
		r.Seats[agent] = r.world.Bind(r.Plan.Agents[agent])
	}
}

// arbitrate does a node's part in binding. A token with a fault passes nodes wherever it is, and so decides at once.
func (r *runner) arbitrate(n *plan.Node, faulted bool) {
	for _, agent := range n.Binds {
		r.bind(agent)
	}
	for _, agent := range n.Arbitrates {
		if faulted {
			r.bind(agent)
		} else {
			r.Arbiters[agent] = r.Place.Agent
		}
	}
}

// send addresses a message to an agent. It leaves at the end of the step, or else when the seats that it needs are known.
func (r *runner) send(agent int32, m *Message) {
	m.Place = proto.CloneOf(r.Place)
	m.Place.Agent = agent
	for _, needed := range needs(m) {
		switch arbiter := r.Arbiters[needed]; {
		case r.Seats[needed] != nil, slices.ContainsFunc(r.Held, func(other *Message) bool { return slices.Contains(needs(other), needed) }):
		case arbiter == r.Place.Agent:
			r.bind(needed)
		default:
			r.send(arbiter, &Message{Proposal: r.world.Bind(r.Plan.Agents[needed]), ProposedFor: needed, ProposedBy: r.Place.Agent})
		}
	}
	r.Held = append(r.Held, m)
}

// needs returns the agents whose seats must be known for a message to go.
func needs(m *Message) []int32 { return []int32{m.Place.Agent, m.WantedBy} }

// release sends what can go. Messages for one agent travel as one where they can.
func (r *runner) release() {
	first := len(r.out.Letters)
	r.Held = slices.DeleteFunc(r.Held, func(m *Message) bool {
		if slices.ContainsFunc(needs(m), func(agent int32) bool { return r.Seats[agent] == nil }) {
			return false
		}
		to := r.Seats[m.Place.Agent]
		if i := slices.IndexFunc(r.out.Letters[first:], func(l Letter) bool { return l.To == to && l.fits(m) }); i >= 0 {
			proto.Merge(r.out.Letters[first+i].Message, m)
			return true
		}
		m.Seats, m.Arbiters, m.Abort = maps.Clone(r.Seats), maps.Clone(r.Arbiters), r.Abort
		r.out.Letters = append(r.out.Letters, Letter{to, m})
		if agent := m.Place.Agent; agent != 0 && agent != r.Place.Agent && !slices.ContainsFunc(r.Told, func(s *Seat) bool { return proto.Equal(s, to) }) {
			r.Told = append(r.Told, to)
		}
		return true
	})
}

func (x *Message) fits(other *Message) bool {
	return (x.Token == nil || other.Token == nil) && (x.Proposal == nil || other.Proposal == nil) &&
		(x.Wanted == nil || other.Wanted == nil || x.WantedBy == other.WantedBy)
}
