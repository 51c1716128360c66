package agent

import (
	"context"
	"maps"
	"time"

	"github.com/belfry-mq/belfry/cluster/peer"
)

// A process's door is its coordinator's first home. It keeps the deployments, the subscriptions and the callers
// who wait. While the coordinator is away, it passes the requests on.

func (a *Agents) door(process string) *worker { return a.worker(Name{process, "", a.config.Name}) }

func (w *worker) isDoor() bool { return w.Agent == "" && w.Origin == w.config.Name }

// gapWithin is how long requests wait for an earlier one that is still on its way through a former home.
const gapWithin = time.Minute

func (w *worker) sentKey() string { return doorPrefix + w.Process }

func (w *worker) storedCount(key string) uint64 {
	count := new(Count)
	w.shard.Record(key, count)
	return count.Number
}

func (b *batch) counted(key string) uint64 {
	if _, known := b.counts[key]; !known {
		b.counts[key] = b.storedCount(key)
	}
	return b.counts[key]
}

func (b *batch) countTo(key string, number uint64) {
	b.counts[key] = number
	b.command.Put(key, &Count{Number: number})
}

// number gives a request its place, if this is the door. A move changes the way that later ones take.
func (b *batch) number(head *Head) {
	if b.isDoor() && head.Message.Request != nil && head.Number == 0 {
		head.Number = b.counted(b.sentKey()) + 1
		b.countTo(b.sentKey(), head.Number)
	}
}

// inTurn reports whether the coordinator has come to all the requests before a message.
func (b *batch) inTurn(head *Head, waited time.Duration) bool {
	if head.Message.Request == nil || head.Number == 0 && (!b.isDoor() || b.Where(b.Name).Epoch == 0) {
		return true
	}
	taken, before := b.counted(b.prefix(countPart)), head.Number-1
	if head.Number == 0 {
		before = b.counted(b.sentKey())
	}
	if taken < before && waited < gapWithin {
		if b.awaited == 0 || before < b.awaited {
			b.awaited = before
		}
		return false
	}
	if last := max(before, head.Number); last > taken {
		if b.countTo(b.prefix(countPart), last); b.awaited != 0 && last >= b.awaited {
			b.closed = true
			b.unpark()
		}
	}
	return true
}

// census says what the coordinator has, if it is here. The caller has the turn.
func (w *worker) census() (*Census, error) {
	if !w.resident() {
		return nil, peer.Refusef("%v", ErrMoving)
	}
	c := &Census{Number: w.storedCount(w.prefix(countPart))}
	c.Waiting, c.DeadLetters = w.backlog()
	for _, d := range w.directory.versions(w.Process, w.Origin) {
		c.Version = max(c.Version, d.Version)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	c.Instances = maps.Clone(w.kept)
	return c, nil
}

// askCensus is census for the door, wherever the coordinator is. The caller does not have the turn.
func (w *worker) askCensus(ctx context.Context) (*Census, error) {
	reply, err := w.ask(ctx, w.Where(w.Name).Home, &Question{Agent: w.String(), About: &Question_Census{true}})
	return reply.GetCensus(), err
}

// retireEvery is how often a door asks a coordinator that is away about older versions.
const retireEvery = 2 * time.Second

// retire removes the older versions on which no instance runs, unless a request waits that may be for one. The caller has the turn.
func (w *worker) retire() {
	if w.retiring || len(w.directory.versions(w.Process, w.Origin)) < 2 {
		return
	}
	sent := w.storedCount(w.sentKey())
	waiting, _ := w.backlog()
	remove := func(c *Census) {
		for _, d := range w.directory.versions(w.Process, w.Origin) {
			if waiting == 0 && d.Version < c.Version && c.Instances[d.Version] == 0 && c.Waiting == 0 && c.Number >= sent {
				_ = w.remove(d.Deployment) // or the next time does
			}
		}
	}
	if c, err := w.census(); err == nil {
		remove(c)
		return
	}
	w.retiring = true
	w.term.After(retireEvery, func() {
		c, err := w.askCensus(w.term)
		w.turn.Lock()
		defer w.turn.Unlock()
		if w.retiring = false; err == nil {
			remove(c)
		}
		w.retire()
	})
}
