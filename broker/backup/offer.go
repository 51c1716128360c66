package backup

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/chores"
)

const service = "backup"

// source is a shard during one term. Its home is nil in a gateway.
type source struct {
	*exchange.Exchange
	leader *shard.Leader
	home   *home.Home
	// patience bounds a step. It is more than the asker has, so that it is the slow shard that fails.
	patience time.Duration
	// busy allows one backup at a time, since each pins what is deleted while it lasts.
	busy atomic.Bool
}

// Offer has a shard's leader take part in backups, until stop is called. A state that is frozen by then is still sent.
func Offer(node *overlay.Node, leader *shard.Leader, e *exchange.Exchange, h *home.Home) (stop func()) {
	s := &source{Exchange: e, leader: leader, home: h, patience: 2 * node.Patience()}
	listener := node.Network.Listen(overlay.Service(e.Name, service))
	freezing := chores.New()
	freezing.OnStop(func() { _ = listener.Close() })
	freezing.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if !freezing.Go(func() { s.serve(freezing, conn) }) {
				_ = conn.Close()
			}
		}
	})
	return freezing.Stop
}

var errBusy = errors.New("another backup is under way")

func (s *source) serve(ctx context.Context, conn net.Conn) {
	detach := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer detach()
	if s.awaitCue(conn) != nil {
		_ = conn.Close()
		return
	}
	if s.busy.Swap(true) {
		hangUp(conn, errBusy)
		return
	}
	frozen, err := s.freeze(conn)
	go func() { // which ends with the stream, and which the store waits for
		defer s.busy.Store(false)
		if err == nil {
			err = send(conn, frozen)
		}
		hangUp(conn, err)
	}()
}

// awaitCue bounds the step that follows too.
func (s *source) awaitCue(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(s.patience)); err != nil {
		return err
	}
	return peer.Receive(conn, new(Record))
}

// step says that one is done, and waits until all shards have done it.
func (s *source) step(conn net.Conn) error {
	if err := peer.Send(conn, new(Record)); err != nil {
		return err
	}
	return s.awaitCue(conn)
}

// freeze is a shard's part in a cut, from its first cue on.
func (s *source) freeze(conn net.Conn) (*store.Frozen, error) {
	if err := s.step(conn); err != nil {
		return nil, err
	}
	release := sync.OnceFunc(s.Hold())
	defer release()
	if err := s.step(conn); err != nil {
		return nil, err
	}
	frozen, err := s.leader.Freeze()
	if err != nil {
		return nil, err
	}
	about := s.describe(frozen)
	err = s.step(conn)
	// Another leader would have held nothing, and may have had more.
	if release(); err == nil && s.Touch() != nil {
		err = cluster.ErrNotLeader
	}
	if err == nil {
		err = peer.Send(conn, &Record{What: &Record_Shard{about}})
	}
	if err != nil {
		return nil, errors.Join(err, frozen.Close())
	}
	return frozen, nil
}

func (s *source) describe(frozen *store.Frozen) *Shard {
	about := &Shard{Messages: s.leader.Mailboxes.Summary().Count}
	if about.Index, about.Term = frozen.LastEntry(); s.home != nil {
		counts := s.home.Counts()
		about.Subscriptions, about.PullPoints, about.Registrations = counts.Subscriptions, counts.PullPoints, counts.Registrations
	}
	return about
}

// send waits for its turn, for as long as the shards before it take.
func send(conn net.Conn, frozen *store.Frozen) (err error) {
	defer func() { err = errors.Join(err, frozen.Close()) }()
	if err := conn.SetDeadline(time.Time{}); err != nil {
		return err
	}
	if err := peer.Receive(conn, new(Record)); err != nil {
		return err
	}
	pieces := bufio.NewWriterSize(packer{conn}, pieceBytes)
	if _, err := frozen.WriteTo(pieces); err != nil {
		return err
	}
	return pieces.Flush()
}

// hangUp sends the last record, which is empty if all is well.
func hangUp(conn net.Conn, err error) {
	last := new(Record)
	if err != nil {
		last.What = &Record_Failure{err.Error()}
	}
	_ = peer.Send(conn, last) // it fails only if the asker has gone
	_ = conn.Close()
}
