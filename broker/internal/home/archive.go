package home

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/routing/policy"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// A home archives what is published at it, in a PullPoint of the broker's own for each policy.

const archivePrefix = "archive:"

type archives struct {
	ids       sync.Map // of the PullPoints, by their names
	following atomic.Pointer[policy.Set]
	// filling is shared from before a message is routed until it is committed, and held to begin an era.
	filling sync.RWMutex
	era     uint64
	// ordering has them submitted in the order of their stamps.
	ordering sync.Mutex
}

func limitsOf(a *policy.Archive) *ArchiveLimits {
	const none = -1
	return &ArchiveLimits{QuotaBytes: cmp.Or(a.Size, none), LifetimeMs: cmp.Or(Millis(a.Age), none)}
}

func (h *Home) archiveID(a *policy.Archive) string {
	id, known := h.archives.ids.Load(a.Name)
	if !known {
		id = h.newID(AsBroker, "pullpoint", archivePrefix+a.Name)
		h.archives.ids.Store(a.Name, id)
	}
	return id.(string)
}

// archiveOf returns the mailbox of one, and makes it if need be.
func (h *Home) archiveOf(a *policy.Archive) (mailbox.ID, error) {
	if p := h.findPullPoint(h.archiveID(a)); p != nil {
		return p.mailbox, nil
	}
	return h.keepArchive(a)
}

func (h *Home) keepArchive(a *policy.Archive) (mailbox.ID, error) {
	id := h.archiveID(a)
	defer h.turns.Take(id)()
	record := h.readPullPoint(id)
	if record == nil {
		h.pullPointCount.Add(1) // whatever the limit, since its messages are owed
		record = &PullPoint{
			Id: id, Owner: string(access.System.Name), Name: archivePrefix + a.Name, Mailbox: h.shard.NewMailbox(), CreatedAt: h.Now().UnixMilli(), Archive: true,
		}
	} else if proto.Equal(record.Limits, limitsOf(a)) {
		return record.Mailbox, nil
	}
	record.Limits = limitsOf(a)
	return record.Mailbox, h.savePullPoint(record)
}

// followPolicies gives the archives their limits. One whose policy is gone stays until it is empty.
func (h *Home) followPolicies() (err error) {
	policies := h.config.Rules().Policies
	if h.archives.following.Swap(policies) == policies {
		return nil
	}
	wanted := map[string]bool{}
	for _, a := range policies.Archives() {
		_, failure := h.keepArchive(a)
		wanted[h.archiveID(a)], err = true, cmp.Or(err, failure)
	}
	for _, p := range h.Archives() {
		if !wanted[p.ID] && h.Mailbox(p.Mailbox).Count() == 0 {
			err = cmp.Or(err, h.DestroyPullPoint(AsBroker, p.ID))
		}
	}
	return err
}

// Archives returns those of this home.
func (h *Home) Archives() []Own {
	return slices.DeleteFunc(h.OwnPullPoints(), func(p Own) bool { return !strings.HasPrefix(p.Name, archivePrefix) })
}

// shelve has a message that is about to be routed go to an archive too.
func (h *Home) shelve(p *publication, a *policy.Archive, lane mailbox.Priority) (*Shelf, error) {
	id, err := h.archiveOf(a)
	h.beginFilling(p)
	p.archived = true
	return &Shelf{Home: h.config.Name, Mailbox: id, Priority: lane, Term: h.shard.Term(), Era: h.archives.era}, err
}

// beginFilling is called before a message is routed that an archive or the state is to have too.
func (h *Home) beginFilling(p *publication) {
	if !p.filling {
		h.archives.filling.RLock()
		p.filling, p.finally = true, append(p.finally, h.archives.filling.RUnlock)
	}
}

// submitInOrder stamps the messages anew, so that each lane of an archive is sorted. An id that is ours to choose begins with that time.
func (h *Home) submitInOrder(p *publication) *shard.Pending {
	h.archives.ordering.Lock()
	defer h.archives.ordering.Unlock()
	for i, message := range p.Publish {
		later := &Body{PublishedAt: h.shard.Stamp()}
		if message.PublishedAt = later.publishedMs(); !p.keepsID[i] {
			later.Id = slices.Concat(binary.BigEndian.AppendUint64(nil, uint64(message.PublishedAt))[2:], h.config.Random(10))
		}
		if message.Body != nil {
			message.Body = store.Append(slices.Clip(message.Body), later) // whose fields replace the earlier ones
		}
	}
	return h.shard.Submit(&p.Command)
}

// TimeIn returns when a message has been published, to the millisecond, if it is archived and has got its id here.
func TimeIn(id string) (time.Time, bool) {
	raw, ok := soap.ParseUUID(id)
	return time.UnixMilli(int64(binary.BigEndian.Uint64(raw[:8]) >> 16)), ok
}

// EndEra calls f while nothing is being archived. All that is archived later has a later era.
func (h *Home) EndEra(f func(term, era uint64)) {
	h.archives.filling.Lock()
	defer h.archives.filling.Unlock()
	f(h.shard.Term(), h.archives.era)
	h.archives.era++
}
