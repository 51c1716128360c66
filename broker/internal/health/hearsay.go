package health

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
)

const heardService = "heard"

// enquire learns what the other homes have heard. One that does not answer holds
// alarms back, but only for the limit: what it hears then reaches nobody here.
func (p *publishers) enquire(ctx context.Context, now time.Time, limit time.Duration) {
	others := slices.DeleteFunc(p.Node.Roster().Homes(), func(g *manager.Group) bool { return g.Name == p.Exchange.Name })
	muteSince := map[string]time.Time{}
	for i, answer := range p.askHomes(ctx, others, &Enquiry{Home: p.Exchange.Name, WithinMs: (limit + round).Milliseconds()}) {
		if name := others[i].Name; answer == nil {
			if muteSince[name] = p.muteSince[name]; muteSince[name].IsZero() {
				muteSince[name] = now
			}
			p.blindUntil = later(p.blindUntil, muteSince[name])
			continue
		}
		ago := func(ms int64) time.Time { return now.Add(-time.Duration(ms) * time.Millisecond) }
		p.blindUntil = later(p.blindUntil, ago(answer.ListeningMs))
		for id, ms := range answer.AgoMs {
			p.hear(map[string]time.Time{id: ago(ms)})
		}
	}
	p.muteSince = muteSince
}

// askHomes has nil for each that does not answer.
func (p *publishers) askHomes(ctx context.Context, homes []*manager.Group, enquiry *Enquiry) []*Hearsay {
	ctx, cancel := context.WithTimeout(ctx, askFor)
	defer cancel()
	answers := make([]*Hearsay, len(homes))
	var asking sync.WaitGroup
	for i, g := range homes {
		asking.Go(func() {
			if answer := new(Hearsay); !p.Node.Down(g.Name) && p.Node.Call(ctx, g.Name, heardService, enquiry, answer) == nil {
				answers[i] = answer
			}
		})
	}
	asking.Wait()
	return answers
}

// enquired is the other end of enquire.
func (w *Watch) enquired(_ context.Context, _ *peer.Stream, enquiry *Enquiry) (*Hearsay, error) {
	now := w.Home.Now()
	answer := &Hearsay{AgoMs: map[string]int64{}, ListeningMs: now.Sub(w.began).Milliseconds()}
	for id, at := range w.Home.Heard(enquiry.Home) {
		if ago := now.Sub(at).Milliseconds(); ago <= enquiry.WithinMs {
			answer.AgoMs[id] = ago
		}
	}
	return answer, nil
}
