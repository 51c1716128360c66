package health

import (
	"context"
	"strconv"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/losses"
	"github.com/belfry-mq/belfry/broker/internal/shard"
)

const toldKey = "alarm/losses"

// lossTeller announces what a shard's mailboxes lose.
type lossTeller struct {
	*Watch
	// told includes the events that are unsent.
	told   Told
	unsent []*Event
}

// lossTeller takes over what earlier leaders have left untold. Only its sum is known.
func (w *Watch) lossTeller() *lossTeller {
	m := &lossTeller{Watch: w}
	w.Leader.Record(toldKey, &m.told)
	tally, seen := w.Leader.Mailboxes.Summary().Tally, w.Exchange.Losses.Take()
	left := losses.Loss{Evicted: tally.GetEvicted() - m.told.Evicted, Expired: tally.GetExpired() - m.told.Expired}
	for _, loss := range seen {
		left.Evicted, left.Expired = left.Evicted-loss.Evicted, left.Expired-loss.Expired
	}
	w.losses.enter(w.began, seen)
	w.losses.enter(w.began, map[losses.Loser]losses.Loss{losses.Others: {Evicted: max(left.Evicted, 0), Expired: max(left.Expired, 0)}})
	return m
}

func (m *lossTeller) look(ctx context.Context) {
	now := m.Leader.Now()
	if m.losses.enter(now, m.Exchange.Losses.Take()); m.unsent == nil {
		for who, loss := range m.losses.due(now, m.flowOf) {
			m.told.Evicted, m.told.Expired = m.told.Evicted+loss.Evicted, m.told.Expired+loss.Expired
			m.unsent = append(m.unsent, m.lossEvents(who, loss)...)
		}
	}
	if m.unsent != nil && m.publish(ctx) == nil {
		m.unsent = nil
	}
}

func (m *lossTeller) publish(ctx context.Context) error {
	c := new(shard.Command)
	if c.Put(toldKey, &m.told); m.Home != nil {
		return announce(m.Home, home.Everybody, m.unsent, c.Records)
	}
	name, err := m.OwnHome()
	if err == nil {
		err = Send(ctx, m.Node, name, m.unsent...)
	}
	if err != nil {
		return err
	}
	return m.Leader.Do(c)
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
		facts["link"], facts["cluster"] = who.Name, w.Node.Roster().Group(who.Name).GetCluster()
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
