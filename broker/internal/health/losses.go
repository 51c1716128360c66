package health

import (
	"context"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/losses"
)

// lossBook sums up what a shard's mailboxes lose.
type lossBook struct {
	mu sync.Mutex
	// recent is for the status, and untold for the next round of events.
	recent map[losses.Loser]recentLoss
	untold map[losses.Loser]losses.Loss

	// Only tellLosses uses the rest.
	toldAt time.Time
	hushed map[losses.Loser]hush
	unsent []*Event
}

type recentLoss struct {
	losses.Loss
	lastAt time.Time
}

// A hush keeps events from feeding on themselves. A mailbox that gets them may lose the news
// of its own loss. So it is named again only once it has delivered something, or lost more than all before.
type hush struct{ told, passed int64 }

// maxRecent bounds the mailboxes whose losses the status tells apart.
const maxRecent = 1000

func newLossBook() *lossBook {
	return &lossBook{recent: map[losses.Loser]recentLoss{}, untold: map[losses.Loser]losses.Loss{}, hushed: map[losses.Loser]hush{}}
}

// enter adds losses, and returns the recent ones.
func (b *lossBook) enter(now time.Time, more map[losses.Loser]losses.Loss) map[losses.Loser]recentLoss {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.recent, func(_ losses.Loser, l recentLoss) bool { return now.Sub(l.lastAt) > lately })
	for who, loss := range more {
		if loss.Evicted+loss.Expired == 0 {
			continue
		}
		b.untold[who] = b.untold[who].Plus(loss)
		if _, named := b.recent[who]; !named && len(b.recent) >= maxRecent {
			who = losses.Others
		}
		b.recent[who] = recentLoss{b.recent[who].Plus(loss), now}
	}
	return maps.Clone(b.recent)
}

// A flow says how many messages a mailbox has passed on, and whether events can be among them.
type flow func(losses.Loser) (passed int64, getsEvents bool)

// due takes the losses that are to be told now, of which it names a few.
func (b *lossBook) due(now time.Time, flowOf flow) map[losses.Loser]losses.Loss {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Sub(b.toldAt) < round {
		return nil
	}
	maps.DeleteFunc(b.hushed, func(who losses.Loser, h hush) bool {
		passed, getsEvents := flowOf(who)
		return !getsEvents || passed != h.passed
	})
	due := map[losses.Loser]losses.Loss{}
	for who, loss := range b.untold {
		count, told := loss.Evicted+loss.Expired, b.hushed[who].told
		if count <= told {
			continue
		}
		if passed, getsEvents := flowOf(who); getsEvents {
			b.hushed[who] = hush{told + count + 2*namedPerRound, passed}
		}
		if delete(b.untold, who); len(due) >= namedPerRound {
			who = losses.Others
		}
		due[who], b.toldAt = due[who].Plus(loss), now
	}
	return due
}

func (w *Watch) tellLosses(ctx context.Context) {
	b, now := w.losses, w.Leader.Now()
	if b.enter(now, w.Exchange.Losses.Take()); b.unsent == nil {
		for who, loss := range b.due(now, w.flowOf) {
			b.unsent = append(b.unsent, w.lossEvents(who, loss)...)
		}
	}
	if b.unsent != nil && w.publish(ctx, b.unsent) == nil {
		b.unsent = nil
	}
}

func (w *Watch) publish(ctx context.Context, events []*Event) error {
	if w.Home != nil {
		return Publish(w.Home, events...)
	}
	name, err := w.OwnHome()
	if err != nil {
		return err
	}
	return Send(ctx, w.Node, name, events...)
}

func (w *Watch) flowOf(who losses.Loser) (passed int64, getsEvents bool) {
	if who.Kind != aLink {
		state, system := w.Home.Inbox(who.Name)
		return state.GetTally().GetDelivered(), system
	}
	for _, p := range w.Exchange.Peers() {
		if state := p.Waiting(); p.Name == who.Name {
			for _, lane := range state.GetLanes() {
				passed += lane.Arrived - lane.Count
			}
			return passed - state.GetTally().GetEvicted() - state.GetTally().GetExpired(), true
		}
	}
	return 0, false
}

func (w *Watch) lossEvents(who losses.Loser, loss losses.Loss) (events []*Event) {
	facts := Facts{"shard": w.Exchange.Name}
	switch who.Kind {
	case aSubscription, aPullPoint:
		facts[who.Kind] = who.Name
	case aLink:
		facts["link"], facts["site"] = who.Name, w.Node.Roster().Group(who.Name).GetCluster()
	}
	if who.DeadLetters {
		facts["deadLetters"] = "true"
	}
	add := func(topic string, count int64) {
		if facts["count"] = strconv.FormatInt(count, 10); count > 0 {
			events = append(events, NewEvent(topic, facts))
		}
	}
	add("messages/evicted", loss.Evicted)
	add("messages/expired", loss.Expired)
	return events
}
