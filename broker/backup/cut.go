package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// Cut is the frozen states of all shards, which wait at their leaders to be written.
//
// No order of freezing would do, since links run both ways: a message could leave a shard
// that is not frozen yet for one that is, and be lost, or pass a frozen gateway, and come twice.
// So no link's cursor moves meanwhile. All shards take each step before any takes the next:
//
//  1. They say that they are there, so that one which is down holds up no link.
//  2. They cease to take from each other.
//  3. They freeze their states.
//  4. They take again, and make sure that they have led all along.
//
// Then a sender has freed nothing above its receiver's cursor, and a receiver has
// nothing that its sender lacks, just as if all had lost power at once.
type Cut struct {
	header *Header
	parts  []*part
	// The streams end with ctx.
	ctx   context.Context
	abort context.CancelCauseFunc
}

const steps = 4

// part is the stream to one shard's leader.
type part struct {
	group  *manager.Group
	stream *peer.Stream
	last   *Record
}

// tryEvery paces the tries of a cut while a shard has no leader.
const tryEvery = 100 * time.Millisecond

// Begin makes a cut, which lasts until it is closed or ctx ends. It waits a few seconds for leaders.
func Begin(ctx context.Context, node *overlay.Node, version string, now func() time.Time) (*Cut, error) {
	refreshing, cancel := context.WithTimeout(ctx, node.Patience()/2)
	defer cancel()
	_ = node.Refresh(refreshing) // while the manager is down, the nodes tell each other what it decided last
	var giveUp time.Time
	for {
		state, _ := node.State()
		c := &Cut{header: &Header{Format: store.Format, Version: version, TakenAt: now().UnixMilli(), State: state}}
		c.ctx, c.abort = context.WithCancelCause(ctx)
		err := c.try(node)
		if err == nil {
			return c, nil
		}
		if c.Close(); giveUp.IsZero() {
			giveUp = time.Now().Add(node.Patience())
		}
		if time.Now().After(giveUp) || retry.Wait(ctx, tryEvery) != nil {
			return nil, err
		}
	}
}

// Close lets go of the states.
func (c *Cut) Close() { c.abort(nil) }

func (c *Cut) try(node *overlay.Node) error {
	for _, g := range c.header.groups() {
		c.parts = append(c.parts, &part{group: g})
	}
	err := c.each(func(p *part) error { return p.open(c.ctx, node) })
	for i := 0; i < steps && err == nil; i++ {
		err = c.each(func(p *part) error { return p.cue(node.Patience()) })
	}
	if err != nil {
		return err
	}
	for _, p := range c.parts {
		about := p.last.GetShard()
		if about == nil || cluster.Incarnation(about.Term) != p.group.Incarnation {
			return p.failed(errors.New("it is being replaced"))
		}
		c.header.Shards = append(c.header.Shards, about)
	}
	return nil
}

// each returns the first failure, which ends all streams, and so all holds.
func (c *Cut) each(do func(*part) error) error {
	var all sync.WaitGroup
	for _, p := range c.parts {
		all.Go(func() {
			if err := do(p); err != nil {
				c.abort(p.failed(err))
			}
		})
	}
	all.Wait()
	return context.Cause(c.ctx)
}

func (p *part) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot back up the %s: %w", p.group.Describe(), err)
}

func (p *part) open(ctx context.Context, node *overlay.Node) (err error) {
	if p.stream, err = node.Open(ctx, p.group.Name, peer.Bulk, service); err == nil {
		context.AfterFunc(ctx, func() { _ = p.stream.Close() })
	}
	return err
}

// cue has the shard take its next step, and reads its first answer.
func (p *part) cue(patience time.Duration) error {
	if err := errors.Join(p.stream.SetDeadline(time.Now().Add(patience)), peer.Send(p.stream, new(Record))); err != nil {
		return errSilent
	}
	return p.receive(patience)
}

var errSilent = errors.New("its leader has stopped answering")

func (p *part) receive(patience time.Duration) error {
	p.last = new(Record)
	if err := errors.Join(p.stream.SetDeadline(time.Now().Add(patience)), peer.Receive(p.stream, p.last)); err != nil {
		return errSilent
	}
	if failure := p.last.GetFailure(); failure != "" {
		return errors.New(failure)
	}
	return nil
}

// PiecePatience is how long a piece may take from a shard, and to a client.
const PiecePatience = 5 * time.Minute

// Write writes the file, once. If a shard fails, the file ends with the reason and has no sum.
func (c *Cut) Write(to io.Writer) error {
	w, err := newWriter(to, c.header)
	if err != nil {
		return err
	}
	for _, p := range c.parts {
		if err := p.copy(w); err != nil {
			return w.end(err)
		}
	}
	return w.end(nil)
}

func (p *part) copy(w *writer) error {
	if err := w.write(&Record_Begin{p.group.Name}); err != nil {
		return err
	}
	err := p.cue(PiecePatience)
	for ; err == nil && p.last.GetPiece() != nil; err = p.receive(PiecePatience) {
		if err := w.write(p.last.What); err != nil {
			return err
		}
	}
	return p.failed(err)
}
