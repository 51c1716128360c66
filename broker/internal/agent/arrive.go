package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/cluster/peer"
)

const (
	// luggageWithin is how long a target waits for the next.
	luggageWithin = 2 * time.Minute
	// reachWithin is how long it takes at most to connect to a partner that counts as reachable.
	reachWithin = 2 * time.Second
)

// Admits says why an agent may not go to a home, as far as this one knows.
func (a *Agents) Admits(n Name, at, cause string) error {
	roster := a.config.Node.Roster()
	node := roster.Node(roster.Group(at).GetOwner())
	switch {
	case node == nil:
		return peer.Refusef("there is no home %s", at)
	case cause == workflow.ForDeletion:
		return nil
	case node.Draining || node.Leaving:
		return peer.Refusef("the node %s is drained", node.Name)
	case a.config.Node.Dead(node.Id):
		return peer.Refusef("the node %s is down", node.Name)
	case !a.Fits(n, at):
		return peer.Refusef("the SLA pins it to %s", a.SLA(n.Process).pins[n.Agent].Place())
	}
	return nil
}

// receive is the target's side of a move.
func (a *Agents) receive(ctx context.Context, stream *peer.Stream) {
	offer := new(Offer)
	if peer.Receive(stream, offer) != nil {
		return
	}
	w := a.worker(ParseName(offer.Next.GetAgent()))
	defer w.inject() // which ends what is left open
	done, err := a.beginMove(w.Process)
	if err == nil {
		defer done()
		if err = w.welcome(ctx, offer); err == nil {
			err = w.takeIn(stream, offer)
		}
	}
	if err != nil {
		_ = peer.Send(stream, &Receipt{Refusal: fmt.Sprintf("%.400v", err), Busy: errors.Is(err, ErrBusy)}) // or the source has gone
	}
}

// welcome says why this home refuses an agent.
func (w *worker) welcome(ctx context.Context, offer *Offer) error {
	cause := offer.Next.Reason.GetCause()
	if err := w.Admits(w.Name, w.config.Name, cause); err != nil || cause == workflow.ForDeletion {
		return err
	}
	for neighbour, at := range offer.View {
		if w.Where(ParseName(neighbour)).Home != at {
			return ErrBusy
		}
	}
	if _, err := w.latest(w.Process); err != nil {
		return err
	}
	_, err := w.reachable(ctx, offer.Addresses)
	return err
}

func (w *worker) takeIn(stream *peer.Stream, offer *Offer) error {
	w.turn.Lock()
	defer w.turn.Unlock()
	if err := w.align(); err != nil {
		return err
	} else if w.Where(w.Name).Epoch > offer.Now.Epoch {
		return errors.New("it has heard of a later move")
	} else if w.resident() { // as it thinks, since it has lost the record of a move
		if err := cmp.Or(w.reside(offer.Now), w.sweep()); err != nil {
			return err
		}
	}
	w.trace("accepted")
	for w.littered = true; ; {
		luggage := new(Luggage)
		_ = stream.SetDeadline(time.Now().Add(luggageWithin)) // or the next fails too
		if err := peer.Send(stream, new(Receipt)); err != nil {
			return err
		} else if err := peer.Receive(stream, luggage); err != nil {
			return err
		} else if w.record().Coming != nil {
			break
		} else if err := w.store(luggage, offer); err != nil {
			return err
		}
		w.trace(map[bool]string{false: "stored", true: "promised"}[luggage.Last])
	}
	if err := w.reside(offer.Next); err != nil {
		return err
	}
	w.trace("arrived")
	return peer.Send(stream, new(Receipt))
}

func (w *worker) store(luggage *Luggage, offer *Offer) error {
	c, record := new(shard.Command), &Whereabouts{Last: offer.Now, Coming: offer.Next}
	for _, p := range luggage.Pieces {
		if c.Records = append(c.Records, &shard.Record{Key: w.prefix(p.Key), Value: p.Value}); p.Due != 0 {
			c.SetTimer(w.prefix(p.Key), shard.Time(p.Due))
		}
	}
	if luggage.Last {
		c.Put(w.whereaboutsKey(), record)
	}
	err := w.home.Exchange.Unheld(func() error { return w.home.Post(home.AsBroker, nil, c) }) // or a backup could have the agent nowhere
	if err == nil && luggage.Last {
		w.note(record)
	}
	return err
}

// addresses returns those of the partners that the agent calls, as the settings have them.
func (w *worker) addresses() (all []string) {
	p, err := w.latest(w.Process)
	if err != nil {
		return nil
	}
	for _, link := range p.Partners {
		own := link.Name == w.Agent || w.Agent == "" && !slices.Contains(p.Plan.Agents, link.Name)
		if address := p.source.Partners[link.Name].Address; own && link.Invoked && address != "" {
			all = append(all, address)
		}
	}
	return all
}

// reachable returns the addresses to which this node can connect, and why it cannot to one of the others.
func (a *Agents) reachable(ctx context.Context, addresses []string) (reached []string, err error) {
	errs := make([]error, len(addresses))
	var trying sync.WaitGroup
	for i, address := range addresses {
		trying.Go(func() { _, errs[i] = a.config.Client.Reach(ctx, address, reachWithin) })
	}
	trying.Wait()
	for i, address := range addresses {
		if errs[i] == nil {
			reached = append(reached, address)
		} else {
			err = fmt.Errorf("it cannot reach %s: %w", access.WithoutSecrets(address), errs[i])
		}
	}
	return reached, err
}
