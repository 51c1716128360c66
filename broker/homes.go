package broker

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
)

// homes has the node's replicas of homes, by name.
type homes struct {
	changing sync.Mutex
	// Every request reads it, so it is replaced and never changed.
	replicas atomic.Pointer[map[string]*replica]
}

type replica struct {
	*shard.Shard
	// term is set while it leads.
	term atomic.Pointer[term]
}

func (h *homes) all() map[string]*replica {
	if all := h.replicas.Load(); all != nil {
		return *all
	}
	return nil
}

// add returns what takes the replica out again.
func (h *homes) add(name string, r *replica) (remove func()) {
	h.change(func(all map[string]*replica) { all[name] = r })
	return func() {
		h.change(func(all map[string]*replica) {
			if all[name] == r {
				delete(all, name)
			}
		})
	}
}

func (h *homes) change(f func(map[string]*replica)) {
	h.changing.Lock()
	defer h.changing.Unlock()
	all := map[string]*replica{}
	maps.Copy(all, h.all())
	f(all)
	h.replicas.Store(&all)
}

// term returns nil unless the node leads that home.
func (h *homes) term(name string) *term {
	if r := h.all()[name]; r != nil {
		if t := r.term.Load(); t != nil && !t.home.Ended() {
			return t
		}
	}
	return nil
}

func (h *homes) terms() (terms []*term) {
	for name := range h.all() {
		if t := h.term(name); t != nil {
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
