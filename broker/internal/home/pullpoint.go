package home

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/losses"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/internal/signal"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// pullPoint is the part of a PullPoint that stays in memory.
type pullPoint struct {
	id, owner string
	mailbox   mailbox.ID
	endsAt    atomic.Int64
	// own is nil unless it is one of the broker's.
	own *Own
	// feeders holds the ids of the subscriptions that fill it, under Home.mu.
	feeders map[string]bool
	// news is raised when a waiting pull should look again.
	news signal.Signal
	// streamed is nil unless a stream has sent some of its messages.
	streamed atomic.Pointer[progress]

	// polling says that a Poll is under way, and polled is raised at its end.
	polling atomic.Bool
	polled  signal.Signal

	// pulling is held from choosing messages until that is committed.
	pulling sync.Mutex
	leases  *leases // nil until the first pull
	gone    bool
}

func (p *pullPoint) filled(h *Home) {
	if p.news.Raise(); p.own != nil {
		for _, f := range h.config.Features {
			f.Wake(*p.own)
		}
	}
}

func (p *pullPoint) describe() losses.Loser { return losses.Loser{Kind: "pullpoint", Name: p.id} }

// CreatePullPoint makes a PullPoint, or renews the one of the same name, and
// returns its id.
func (h *Home) CreatePullPoint(ctx context.Context, request *soap.CreatePullPoint) (string, error) {
	now := h.Now()
	endsAt, err := endOf(request.Termination, now, wsn.UnacceptableInitialTerminationTime)
	if err != nil {
		return "", err
	}
	lifetimes, err := h.storeLifetimes(request.Lifetimes, wsn.UnableToCreatePullPoint)
	if err != nil {
		return "", err
	}
	id := h.newID(ctx, "pullpoint", request.Name)
	defer h.turns.Take(id)()
	if old := h.readPullPoint(id); old != nil && !h.ended(old.EndsAt) {
		if request.Existing || !old.update(endsAt, lifetimes) {
			return id, nil
		}
		return id, h.savePullPoint(old)
	} else if request.Existing {
		return "", unknown("PullPoint named", request.Name)
	} else if old != nil {
		if err := h.endPullPoint(id); err != nil {
			return "", err
		}
	}
	if err := h.mayCreatePullPoint(ctx, id); err != nil {
		return "", err
	}
	if limit := h.config.Rules().MaxPullPoints; !claim(&h.pullPointCount, limit) {
		return "", full(wsn.UnableToCreatePullPoint, limit, "PullPoints")
	}
	return id, h.savePullPoint(&PullPoint{
		Id: id, Owner: string(access.OwnerOf(ctx)), Name: request.Name,
		Mailbox: h.shard.NewMailbox(), CreatedAt: now.UnixMilli(), EndsAt: endsAt, LifetimesMs: lifetimes,
	})
}

// update takes what a second CreatePullPoint asks for, and reports whether that is a change.
func (x *PullPoint) update(endsAt int64, lifetimes map[string]int64) (changed bool) {
	// Never sooner: whoever asks may turn out to have mistaken the name.
	if x.EndsAt != 0 && (endsAt == 0 || endsAt > x.EndsAt) {
		x.EndsAt, changed = endsAt, true
	}
	if lifetimes != nil && !maps.Equal(lifetimes, x.LifetimesMs) {
		x.LifetimesMs, changed = lifetimes, true
	}
	return changed
}

// PullPoint returns one of the caller's PullPoints.
func (h *Home) PullPoint(ctx context.Context, id string) (*PullPoint, error) {
	record := h.readPullPoint(id)
	if record == nil || h.ended(record.EndsAt) || !access.Owns(ctx, record.Owner) {
		return nil, unknown("PullPoint", id)
	}
	return record, nil
}

// RenewPullPoint is Renew for a PullPoint.
func (h *Home) RenewPullPoint(ctx context.Context, id string, t soap.Termination, now time.Time) (time.Time, error) {
	defer h.turns.Take(id)()
	record, err := h.PullPoint(ctx, id)
	if err != nil {
		return time.Time{}, err
	}
	if record.EndsAt, err = endOf(t, now, wsn.UnacceptableTerminationTime); err != nil {
		return time.Time{}, err
	}
	return shard.Time(record.EndsAt), h.savePullPoint(record)
}

// DestroyPullPoint ends a PullPoint, and the subscriptions here that fill it.
func (h *Home) DestroyPullPoint(ctx context.Context, id string) error {
	defer h.turns.Take(id)()
	if _, err := h.pullPoint(ctx, id); err != nil {
		return err
	}
	return h.endPullPoint(id)
}

func (h *Home) readPullPoint(id string) *PullPoint {
	if record := new(PullPoint); h.shard.Record(pullPointPrefix+id, record) {
		return record
	}
	return nil
}

// pullPoint is PullPoint from memory.
func (h *Home) pullPoint(ctx context.Context, id string) (*pullPoint, error) {
	p := h.findPullPoint(id)
	if p == nil || h.ended(p.endsAt.Load()) || !access.Owns(ctx, p.owner) {
		return nil, unknown("PullPoint", id)
	}
	return p, nil
}

func (h *Home) findPullPoint(id string) *pullPoint {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.pullPoints[id]
}

func (h *Home) addPullPoint(record *PullPoint) {
	p := &pullPoint{id: record.Id, owner: record.Owner, mailbox: record.Mailbox, feeders: map[string]bool{}}
	if p.endsAt.Store(record.EndsAt); access.Owner(p.owner) == access.System.Name {
		p.own = &Own{record.Id, record.Name, record.Mailbox, record.Archive}
	}
	h.holdings.add(holder{access.Owner(p.owner), "PullPoints"}, p.id, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pullPoints[p.id], h.pulledFrom[p.mailbox] = p, p
}

func (h *Home) pullPointSetup(p *PullPoint) []*shard.Setup {
	policy := h.policyOf(p.Owner, p.LifetimesMs)
	if p.Limits != nil {
		policy = &mailbox.Policy{Archive: true, QuotaBytes: p.Limits.QuotaBytes, LifetimeMs: p.Limits.LifetimeMs}
	} else if p.Archive {
		policy.LifetimeMs = -1
	}
	return []*shard.Setup{{Mailbox: p.Mailbox, Policy: policy, Tenant: &mailbox.Tenant{Owner: p.Owner, Kind: "pullpoint", Id: p.Id, Name: p.Name}}}
}

// savePullPoint commits a new or changed record. The caller has its turn.
func (h *Home) savePullPoint(record *PullPoint) error {
	c := writeRecord(pullPointPrefix+record.Id, record, record.EndsAt)
	c.Create = h.pullPointSetup(record)
	c.Configure = c.Create
	if err := h.shard.Do(c); err != nil {
		return err
	}
	if p := h.findPullPoint(record.Id); p != nil {
		p.endsAt.Store(record.EndsAt)
	} else {
		h.addPullPoint(record)
	}
	return nil
}

// endPullPoint leaves its feeders to their timers, as each needs its own turn.
func (h *Home) endPullPoint(id string) error {
	p := h.findPullPoint(id)
	if p == nil { // an earlier try failed, and the term is ending
		return cluster.ErrNotLeader
	}
	p.pulling.Lock()
	defer p.pulling.Unlock()
	defer p.news.Raise()
	p.gone = true
	h.logDiscarded(p.mailbox)

	c := eraseRecord(pullPointPrefix + id)
	c.Drop = []mailbox.ID{p.mailbox}
	for receiver := range h.shard.Records(leaseKey(id, ""), "") {
		c.Delete(leaseKey(id, receiver))
	}
	h.mu.Lock()
	delete(h.pullPoints, id)
	delete(h.pulledFrom, p.mailbox)
	for feeder := range p.feeders {
		c.SetTimer(subscriptionPrefix+feeder, h.Now())
	}
	h.mu.Unlock()
	h.pullPointCount.Add(-1)
	h.holdings.add(holder{access.Owner(p.owner), "PullPoints"}, id, -1)
	return h.shard.Do(c)
}

// reapPullPoint ends a PullPoint whose timer is due, unless it was just renewed.
func (h *Home) reapPullPoint(id string) error {
	defer h.turns.Take(id)()
	if record := h.readPullPoint(id); record != nil && h.ended(record.EndsAt) {
		return h.endPullPoint(id)
	}
	return nil
}
