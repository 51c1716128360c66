package store

import (
	"context"
	"time"
)

// Pebble gives back the space of deleted keys as a side effect of later writes.
// After a backlog is drained there may be none, so a replica that has gone
// quiet compacts the range in which it freed parts.
const (
	reclaimEvery = time.Second
	quietBytes   = 1 << 20 // appended to the log in that time, at most
	leastGarbage = 4 << 20
	// For each byte given back, so many may be rewritten: more with each round
	// that the garbage has waited.
	leastRewrite, mostRewrite = 4, 50
)

// garbage sums up the parts freed since the last compaction.
type garbage struct {
	first, last uint64 // log indexes
	bytes       int64
	rounds      int64
}

func (g *garbage) add(first, last uint64, bytes int64) {
	if g.bytes == 0 {
		*g = garbage{first: first, last: last}
	}
	g.first, g.last, g.bytes = min(g.first, first), max(g.last, last), g.bytes+bytes
}

// guessGarbage makes up for what the last run freed and did not compact.
func (r *Replica) guessGarbage() error {
	gen, progress := r.keys(), r.state.progress
	size, err := r.db.EstimateDiskUsage(gen.bundle(0, 0), gen.bundle(progress.Index+1, 0))
	r.state.garbage.add(0, progress.Index, max(0, int64(size)-progress.HeldBytes-r.LogBytes()))
	return err
}

func (r *Replica) reclaim(ctx context.Context) {
	ticker := time.NewTicker(reclaimEvery)
	defer ticker.Stop()
	for {
		before := r.appended.Load()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if r.appended.Load()-before > quietBytes {
			continue
		}
		if err := r.compactGarbage(ctx); err != nil && ctx.Err() == nil {
			r.store.log.Warn("could not give back disk space", "error", err)
		}
	}
}

func (r *Replica) compactGarbage(ctx context.Context) error {
	r.state.Lock()
	found := r.state.garbage
	if found.bytes >= leastGarbage {
		r.state.garbage.rounds++
	}
	r.state.Unlock()
	if found.bytes < leastGarbage {
		return nil
	}
	from, to := r.keys().bundle(found.first, 0), r.keys().bundle(found.last+1, 0)
	size, err := r.db.EstimateDiskUsage(from, to)
	if err != nil || int64(size) > found.bytes*min(leastRewrite+found.rounds, mostRewrite) {
		return err
	}
	r.state.Lock()
	r.state.garbage.bytes, r.state.garbage.rounds = r.state.garbage.bytes-found.bytes, 0
	r.state.Unlock()
	return r.db.Compact(ctx, from, to, true)
}
