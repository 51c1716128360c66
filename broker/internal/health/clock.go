package health

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/retry"
)

const (
	clockService = "clock"
	// A node compares its clock with so many others, so often, and minds if it is off by more than maxOffset.
	clockPeers, clockEvery, maxOffset = 5, 5 * time.Second, 500 * time.Millisecond
)

// Clock knows how far a node's clock is from the others'. Stamps keep causes before effects whatever that
// is, but the order of unrelated messages, expiry and replays by time all go by the clocks.
type Clock struct {
	Now func() time.Time
	Log *slog.Logger

	offset atomic.Int64
}

// Offset returns how far it is ahead at least, or if negative behind.
func (c *Clock) Offset() time.Duration { return time.Duration(c.offset.Load()) }

func (c *Clock) complaint() string {
	switch offset := c.Offset().Round(time.Millisecond); {
	case offset > maxOffset:
		return fmt.Sprintf("%v ahead of the other nodes'", offset)
	case offset < -maxOffset:
		return fmt.Sprintf("%v behind the other nodes'", -offset)
	}
	return ""
}

// keep answers and measures until ctx ends.
func (c *Clock) keep(ctx context.Context, node *overlay.Node) {
	defer node.Network.Serve(clockService, answering(func() *timestamppb.Timestamp { return timestamppb.New(c.Now()) }))()
	for retry.Wait(ctx, clockEvery) == nil {
		others := slices.DeleteFunc(slices.Clone(node.Roster().Nodes), func(n *manager.Node) bool { return n.Id == node.Network.ID || node.Dead(n.Id) })
		rand.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
		var offsets []time.Duration
		for _, n := range others[:min(len(others), clockPeers)] {
			if offset, err := c.compare(ctx, node, n.Id); err == nil {
				offsets = append(offsets, offset)
			}
		}
		// The lower median, so that one wrong clock among three is blamed alone.
		slices.SortFunc(offsets, func(a, b time.Duration) int { return cmp.Compare(a.Abs(), b.Abs()) })
		wasOff := c.complaint() != ""
		c.offset.Store(int64(append(offsets, 0)[max(0, len(offsets)-1)/2]))
		if complaint := c.complaint(); complaint != "" && !wasOff {
			c.Log.Warn("this node's clock is " + complaint)
		} else if complaint == "" && wasOff {
			c.Log.Info("this node's clock agrees with the others' again")
		}
	}
}

// compare gives the benefit of the doubt: the other's time was read at any moment of the call.
func (c *Clock) compare(ctx context.Context, node *overlay.Node, other string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, askFor)
	defer cancel()
	before, theirs := c.Now(), new(timestamppb.Timestamp)
	err := node.Network.Call(ctx, other, peer.Control, clockService, new(emptypb.Empty), theirs)
	return max(0, before.Sub(theirs.AsTime())) + min(0, c.Now().Sub(theirs.AsTime())), err
}
