package home

import (
	"maps"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// toldPrefix goes before the key of a resource's record, for that of its Told.
const toldPrefix = "told/"

// teller knows which of its lost messages a subscriber has been told of. The mailboxes'
// tallies say what is lost, and the record moves on only with an acknowledgement.
type teller struct {
	home    *Home
	key     string // of the resource
	record  *Told  // nil until something is lost
	changed bool
}

// tidings counts lost messages by their mailboxes.
type tidings = map[mailbox.ID]int64

func lostIn(tally *mailbox.Tally) int64 { return tally.GetExpired() + tally.GetEvicted() }

func (t *teller) told() *Told {
	if t.record == nil {
		t.record = new(Told)
		if t.home.shard.Record(toldPrefix+t.key, t.record); t.record.Counted == nil {
			t.record.Counted = tidings{}
		}
	}
	return t.record
}

func (t *teller) uncounted(id mailbox.ID, state *mailbox.State) int64 {
	if lost := lostIn(state.GetTally()); lost > 0 {
		return max(0, lost-t.told().Counted[id])
	}
	return 0
}

// untold returns what there is to tell of some mailboxes, or nil.
func (t *teller) untold(ids ...mailbox.ID) (news tidings, loss wsn.Loss) {
	for _, id := range ids {
		if count := t.uncounted(id, t.home.Mailbox(id)); count > 0 {
			if news == nil {
				news = tidings{}
			}
			news[id], loss.Count = count, loss.Count+count
			loss.Total = t.told().Total + loss.Count
		}
	}
	return news, loss
}

// heard notes that the subscriber has had the news.
func (t *teller) heard(news tidings) {
	for id, count := range news {
		t.told().Counted[id] += count
		t.record.Total, t.changed = t.record.Total+count, true
	}
}

// arrived notes messages that the subscriber is settling. One that has expired or was
// evicted while it was on its way is in the tally, but is no loss to the subscriber.
func (t *teller) arrived(id mailbox.ID, positions []mailbox.Position) {
	state, gone := t.home.Mailbox(id), int64(0)
	for _, lane := range state.GetLanes() {
		for _, at := range positions {
			if at.Priority == lane.Priority && at.Number < lane.Head {
				gone++
			}
		}
	}
	if gone = min(gone, t.uncounted(id, state)); gone > 0 {
		t.told().Counted[id] += gone
		t.changed = true
	}
}

// save has c bring the record up to date.
func (t *teller) save(c *shard.Command) {
	if t.changed {
		maps.DeleteFunc(t.record.Counted, func(id mailbox.ID, _ int64) bool { return t.home.Mailbox(id) == nil })
		c.Put(toldPrefix+t.key, t.record)
		t.changed = false
	}
}

// mailboxesOf returns that of a PullPoint and those of its feeders, which keep its messages while they are paused.
func (h *Home) mailboxesOf(p *pullPoint) []mailbox.ID {
	h.mu.RLock()
	defer h.mu.RUnlock()
	ids := []mailbox.ID{p.mailbox}
	for feeder := range p.feeders {
		r := h.routes.find(feeder)
		if ids = append(ids, r.mailbox); r.detour.Load() != nil {
			ids = append(ids, r.detour.Load().intake)
		}
	}
	return ids
}
