package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

// The log pins every body that it names, and a snapshot costs only a sync, so
// the log is cut early: at this size, and whenever this much time has passed.
const (
	compactAtBytes = 8 << 20
	compactEvery   = 5 * time.Second
)

// A leader keeps the log for a follower that is behind, until the log is larger
// than the state by this much. Then a snapshot is the cheaper way.
const (
	keptForAbsent  = 256 << 20
	keptForPresent = 2 << 30 // which may be busy with a snapshot already
)

func (g *Group) compactLog(ctx context.Context, grown <-chan struct{}) {
	replica := g.config.Replica
	ticker := time.NewTicker(compactEvery)
	defer ticker.Stop()
	var before uint64 // the applied index at the last round
	var kept int64    // the log's size after it
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-grown:
			if replica.LogBytes()-kept < compactAtBytes {
				continue
			}
		}
		applied := replica.Applied()
		if err := g.cut(g.dispensable(before, applied)); err != nil {
			g.config.Log.Warn("could not compact the log", "error", err)
		}
		before, kept = applied, replica.LogBytes()
	}
}

// dispensable returns the last entry that no replica needs from this one.
func (g *Group) dispensable(before, applied uint64) uint64 {
	servers, term := g.servers(), g.raft.CurrentTerm()
	if len(servers) == 1 {
		return applied
	}
	// Any replica may come to lead, so each keeps one round. An entry is sent with
	// the term of the one before, so that stays too.
	through := max(before, 1) - 1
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
