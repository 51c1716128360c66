package engine

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
)

// runner takes one step of an agent within a region.
type runner struct {
	*Program
	*Run
	region *plan.Region
	world  World
	out    *Output
	aborts []*bpel.Expression
	// ready has the tokens that have come to a node of this agent, or have a fault and pass a node.
	ready []*Token
	// last is the token that has ended the region.
	last *Token
}

// Serve takes a step of any agent but the coordinator. The run is empty if the agent has none for the message's place.
func (p *Program) Serve(r *Run, m *Message, w World) (out Output) {
	if m.Forget || r.Forgotten {
		return Forget(r, m.Place)
	}
	r.Place = m.Place
	defer func() {
		if f := cmp.Or(mishap(recover()), oversize(r)); f != nil {
			out = Forget(r, m.Place)
			out.Letters = append(out.Letters, Letter{w.Bind(""), &Message{Place: m.Place, Cancel: f}})
		}
	}()
	p.runner(r, w, &out).take(m)
	return out
}

// Forget drops all that an agent has of a run, and has those do so that it has sent to. A path keeps the
// order of its messages, so nothing comes after the word to forget it unless an agent moves. It needs no program.
func Forget(r *Run, place *Place) (out Output) {
	for _, seat := range r.Told {
		out.Letters = append(out.Letters, Letter{seat, &Message{Place: place, Forget: true}})
	}
	r.Reset()
	r.Place, r.Forgotten = place, true
	return out
}

func (p *Program) runner(r *Run, w World, out *Output) *runner {
	if r.Seats == nil {
		r.Seats = map[int32]*Seat{}
	}
	if r.Arbiters == nil {
		r.Arbiters = map[int32]int32{}
	}
	if r.Seen == nil {
		r.Seen = map[int32]*Token{}
	}
	if r.Joining == nil {
		r.Joining = map[int32]*Token{}
	}
	return &runner{Program: p, Run: r, region: p.Plan.Regions[r.Place.Region], world: w, out: out}
}

func (r *runner) take(m *Message) {
	if m.Abort != nil {
		r.Abort = m.Abort
	}
	r.hear(m)
	for _, v := range m.Values {
		r.keep(v)
	}
	if len(m.Wanted) > 0 {
		r.supply(m.Wanted, m.WantedBy)
	}
	if t := m.Token; t != nil && (r.Seen[t.Edge] == nil || slices.Compare(r.Seen[t.Edge].Rounds, t.Rounds) < 0) {
		r.Seen[t.Edge] = &Token{Rounds: slices.Clone(t.Rounds)}
		r.arrive(t)
	}
	waiting := r.Waiting
	r.Waiting = nil
	for _, t := range waiting {
		switch {
		case t.Call == nil:
			r.ready = append(r.ready, t)
		case t.Call.Id == m.Answer.GetCall():
			r.answered(t, m.Answer)
		default:
			r.Waiting = append(r.Waiting, t)
		}
	}
	r.work()
}

func (r *runner) work() {
	r.aborts = r.abortConditions(r.Abort)
	for b := (budget{world: r.world, began: r.world.Now()}); len(r.ready) > 0; b.used++ {
		if t := r.ready[0]; b.spent() {
			r.Waiting, r.ready = slices.Concat(r.ready, r.Waiting), nil
			r.send(r.Place.Agent, new(Message))
		} else {
			r.ready = r.ready[1:]
			r.fire(t)
		}
	}
	r.release()
}

func (r *runner) nodeOf(t *Token) (int32, *plan.Node) {
	id := r.region.Edges[t.Edge].To
	return id, r.region.Nodes[id]
}

func (r *runner) isLast(node int32) bool { return int(node) == len(r.region.Nodes)-1 }

func (r *runner) arrive(t *Token) {
	id, n := r.nodeOf(t)
	if earlier := r.Joining[id]; earlier != nil {
		t.merge(earlier)
	}
	if t.Count++; t.Count < n.Awaits {
		r.Joining[id] = t
		return
	}
	delete(r.Joining, id)
	t.Count, r.ready = 0, append(r.ready, t)
}

// merge keeps the latest writes and the earliest fault.
func (x *Token) merge(other *Token) {
	if x.Count = other.Count; x.Sources == nil {
		x.Sources = map[int32]*Source{}
	}
	for slot, theirs := range other.Sources {
		if order := slices.Compare(x.Sources[slot].GetOrder(), theirs.Order); order < 0 {
			x.Sources[slot] = theirs
		} else if order == 0 {
			for _, agent := range theirs.SentTo {
				x.Sources[slot].SentTo = include(x.Sources[slot].SentTo, agent)
			}
		}
	}
	if other.Fault != nil && (x.Fault == nil || slices.Compare(other.FaultOrder, x.FaultOrder) < 0) {
		x.Fault, x.FaultOrder = other.Fault, other.FaultOrder
	}
}

// order returns the place in a sequential run of a token's visit to a node.
func (r *runner) order(t *Token, id int32) (order []int64) {
	for i, head := range r.region.Nodes[id].Loops {
		order = append(order, int64(head), t.Rounds[i])
	}
	return append(order, int64(id))
}

// fire runs the node that a token has come to, unless the token has a fault, or a value is still to come.
func (r *runner) fire(t *Token) {
	id, n := r.nodeOf(t)
	needed := n.Reads
	if t.Fault != nil {
		if needed = nil; r.isLast(id) && !t.Fault.Fatal {
			needed = r.region.Visible
		}
	}
	switch {
	case !r.gather(t, needed):
		r.Waiting = append(r.Waiting, t)
	case r.isLast(id):
		r.last = t
	case t.Fault != nil:
		r.leave(t, id, nil, n.Op >= plan.Op_OP_IF && n.Op <= plan.Op_OP_JOIN)
	case n.Op == plan.Op_OP_INVOKE:
		r.call(t, id)
	default:
		writes, other, f := r.perform(n, r.evaluator(t))
		if f != nil {
			t.Fault, t.FaultOrder = f, r.order(t, id)
		}
		r.leave(t, id, writes, other)
	}
}

func (r *runner) evaluator(t *Token) *data.Evaluator {
	return &data.Evaluator{Get: func(s *bpel.Slot) []byte { return r.valueOf(t, int32(s.ID)) }}
}

// perform says what a node writes, and whether it takes its other arm, as a test does that faults.
func (r *runner) perform(n *plan.Node, e *data.Evaluator) (writes data.Writes, other bool, f *data.Fault) {
	holds := false
	switch a := r.Activities[n.Activity]; n.Op {
	case plan.Op_OP_ASSIGN:
		writes, f = e.Assign(a)
	case plan.Op_OP_THROW:
		f = e.Throw(a)
	case plan.Op_OP_EXIT:
		f = data.Exit(a)
	case plan.Op_OP_IF, plan.Op_OP_UNLESS:
		if holds, f = e.Holds(a.Conditions[n.Condition]); f == nil {
			r.out.tested(a, int(n.Condition), holds)
		}
		other = f != nil || holds == (n.Op == plan.Op_OP_UNLESS)
	case plan.Op_OP_JOIN:
		holds, f = e.Joins(a)
		other = !holds
	case plan.Op_OP_JOIN_FAILURE:
		f = data.JoinFailure(a)
	case plan.Op_OP_TRANSITIONS:
		writes, f = e.Transitions(a)
	case plan.Op_OP_DEAD_PATH, plan.Op_OP_CLEAR:
		writes = data.Writes{}
		for _, slot := range n.Writes {
			if writes[r.Slots[slot]] = nil; n.Op == plan.Op_OP_DEAD_PATH {
				writes[r.Slots[slot]] = data.Status(false)
			}
		}
	}
	return writes, other, f
}

func (r *runner) call(t *Token, id int32) {
	a := r.Activities[r.region.Nodes[id].Activity]
	parts, f := r.evaluator(t).Pack(a.Message.Sent, a.Line)
	if f != nil {
		r.answered(t, &Answer{Fault: f})
		return
	}
	t.Call = &Call{
		Id: fmt.Sprint(r.Place.Instance, "/", r.Place.Serial, r.order(t, id)), Activity: int32(a.ID), Parts: parts, Instance: r.Seats[r.Place.Agent].Instance,
	}
	r.Waiting = append(r.Waiting, t)
}

func (r *runner) answered(t *Token, answer *Answer) {
	id, n := r.nodeOf(t)
	var writes data.Writes
	if t.Call = nil; answer.Fault != nil {
		t.Fault, t.FaultOrder = answer.Fault, r.order(t, id)
	} else {
		writes = r.evaluator(t).Unpack(r.Activities[n.Activity].Message.Taken, answer.Parts)
	}
	r.aborts = r.abortConditions(r.Abort)
	r.leave(t, id, writes, false)
}

// leave has a token take what a node has written, and sends it along the edges of one arm.
func (r *runner) leave(t *Token, id int32, writes data.Writes, other bool) {
	n := r.region.Nodes[id]
	if t.Fault == nil && id > 0 && len(writes) > 0 {
		if t.Fault = data.Aborts(r.aborts, writes); t.Fault != nil {
			t.FaultOrder = r.order(t, id)
		}
	}
	r.arbitrate(n, t.Fault != nil)
	if t.Fault == nil {
		r.write(t, id, writes)
		if n.Op == plan.Op_OP_ASSIGN || n.Op == plan.Op_OP_INVOKE {
			r.Done = include(r.Done, n.Activity)
		}
	}
	edges := slices.DeleteFunc(slices.Clone(n.Out), func(e int32) bool { return r.region.Edges[e].Other != other })
	for i, edge := range edges {
		if i < len(edges)-1 {
			r.follow(proto.CloneOf(t), edge)
		} else {
			r.follow(t, edge)
		}
	}
}

// follow sends a token along an edge. One with a fault goes straight on to the next join.
func (r *runner) follow(t *Token, edge int32) {
	e := r.region.Edges[edge]
	switch t.Edge = edge; e.Turn {
	case plan.Turn_TURN_ENTER:
		t.Rounds = append(t.Rounds, 0)
	case plan.Turn_TURN_AGAIN:
		t.Rounds[len(t.Rounds)-1]++
	case plan.Turn_TURN_LEAVE:
		t.Rounds = t.Rounds[:len(t.Rounds)-1]
	}
	if next := r.region.Nodes[e.To]; next.Agent == r.Place.Agent || t.Fault != nil && next.Awaits < 2 && !r.isLast(e.To) {
		r.arrive(t)
	} else {
		r.send(next.Agent, &Message{Token: t, Values: r.bring(t, e)})
	}
}

// Calls returns those that wait for their answers.
func (x *Run) Calls() (calls []*Call) {
	for _, t := range x.GetWaiting() {
		if t.Call != nil {
			calls = append(calls, t.Call)
		}
	}
	return calls
}
