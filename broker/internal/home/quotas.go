package home

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/wsn"
)

// holdings counts each account's resources, for its quotas. The zero value is ready.
type holdings struct {
	mu     sync.Mutex
	counts map[holder]int64
	// reserved has the ids of resources that are counted, and are still being made.
	reserved map[string]bool
}

// holder is an account, and a kind of resource.
type holder struct {
	owner access.Owner
	kind  string
}

func (who holder) full(quota int64) error {
	return wsn.AccessDenied.Faultf("the account %s has reached its quota of %d %s", who.owner, quota, who.kind)
}

func (s *holdings) of(who holder) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[who]
}

// owners returns those that have a kind of resource.
func (s *holdings) owners(kind string) (owners []access.Owner) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for who := range s.counts {
		if who.kind == kind {
			owners = append(owners, who.owner)
		}
	}
	return owners
}

// reserve counts a resource that is about to be made, until add or the end of the request.
func (s *holdings) reserve(ctx context.Context, who holder, id string, quota int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if quota == 0 || s.reserved[id] {
		return nil
	} else if s.counts[who] >= quota {
		return who.full(quota)
	}
	s.count(who, 1)
	s.reserved[id] = true
	context.AfterFunc(ctx, func() { s.add(who, id, 0) })
	return nil
}

// add counts a resource that has been made, or with -1 has ended.
func (s *holdings) add(who holder, id string, change int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reserved[id] {
		delete(s.reserved, id)
		change--
	}
	s.count(who, change)
}

func (s *holdings) count(who holder, change int64) {
	if s.counts == nil {
		s.counts, s.reserved = map[holder]int64{}, map[string]bool{}
	}
	if s.counts[who] += change; s.counts[who] == 0 {
		delete(s.counts, who)
	}
}

// paces holds each account to its rate. A request is taken whole if the account is not
// in debt, however many messages it has, and a second's worth can be saved up.
type paces struct {
	mu    sync.Mutex
	debts map[access.Owner]debt
}

// debt is in messages, so that a new rate holds at once.
type debt struct {
	messages float64
	at       time.Time
}

func (p *paces) charge(a *access.Account, messages int) error {
	rate := a.Limits().MessagesPerSecond
	if rate == 0 {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now, old := time.Now(), p.debts[a.Name]
	owed := max(old.messages-rate*now.Sub(old.at).Seconds(), -rate)
	if owed > 0 {
		return fmt.Errorf("the account %s may publish %v messages a second: %w", a.Name, rate, access.ErrRate)
	} else if p.debts == nil {
		p.debts = map[access.Owner]debt{}
	}
	p.debts[a.Name] = debt{owed + float64(messages), now}
	return nil
}

// quotaPrefix begins the record of the quota that an account's mailboxes have.
const quotaPrefix = "quota/"

// followQuotas gives the mailboxes their owners' quotas, where those have changed.
func (h *Home) followQuotas(accounts *access.Directory) error {
	changed, records := map[string]bool{}, new(shard.Command)
	for _, a := range accounts.All() {
		had, quota := new(wrapperspb.Int64Value), a.Limits().MailboxQuotaBytes
		if h.shard.Record(quotaPrefix+string(a.Name), had); had.Value != quota {
			changed[string(a.Name)] = true
			records.Put(quotaPrefix+string(a.Name), wrapperspb.Int64(quota))
		}
	}
	if len(changed) == 0 {
		return nil
	}
	for s := range shard.Records[Subscription](h.shard.Reader, subscriptionPrefix, "") {
		if changed[s.Owner] {
			h.reconfigure(s.Id)
		}
	}
	for p := range shard.Records[PullPoint](h.shard.Reader, pullPointPrefix, "") {
		if changed[p.Owner] {
			h.reconfigure(p.Id)
		}
	}
	return h.shard.Do(records)
}

// reconfigure can ignore an error: it ends the term, and the next begins again.
func (h *Home) reconfigure(id string) {
	defer h.turns.Take(id)()
	if s := h.readSubscription(id); s != nil {
		_ = h.shard.Do(&shard.Command{Configure: h.subscriptionSetup(s)})
	} else if p := h.readPullPoint(id); p != nil {
		_ = h.shard.Do(&shard.Command{Configure: h.pullPointSetup(p)})
	}
}
