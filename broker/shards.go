package broker

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
)

// shards has the node's replicas of homes and gateways. There can be two of one: a node
// that returns gets a new one while its old one is still departing.
type shards struct {
	changing sync.Mutex
	// Every request reads it, so it is replaced and never changed.
	replicas atomic.Pointer[[]*replica]
}

type replica struct {
	*shard.Shard
	name string // the shard's
	term atomic.Pointer[term]
}

// leading returns nil unless the replica leads.
func (r *replica) leading() *term {
	if t := r.term.Load(); t != nil && !t.Ended() {
		return t
	}
	return nil
}

func (s *shards) all() []*replica {
	if all := s.replicas.Load(); all != nil {
		return *all
	}
	return nil
}

// add returns what takes the replica out again.
func (s *shards) add(r *replica) (remove func()) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.replicas.Store(new(append(slices.Clip(s.all()), r)))
	return func() {
		s.changing.Lock()
		defer s.changing.Unlock()
		s.replicas.Store(new(slices.DeleteFunc(slices.Clone(s.all()), func(other *replica) bool { return other == r })))
	}
}

// term returns nil unless the node leads that shard.
func (s *shards) term(name string) *term {
	for _, r := range s.all() {
		if r.name == name {
			if t := r.leading(); t != nil {
				return t
			}
		}
	}
	return nil
}

func (s *shards) terms() (terms []*term) {
	for _, r := range s.all() {
		if t := r.leading(); t != nil {
			terms = append(terms, t)
		}
	}
	return terms
}

// homes returns the terms of those that are homes.
func (s *shards) homes() []*term {
	return slices.DeleteFunc(s.terms(), func(t *term) bool { return t.home == nil })
}

func (s *shards) leading(name string) *home.Home {
	if t := s.term(name); t != nil {
		return t.home
	}
	return nil
}
