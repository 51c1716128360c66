package mailbox

import (
	"encoding/binary"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/store"
)

// Set is the mailboxes of one replica. Anyone may read it; only applying a log
// entry changes it.
type Set struct {
	replica *store.Replica

	mu      sync.RWMutex
	summary *Summary
	// filled has the mailboxes that hold items, and boxes has those and some that were lately used.
	boxes, filled map[ID]*box
	inTails       int
	convoys       map[ID]*convoy
	way           *itinerary // of the last message for many mailboxes
	// overBudget says that the last entry could not evict enough.
	overBudget bool
}

// box is a mailbox in memory.
type box struct {
	id ID
	*State
	tails [][]slot // by priority
	changes
}

// changes is what the Change under way has done to a mailbox.
type changes struct {
	// gapped says that a lane has items before its tail which are on disk only when the entry is committed.
	touched, gapped  bool
	filled           Priorities
	expired, evicted int64
}

func readBox(view store.View, id ID) *box {
	if id == 0 {
		return nil
	}
	if state := new(State); view.Read(stateKey(id), state) {
		return &box{id: id, State: state}
	}
	return nil
}

// mostIdle bounds the empty mailboxes that stay in memory.
const mostIdle = 16 << 10

// forgetIdle is called between entries, when the disk has all that memory has.
func (s *Set) forgetIdle() {
	if len(s.boxes)-len(s.filled) > max(mostIdle, len(s.filled)/8) { // so that it takes constant time for each
		s.boxes = maps.Clone(s.filled)
	}
}

// NewSet returns the mailboxes of replica. Call Load before anything else.
func NewSet(replica *store.Replica) *Set { return &Set{replica: replica, summary: new(Summary)} }

// Load reads the mailboxes from the replica's state.
func (s *Set) Load() {
	s.mu.Lock()
	defer s.mu.Unlock()
	view := s.replica.View()
	s.summary, s.filled, s.inTails = new(Summary), map[ID]*box{}, 0
	s.convoys, s.way = map[ID]*convoy{}, nil
	if !view.Read(summaryKey, s.summary) {
		s.summary.Tally = new(Tally)
	}
	for key, value := range view.Prefixed(statePrefix) {
		b := &box{id: binary.BigEndian.Uint64(key[len(statePrefix):]), State: new(State)}
		if store.Must(proto.Unmarshal(value, b.State)); b.Count() > 0 {
			s.filled[b.id] = b
			s.rejoinConvoys(b)
		}
	}
	s.boxes = maps.Clone(s.filled)
}

// Summary returns a copy of what the mailboxes share.
func (s *Set) Summary() *Summary {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return proto.CloneOf(s.summary)
}

// State returns a copy of a mailbox's state, or nil if there is no such mailbox.
func (s *Set) State(id ID) *State {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if b := s.open(id); b != nil {
		return proto.CloneOf(b.State)
	}
	return nil
}

// Waiting returns the lanes of a mailbox that hold items.
func (s *Set) Waiting(id ID) Priorities {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if b := s.filled[id]; b != nil && !b.Dropped {
		return b.Filled()
	}
	return 0
}

// Filled returns the mailboxes that hold items.
func (s *Set) Filled() []ID {
	return s.filter(-1, func(*State) bool { return true })
}

// Untidy returns at most limit mailboxes in which Change.Tidy has work to do.
func (s *Set) Untidy(now int64, limit int) []ID {
	return s.filter(limit, func(state *State) bool {
		return s.overBudget || state.Dropped || s.open(state.Policy.GetForwardTo()) != nil || s.overQuota(state) || s.overdue(state, now)
	})
}

func (s *Set) filter(limit int, keep func(*State) bool) (ids []ID) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for id, b := range s.filled {
		if len(ids) == limit {
			break
		}
		if keep(b.State) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// open returns a mailbox that exists and is not dropped, or nil. It is for readers.
func (s *Set) open(id ID) *box {
	b := s.boxes[id]
	if b == nil {
		b = readBox(s.replica.View(), id)
	}
	if b == nil || b.Dropped {
		return nil
	}
	return b
}
