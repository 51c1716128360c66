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

func (g *Group) compactLog(ctx context.Context, grown <-chan struct{}) {
	replica := g.config.Replica
	ticker := time.NewTicker(compactEvery)
	defer ticker.Stop()
	var cutAt uint64 // the applied index at the last snapshot
	var kept int64   // the log's size after it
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
		if applied == cutAt {
			continue
		}
		// Other replicas get one round to catch up before they need a snapshot.
		trailing := applied - cutAt
		if g.alone() {
			trailing = 0
		}
		g.reconfigure(func(c *raft.ReloadableConfig) { c.TrailingLogs = trailing })
		if err := g.raft.Snapshot().Error(); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
			g.config.Log.Warn("could not compact the log", "error", err)
		}
		cutAt, kept = applied, replica.LogBytes()
	}
}
