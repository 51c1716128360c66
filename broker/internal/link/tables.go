package link

import (
	"cmp"
	"context"
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
)

// LookUp reads a table at a shard's leader.
func LookUp(ctx context.Context, node *overlay.Node, shard string, lookup *Lookup) ([]*Entry, error) {
	reply := new(Entries)
	err := node.Call(ctx, shard, tableService, lookup, reply)
	return reply.Entries, err
}

func (l *links) lookedUp(_ context.Context, _ *peer.Stream, lookup *Lookup) (*Entries, error) {
	var entries []*Entry
	byName := func(a, b *exchange.Peer) int { return cmp.Compare(a.Name, b.Name) }
	for _, p := range slices.SortedFunc(slices.Values(l.Peers()), byName) {
		after := ""
		switch {
		case p.Abroad != lookup.Abroad || p.Name < lookup.After.GetShard():
			continue
		case p.Name == lookup.After.GetShard():
			after = lookup.After.Pattern
		case p.WantsEverything():
			entries = append(entries, &Entry{Shard: p.Name, Assumed: !p.Informed()})
		}
		for pattern := range p.Patterns(after) {
			if len(entries) >= int(lookup.Limit) {
				return &Entries{Entries: entries}, nil
			}
			entries = append(entries, &Entry{Shard: p.Name, Pattern: pattern})
		}
	}
	return &Entries{Entries: entries}, nil
}
