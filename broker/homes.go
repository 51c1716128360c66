package broker

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
)

// homes has the node's replicas of homes. There can be two of one home: a node
// that returns gets a new one while its old one is still departing.
type homes struct {
	changing sync.Mutex
	// Every request reads it, so it is replaced and never changed.
	replicas atomic.Pointer[[]*replica]
}

type replica struct {
	*shard.Shard
	name string // the home's
	term atomic.Pointer[term]
}

// leading returns nil unless the replica leads.
func (r *replica) leading() *term {
	if t := r.term.Load(); t != nil && !t.home.Ended() {
		return t
	}
	return nil
}

func (h *homes) all() []*replica {
	if all := h.replicas.Load(); all != nil {
		return *all
	}
	return nil
}

// add returns what takes the replica out again.
func (h *homes) add(r *replica) (remove func()) {
	h.changing.Lock()
	defer h.changing.Unlock()
	h.replicas.Store(new(append(slices.Clip(h.all()), r)))
	return func() {
		h.changing.Lock()
		defer h.changing.Unlock()
		h.replicas.Store(new(slices.DeleteFunc(slices.Clone(h.all()), func(other *replica) bool { return other == r })))
	}
}

// term returns nil unless the node leads that home.
func (h *homes) term(name string) *term {
	for _, r := range h.all() {
		if r.name == name {
			if t := r.leading(); t != nil {
				return t
			}
		}
	}
	return nil
}

func (h *homes) terms() (terms []*term) {
	for _, r := range h.all() {
		if t := r.leading(); t != nil {
			terms = append(terms, t)
		}
	}
	return terms
}

func (h *homes) leading(name string) *home.Home {
	if t := h.term(name); t != nil {
		return t.home
	}
	return nil
}
