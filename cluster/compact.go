package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

// The log pins every body that it names, and a snapshot costs only a sync, so the log is cut
// early, and most bodies never leave Pebble's memory. What all replicas have goes after each
// step of growth. What some may lack is kept for one round, of some growth or some time.
const (
	stepBytes, roundBytes = 2 << 20, 8 << 20
	roundTime             = 5 * time.Second
)

// A leader keeps the log for a follower that is behind, until the log is larger
// than the state by this much. Then a snapshot is the cheaper way.
const (
	keptForAbsent  = 256 << 20
	keptForPresent = 2 << 30 // which may be busy with a snapshot already
)

func (g *Group) compactLog(ctx context.Context, f *fsm) {
	replica := g.config.Replica
	ticker := time.NewTicker(roundTime)
	defer ticker.Stop()
	var before uint64      // the applied index when this round began
	var kept, growth int64 // the log's size after the last cut, and what it has grown by in this round
	for {
		endsRound := true
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-f.grown:
			step := replica.LogBytes() - kept
			if step < stepBytes {
				continue
			}
			growth += step
			endsRound = growth >= roundBytes
		}
		through, applied := f.shared.Load(), replica.Applied()
		if endsRound {
			through, before, growth = max(through, before), applied, 0
		}
		if err := g.cut(g.dispensable(min(through, applied), applied)); err != nil {
			g.config.Log.Warn("could not compact the log", "error", err)
		}
		kept = replica.LogBytes()
	}
}

// shared returns the last entry that every follower is known to have.
func (g *Group) shared(term uint64) (index uint64) {
	known := false
	for _, server := range g.servers() {
		if match := g.transport.follower(server.ID, term).match; string(server.ID) != g.config.ID && (!known || match < index) {
			index, known = match, true
		}
	}
	return index
}

// dispensable returns the last entry that no replica needs from this one. Any may come to lead, so each keeps those after old.
func (g *Group) dispensable(old, applied uint64) uint64 {
	servers, term := g.servers(), g.raft.CurrentTerm()
	if len(servers) == 1 {
		return applied
	}
	// An entry is sent with the term of the one before, so that stays too.
	through := max(old, 1) - 1
	if !g.leads(term) {
		return through
	}
	excess := g.config.Replica.LogBytes() - g.config.Replica.HeldBytes()
	for _, server := range servers {
		if string(server.ID) == g.config.ID {
			continue
		}
		g.transport.note(server.ID, term, func(f *follower) {
			present := f.heard(callTimeout)
			f.forsaken = excess > keptForPresent || !present && (f.forsaken || excess > keptForAbsent)
			if !f.forsaken {
				through = min(through, max(f.match, 1)-1)
			}
		})
	}
	return through
}

func (g *Group) cut(through uint64) error {
	first, err := g.config.Replica.FirstIndex()
	if err != nil || first == 0 || first > through {
		return err
	}
	// Raft must know that the state stands in for the entries, and that must be on disk.
	if err := g.raft.Snapshot().Error(); errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return nil
	} else if err != nil {
		return err
	}
	return g.config.Replica.DeleteRange(first, through)
}
