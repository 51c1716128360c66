package home

import (
	"context"
	"slices"
	"time"
)

const (
	// confirmFor is the longest that a client waits for the other homes.
	confirmFor = 2 * time.Second
	// lookForDeathsEvery is how soon it stops waiting for one that has gone down.
	lookForDeathsEvery = 100 * time.Millisecond
	// catchUpFor is the longest that a new leader keeps clients waiting for the others' bulletins.
	catchUpFor = 300 * time.Millisecond
)

// Confirm waits until every other home routes by a subscription, or knows of a
// registration, or with no id has the whole bulletin. It returns those that do not.
// It does not wait for a home that is known to be down.
func (h *Home) Confirm(ctx context.Context, id string) (unreached []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), confirmFor)
	defer cancel()
	if unreached = h.confirm(ctx, id); len(unreached) > 0 && h.Ended() { // the next leader has the record, and carries on
		if answer, err := h.config.Ask(ctx, h.config.Name, &Question{About: &Question_Confirm{id}}); err == nil {
			return answer.Names
		}
	}
	return unreached
}

func (h *Home) confirm(ctx context.Context, id string) []string {
	for version := h.versionWith(id); ; {
		confirmation := h.confirmations.next()
		unreached, hope := h.behind(version)
		if !hope || ctx.Err() != nil || h.Ended() {
			return unreached
		}
		select {
		case <-confirmation:
		case <-time.After(lookForDeathsEvery):
		case <-ctx.Done():
		case <-h.term.Done():
		}
	}
}

// CatchUp waits briefly for the bulletins of the homes that are up. Subscriptions
// that did not wait for this home while it was down then miss nothing after all.
func (h *Home) CatchUp() {
	ctx, cancel := context.WithTimeout(h.term, catchUpFor)
	defer cancel()
	for ctx.Err() == nil {
		news := h.confirmations.next()
		if !slices.ContainsFunc(h.Peers(), func(p *Peer) bool { return !p.fresh.Load() && !h.config.Down(p.Name) }) {
			return
		}
		select {
		case <-news:
		case <-ctx.Done():
		}
	}
}

// Unreached returns the homes that are not known to route by a subscription.
func (h *Home) Unreached(id string) []string {
	unreached, _ := h.behind(h.versionWith(id))
	return unreached
}

// versionWith returns a version of the bulletin that includes a resource.
func (h *Home) versionWith(id string) uint64 {
	if r := h.route(id); r != nil {
		return r.announced.Load()
	}
	return h.bulletin.current()
}

// behind returns the peers that lack a version, and whether one of them may get it soon.
func (h *Home) behind(version uint64) (names []string, hope bool) {
	for _, p := range h.Peers() {
		if p.confirmed.Load() < version {
			names, hope = append(names, p.Name), hope || !p.unreachable.Load() || !h.config.Down(p.Name)
		}
	}
	return names, hope
}
