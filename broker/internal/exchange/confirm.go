package exchange

import (
	"context"
	"maps"
	"slices"
	"time"
)

const (
	// ConfirmFor is the longest that a client waits for the other shards.
	ConfirmFor = 2 * time.Second
	// lookForDeathsEvery is how soon a wait ends for a shard that has gone down.
	lookForDeathsEvery = 100 * time.Millisecond
	// catchUpFor is the longest that a new leader keeps clients waiting for the others' bulletins.
	catchUpFor = 300 * time.Millisecond
)

// laggards calls visit for each shard that lacks a version of the bulletins, among
// the peers that hear from one, and those behind them. It is told which version that has.
func (e *Exchange) laggards(from *Peer, version uint64, visit func(name string, has uint64, down bool)) {
	for _, p := range e.Peers() {
		if !e.passes(from, p) {
			continue
		}
		needs, has, reach := min(version, p.bulletin.Version()), p.confirmed.Load(), p.reach.Load()
		if p.Gateway { // which answers for all that is behind it
			has = min(has, reach.GetVersion())
		}
		if has < needs {
			visit(p.Name, has, p.down())
		}
		for name, lag := range reach.GetBehind() {
			if lag.Version < needs {
				visit(name, lag.Version, lag.Down || p.down())
			}
		}
	}
}

// down goes by the time too, since nobody here hears of single deaths in another cluster.
func (p *Peer) down() bool {
	since := p.unreachableSince.Load()
	return since != nil && (time.Since(*since) > ConfirmFor || p.exchange.Down(p.Name))
}

// Unreached returns the shards that lack a version of a home's bulletin, and whether one of them may get it soon.
func (e *Exchange) Unreached(version uint64) (names []string, hope bool) {
	behind := map[string]bool{}
	e.laggards(nil, version, func(name string, _ uint64, down bool) { behind[name], hope = true, hope || !down })
	return slices.Sorted(maps.Keys(behind)), hope
}

// Confirm waits until every shard of the overlay has that version, or is known to
// be down, or ctx ends. It returns those that lack it.
func (e *Exchange) Confirm(ctx context.Context, version uint64) []string {
	for {
		confirmation := e.confirmations.Next()
		unreached, hope := e.Unreached(version)
		if !hope || ctx.Err() != nil || e.Ended() {
			return unreached
		}
		select {
		case <-confirmation:
		case <-time.After(lookForDeathsEvery):
		case <-ctx.Done():
		case <-e.term.Done():
		}
	}
}

// CatchUp waits briefly for the bulletins of the peers that are up. Subscriptions
// that did not wait for this shard while it was down then miss nothing after all.
func (e *Exchange) CatchUp() {
	ctx, cancel := context.WithTimeout(e.term, catchUpFor)
	defer cancel()
	for ctx.Err() == nil {
		news := e.confirmations.Next()
		if !slices.ContainsFunc(e.Peers(), func(p *Peer) bool { return !p.fresh.Load() && !e.Down(p.Name) }) {
			return
		}
		select {
		case <-news:
		case <-ctx.Done():
		}
	}
}
