package peer

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"
)

// Whoever opens a stream names its relays. Each passes bytes on and keeps none,
// so to both ends a change of route is only a stream that breaks.

func (n *Network) route(node string, lane Lane) ([]string, error) {
	if n.config.Route == nil || node == n.ID {
		return nil, nil
	}
	return n.config.Route(node, lane)
}

// relay passes a stream on to the next node, until both ends have closed it.
func (n *Network) relay(s *Stream, lane Lane, opening *Opening) {
	defer s.Close()
	ctx, cancel := context.WithTimeout(n.ctx, handshakeTimeout)
	began := time.Now()
	next, err := n.open(ctx, opening.Onward, lane, &Opening{Service: opening.Service, Origin: s.Node})
	if cancel(); err != nil {
		_ = respond(s, nil, errors.New(err.Error())) // no Refusal, since another relay may do better
		return
	}
	defer next.Close()
	waits := []int64{int64(time.Since(began))}
	for i := range next.Hops[1:] {
		waits = append(waits, int64(Trip(next.Hops[i+1:])))
	}
	if respond(s, &Opened{Waits: waits}, nil) != nil {
		return
	}
	var copying sync.WaitGroup
	for _, way := range [][2]*Stream{{s, next}, {next, s}} {
		copying.Go(func() {
			if _, err := io.Copy(way[0], way[1]); err != nil {
				_, _ = s.Close(), next.Close()
			}
			_ = way[0].CloseWrite()
		})
	}
	copying.Wait()
}

// Trip returns the round trip over all of some hops.
func Trip(hops []Hop) (sum time.Duration) {
	for _, hop := range hops {
		sum += hop.Trip
	}
	return sum
}

// remember keeps a stream for Reroute, until it is closed.
func (n *Network) remember(s *Stream, lane Lane) {
	p := n.remote(s.Node)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.routed[s] = lane
	s.forget = func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.routed, s)
	}
}

// finishWithin spares a request that is about to be answered anyway.
const finishWithin = time.Second

// Reroute closes the streams to a node that no longer go the way they should. Their owners open others.
func (n *Network) Reroute(node string) {
	p := n.remote(node)
	p.mu.Lock()
	streams := maps.Clone(p.routed)
	p.mu.Unlock()
	for s, lane := range streams {
		if time.Since(s.openedAt) < finishWithin {
			continue
		}
		relays, err := n.route(node, lane)
		if err != nil || !slices.EqualFunc(s.Hops[:len(s.Hops)-1], relays, func(hop Hop, relay string) bool { return hop.Node == relay }) {
			_ = s.Close()
		}
	}
}
