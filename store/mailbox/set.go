package mailbox

import (
	"encoding/binary"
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
	boxes   map[ID]*State
	filled  map[ID]*State // the boxes that hold items
	// overBudget says that the last entry could not evict enough.
	overBudget bool
}

// NewSet returns the mailboxes of replica. Call Load before anything else.
func NewSet(replica *store.Replica) *Set { return &Set{replica: replica, summary: new(Summary)} }

// Load reads the mailboxes from the replica's state.
func (s *Set) Load() {
	s.mu.Lock()
	defer s.mu.Unlock()
	view := s.replica.View()
	s.summary, s.boxes, s.filled = new(Summary), map[ID]*State{}, map[ID]*State{}
	if !view.Read(summaryKey, s.summary) {
		s.summary.Tally = new(Tally)
	}
	for key, value := range view.Prefixed(statePrefix) {
		id, state := binary.BigEndian.Uint64(key[len(statePrefix):]), new(State)
		store.Must(proto.Unmarshal(value, state))
		s.boxes[id] = state
		if state.Count() > 0 {
			s.filled[id] = state
		}
	}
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
	return proto.CloneOf(s.open(id))
}

// Waiting returns the lanes of a mailbox that hold items.
func (s *Set) Waiting(id ID) Priorities {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.open(id).Filled()
}

// Filled returns the mailboxes that hold items.
func (s *Set) Filled() []ID {
	return s.filter(-1, func(*State) bool { return true })
}

// Untidy returns at most limit mailboxes in which Change.Tidy has work to do.
func (s *Set) Untidy(now int64, limit int) []ID {
	return s.filter(limit, func(state *State) bool {
		return s.overBudget || state.Dropped || s.target(state) != nil || s.overQuota(state) || s.overdue(state, now)
	})
}

func (s *Set) filter(limit int, keep func(*State) bool) (ids []ID) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for id, state := range s.filled {
		if len(ids) == limit {
			break
		}
		if keep(state) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// open returns the state of a mailbox that exists and is not dropped, or nil.
func (s *Set) open(id ID) *State {
	if state := s.boxes[id]; state != nil && !state.Dropped {
		return state
	}
	return nil
}

// target returns the mailbox that state forwards to, or nil.
func (s *Set) target(state *State) *State {
	if to := state.Policy.GetForwardTo(); to != 0 {
		return s.open(to)
	}
	return nil
}
