package exchange

import (
	"slices"
	"sync"

	"github.com/belfry-mq/belfry/wsn/topics"
)

// gateway sums its peers' bulletins up into its own. The other clusters are told what
// the homes of this one want, and those homes what the other clusters do. In a star each
// home has a bulletin to itself, which has what the other homes want too.
type gateway struct {
	exchange *Exchange
	star     bool

	mu       sync.Mutex
	digests  []*digest
	passings map[*passing]bool
}

// digest is a bulletin made of others.
type digest struct {
	*Bulletin
	// reader stands for all that read it.
	reader *Peer
	// posters counts who has posted each notice that is no pattern.
	posters map[string]int
}

// passing is a notice of a peer's that is passed on: a pattern, unless notice is set.
type passing struct {
	from   *Peer
	filter []topics.Expression
	notice *Notice
}

func newGateway(e *Exchange) *gateway {
	return &gateway{exchange: e, star: e.star(e.Roster()), passings: map[*passing]bool{}}
}

func (g *gateway) bulletinFor(p *Peer) *Bulletin {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, d := range g.digests {
		if d.reader.Abroad == p.Abroad && (p.Abroad || !g.star) {
			return d.Bulletin
		}
	}
	d := &digest{g.exchange.newBulletin(), p, map[string]int{}}
	g.digests = append(g.digests, d)
	for passed := range g.passings {
		g.count(d, passed, 1)
	}
	return d.Bulletin
}

// forget ends the bulletin that a peer had to itself.
func (g *gateway) forget(p *Peer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.digests = slices.DeleteFunc(g.digests, func(d *digest) bool { return d.reader == p && g.star && !p.Abroad })
}

// pass posts something in each bulletin that it belongs in, until undo is called.
func (g *gateway) pass(passed *passing) (undo func()) {
	change := func(by int) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if delete(g.passings, passed); by > 0 {
			g.passings[passed] = true
		}
		for _, d := range g.digests {
			g.count(d, passed, by)
		}
	}
	change(1)
	return func() { change(-1) }
}

func (g *gateway) count(d *digest, passed *passing, by int) {
	switch notice := passed.notice; {
	case !g.exchange.passes(passed.from, d.reader):
	case notice == nil && by > 0:
		d.Interest.Add(passed.filter)
	case notice == nil:
		d.Interest.Remove(passed.filter)
	case by > 0:
		d.posters[notice.Key]++
		d.Set(notice.Key, notice.Value, true)
	case d.posters[notice.Key] > 1:
		d.posters[notice.Key]--
	default:
		delete(d.posters, notice.Key)
		d.Set(notice.Key, nil, false)
	}
}
