package exchange

import (
	"context"
	"sort"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/signal"
)

// A gateway acknowledges an Update once it has committed it, so that the next can
// come. How far it has passed it on is told apart, as that changes. So a cluster that
// is slow or down holds up no bulletin, and is named by each subscription that it lacks.

// marks tells which version of a gateway's bulletins includes which of a peer's.
type marks struct {
	added signal.Signal

	mu   sync.Mutex
	list []mark // in order of both
}

type mark struct{ theirs, ours uint64 }

// maxMarks is how many updates a shard may lag by and still be told exactly. The peer remembers the rest.
const maxMarks = 256

func (m *marks) add(theirs, ours uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.list = append(m.list[max(len(m.list)-maxMarks, 0):], mark{theirs, ours})
	m.added.Raise()
}

func (m *marks) all() []mark {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.list
}

// reach also returns the version that all have which are not down.
func (r *Reading) reach() (reach *Reach, floor uint64) {
	marks := r.marks.all()
	if len(marks) == 0 {
		return new(Reach), 0
	}
	last := marks[len(marks)-1]
	reach, floor = &Reach{Version: last.theirs, Behind: map[string]*Lag{}}, last.theirs
	r.peer.exchange.laggards(r.peer, last.ours, func(name string, has uint64, down bool) {
		lag := &Lag{Down: down}
		if included := sort.Search(len(marks), func(i int) bool { return marks[i].ours > has }); included > 0 {
			lag.Version = marks[included-1].theirs
		}
		if reach.Behind[name] = lag; !down {
			floor = min(floor, lag.Version)
		}
	})
	return reach, floor
}

// Report has send tell the peer how far its bulletin has got, until ctx ends or that fails.
// Whatever lets a Subscribe return is told at once, and the rest after a moment.
func (r *Reading) Report(ctx context.Context, send func(*Reach) error) {
	e := r.peer.exchange
	if e.gateway == nil {
		return
	}
	told, toldFloor := new(Reach), uint64(0)
	var moment <-chan time.Time
	for due := false; ctx.Err() == nil; {
		news, marked := e.confirmations.Next(), r.marks.added.Next()
		reach, floor := r.reach()
		if (floor > toldFloor || due) && !proto.Equal(reach, told) {
			if told, toldFloor = reach, floor; send(reach) != nil {
				return
			}
		}
		if len(reach.Behind) == 0 && proto.Equal(reach, told) { // so only the peer can bring news
			news, moment = nil, nil
		} else if due || moment == nil {
			moment = time.After(lookForDeathsEvery)
		}
		select {
		case <-moment:
			due = true
			continue
		case <-news:
		case <-marked:
		case <-ctx.Done():
		}
		due = false
	}
}

// Reached takes a gateway's Report. No shard loses a version that it has had.
func (p *Peer) Reached(reach *Reach) {
	old := p.reach.Load()
	if reach.Version < old.GetVersion() {
		return
	}
	floor := old.GetVersion() // a shard that is named only now may have been behind one that was
	for _, lag := range old.GetBehind() {
		floor = min(floor, lag.Version)
	}
	for name, lag := range reach.Behind {
		lag.Version = max(lag.Version, old.GetBehind()[name].GetVersion(), floor)
	}
	p.reach.Store(reach)
	p.exchange.confirmations.Raise()
}
