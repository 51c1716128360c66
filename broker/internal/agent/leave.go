package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/sla"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/units"
)

// A move is a commit in two phases. The target takes the agent's records, and promises to keep them. Then one commit
// at the source decides. A target that does not hear of that asks. Until then the agent is at the source, and only paused.

const moveService = "agent-move"

const (
	luggageBytes = 1 << 20
	// maxGoalBytes bounds the state of an agent that moves for a goal, since it takes no step meanwhile.
	maxGoalBytes = 256 << 20
	// slowestLink is that in bytes a second over which a move does not time out.
	slowestLink = 50e3
)

// ErrBusy is that of a move which may well succeed in a moment.
var ErrBusy = errors.New("another agent of the process is moving")

// beginMove lets one agent of a process come or go at a time. So two that would swap their homes cannot.
func (a *Agents) beginMove(process string) (done func(), err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.moving[process] {
		return nil, ErrBusy
	}
	a.moving[process] = true
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.moving, process)
	}, nil
}

// trace logs that a move has come so far.
func (w *worker) trace(step string) {
	w.config.Log.Debug("an agent is moving", "process", w.Process, "agent", w.Called(), "step", step)
}

// Move has an agent of this home go to another. After an error it is still here, unless the term has ended.
// The view, which may be nil, has the homes of its neighbours that the choice rests on.
func (a *Agents) Move(ctx context.Context, n Name, to string, why *Reason, view map[string]string) error {
	done, err := a.beginMove(n.Process)
	if err != nil {
		return err
	}
	defer done()
	w := a.worker(n)
	offer, err := w.offer(ctx, to, why, view)
	if err != nil {
		return err
	}
	stream, err := a.config.Node.Open(ctx, to, peer.Data, moveService)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	t := trip{w, stream, offer}
	if err := t.send(offer); err != nil {
		return err
	}
	w.trace("offered")
	defer w.inject()
	return t.travel()
}

func (w *worker) offer(ctx context.Context, to string, why *Reason, view map[string]string) (*Offer, error) {
	now := w.Where(w.Name)
	if now.Home != w.config.Name || to == now.Home {
		return nil, fmt.Errorf("it has just moved: %w", ErrBusy)
	} else if err := w.Admits(w.Name, to, why.Cause); err != nil {
		return nil, err
	} else if why.Cause == workflow.ForGoal || why.Cause == workflow.ForPushBack {
		size := 0
		for _, value := range w.shard.Records(w.prefix(""), "") {
			if size += len(value); size > maxGoalBytes {
				return nil, peer.Refusef("it has more than the %s that move for a goal", units.Bytes(maxGoalBytes))
			}
		}
	}
	next := &Residence{Agent: now.Agent, Home: to, Epoch: max(now.Epoch+2, w.home.Now().UnixMilli()), From: now.Home, Reason: why}
	offer := &Offer{Now: now, Next: next, View: view}
	if why.Cause != workflow.ForDeletion {
		offer.Addresses, _ = w.reachable(ctx, w.addresses())
	}
	return offer, nil
}

// trip is the source's side of a move that has been accepted.
type trip struct {
	*worker
	stream *peer.Stream
	offer  *Offer
}

func (t trip) send(m proto.Message) error {
	size, receipt := proto.Size(m), new(Receipt)
	_ = t.stream.SetDeadline(time.Now().Add(t.config.Node.Patience() + reachWithin + time.Duration(size/slowestLink)*time.Second)) // or the next fails too
	err := peer.Send(t.stream, m)
	if err == nil {
		err = peer.Receive(t.stream, receipt)
	}
	t.config.Metrics.Overhead.WithLabelValues(t.Process, "moving").Add(float64(size + proto.Size(receipt)))
	switch {
	case err != nil:
		return fmt.Errorf("the node %s does not answer: %w", t.NodeOf(t.offer.Next.Home), err)
	case receipt.Busy:
		return ErrBusy
	case receipt.Refusal != "":
		return peer.Refusef("the node %s refuses: %s", t.NodeOf(t.offer.Next.Home), receipt.Refusal)
	}
	return nil
}

func (t trip) travel() error {
	t.turn.Lock()
	defer t.turn.Unlock()
	if err := t.align(); err != nil || !t.resident() || !t.unpacked() {
		return cmp.Or(err, ErrBusy)
	}
	for luggage, after := new(Luggage), ""; !luggage.Last; {
		luggage, after = t.pack(after)
		if err := t.send(luggage); err != nil {
			return err
		}
		t.trace(map[bool]string{false: "sent", true: "prepared"}[luggage.Last])
	}
	next := t.offer.Next
	record, c := &Whereabouts{Last: next}, new(shard.Command)
	c.Put(t.whereaboutsKey(), record)
	if err := t.home.Post(home.AsBroker, []wsn.Message{t.announcement(next)}, c); err != nil {
		return err
	}
	t.trace("decided")
	t.settle(record)
	t.config.Metrics.moves.WithLabelValues(t.Process, next.Reason.Cause).Inc()
	t.config.Log.Info("an agent has moved", "process", t.Process, "agent", t.Called(), "to", t.NodeOf(next.Home), "cause", next.Reason.Cause, "detail", next.Reason.Detail)
	_ = t.send(new(Luggage)) // or the target asks
	t.trace("confirmed")
	return nil
}

// pack returns the records whose keys come next, and the last of those.
func (t trip) pack(after string) (luggage *Luggage, last string) {
	luggage, size := new(Luggage), 0
	for key, value := range t.shard.Records(t.prefix(""), after) {
		if size >= luggageBytes || len(luggage.Pieces) == maxOutputs {
			return luggage, last
		}
		luggage.Pieces = append(luggage.Pieces, &Piece{Key: key, Value: append([]byte(nil), value...), Due: shard.Millis(t.shard.Timer(t.prefix(key)))})
		size, last = size+len(value), key
	}
	luggage.Last = true
	return luggage, last
}

func (w *worker) announcement(r *Residence) wsn.Message {
	attributes := []string{"agent", w.Called(), "from", w.NodeOf(r.From), "to", w.NodeOf(r.Home), "cause", r.Reason.Cause}
	if r.Reason.Detail != "" {
		attributes = append(attributes, "costBefore", sla.Round(r.Reason.Before), "costAfter", sla.Round(r.Reason.After))
	}
	return Event(w.Process, "moves", "AgentMoved", r.Reason.Detail, attributes...)
}

// hasLeft says whether a move has been decided. From then on it cannot be, if it has not.
func (w *worker) hasLeft(by *Residence) (bool, error) {
	w.turn.Lock()
	defer w.turn.Unlock()
	if err := w.shard.Do(new(shard.Command)); err != nil { // or a former leader might answer
		return false, err
	}
	record := new(Whereabouts)
	return w.shard.Record(w.whereaboutsKey(), record) && proto.Equal(record.Last, by), nil
}
