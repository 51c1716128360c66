package backup

import (
	"fmt"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// forecast finds what a restored node would drop as soon as it started.
type forecast struct {
	values settings.Values
	now    time.Time
	// held is the size of all messages.
	held int64
	// overdue counts the mailboxes that have a message which is past its lifetime.
	overdue int
}

// add looks at one shard.
func (f *forecast) add(replica *store.Replica) {
	f.held += replica.HeldBytes()
	set := mailbox.NewSet(replica)
	set.Load()
	limits := &mailbox.Limits{LifetimeMs: home.Millis(f.values.MessageLifetime), Classes: set.Summary().GetLimits().GetClasses()}
	for _, id := range set.Filled() {
		state := set.State(id)
		if slices.ContainsFunc(state.GetLanes(), func(lane *mailbox.Lane) bool {
			lifetime := limits.Lifetime(state.Policy, lane.Priority)
			return lane.Count > 0 && lifetime > 0 && f.now.UnixMilli()-lane.HeadStoredAt >= lifetime
		}) {
			f.overdue++
		}
	}
}

func (f *forecast) warnings(disk int64) (warnings []string) {
	if f.overdue > 0 {
		warnings = append(warnings, fmt.Sprintf("messages are past their lifetime in %d of the mailboxes, and will expire as soon as the node starts: "+
			"to keep them, restore with --set message-lifetime=unlimited. That does not override a class's or a subscription's "+
			"own lifetime, and a flag or the configuration file of serve overwrites it", f.overdue))
	}
	if budget := f.values.DiskBudget(disk); budget > 0 && f.held > budget {
		warnings = append(warnings, "the messages are over this node's disk-budget, so some will be evicted: "+
			"to keep them, restore it with --set disk-budget=unlimited")
	}
	return warnings
}
