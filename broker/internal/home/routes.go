package home

import (
	"hash/maphash"

	"github.com/belfry-mq/belfry/store/mailbox"
)

// routeSet finds routes by their ids and their mailboxes. Its maps have no pointers, since
// the collector would follow a million of them to and fro through memory, for seconds.
// The zero value is ready.
type routeSet struct {
	all []*route
	// These have places in all.
	byID      map[fingerprint]int32
	byMailbox map[mailbox.ID]int32
}

// fingerprint is too long for two ids to share by chance, and has seeds that no client knows.
type fingerprint [2]uint64

var fingerprintSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func fingerprintOf(id string) fingerprint {
	return fingerprint{maphash.String(fingerprintSeeds[0], id), maphash.String(fingerprintSeeds[1], id)}
}

// find returns nil if there is none.
func (s *routeSet) find(id string) *route {
	if place, ok := s.byID[fingerprintOf(id)]; ok {
		return s.all[place]
	}
	return nil
}

func (s *routeSet) filling(id mailbox.ID) *route {
	if place, ok := s.byMailbox[id]; ok {
		return s.all[place]
	}
	return nil
}

// put adds a route, or replaces the one with the same id and mailbox.
func (s *routeSet) put(r *route) {
	if s.byID == nil {
		s.byID, s.byMailbox = map[fingerprint]int32{}, map[mailbox.ID]int32{}
	}
	place, ok := s.byMailbox[r.mailbox]
	if !ok {
		place, s.all = int32(len(s.all)), append(s.all, nil)
	}
	s.file(r, place)
}

func (s *routeSet) file(r *route, place int32) {
	s.all[place], s.byID[fingerprintOf(r.id)], s.byMailbox[r.mailbox] = r, place, place
}

// remove takes out one that is there, and fills the gap with the last.
func (s *routeSet) remove(r *route) {
	last := len(s.all) - 1
	s.file(s.all[last], s.byMailbox[r.mailbox])
	s.all[last], s.all = nil, s.all[:last]
	delete(s.byID, fingerprintOf(r.id))
	delete(s.byMailbox, r.mailbox)
}
