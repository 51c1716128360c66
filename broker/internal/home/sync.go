package home

import (
	"context"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/wsn/onvif"
)

// syncWithin is how long a request waits for the state to be in its subscription's mailbox.
const syncWithin = 5 * time.Second

func (h *Home) newSync() *Sync { return &Sync{Number: h.shard.Stamp(), Holding: true} }

// Synchronize has a subscription get the state of all properties once more.
func (h *Home) Synchronize(ctx context.Context, id string) error {
	defer h.turns.Take(id)()
	s, err := h.Subscription(ctx, id)
	if err != nil {
		return err
	}
	s.Sync = h.newSync()
	return h.saveSubscription(s)
}

// AwaitSync returns when the live messages of a subscription no longer wait for that, or after a few seconds.
func (h *Home) AwaitSync(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, syncWithin)
	defer cancel()
	for news := h.synced.Next(); h.readSubscription(id).GetSync().GetHolding(); news = h.synced.Next() {
		select {
		case <-news:
		case <-ctx.Done():
			return
		case <-h.term.Done():
			return
		}
	}
}

// AdvanceSync puts another Sync, or nil, in the place of a subscription's, unless that has been replaced.
func (h *Home) AdvanceSync(was *Subscription, next *Sync) error {
	defer h.synced.Raise()
	defer h.turns.Take(was.Id)()
	s := h.readSubscription(was.Id)
	if s.GetSync().GetNumber() != was.Sync.Number {
		return nil
	}
	s.Sync = next
	return h.saveSubscription(s)
}

// HomesWithStates returns those that may have properties which a subscription selects.
func (h *Home) HomesWithStates(s *Subscription) (names []string) {
	roster := h.config.Roster()
	if source, ok := h.config.Rules().Sources[s.Terms.Source]; ok {
		return []string{source.HomeIn(roster)}
	}
	for _, g := range roster.Homes() {
		if s.Sync.Homes == nil || slices.Contains(s.Sync.Homes, g.Name) {
			names = append(names, g.Name)
		}
	}
	return names
}

// Initialized returns a property's latest event as a new one, which tells its state.
func (h *Home) Initialized(latest *Body) *Body {
	return &Body{
		Id: h.config.Random(16), PublishedAt: h.shard.Stamp(), Topic: latest.Topic, Style: latest.Style, Producer: latest.Producer,
		Properties: latest.Properties, Via: latest.Via, Payload: storeElement(onvif.WithOperation(latest.Payload.element(), onvif.Initialized)),
	}
}
