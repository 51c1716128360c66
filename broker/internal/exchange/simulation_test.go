package exchange

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/routing"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// simulation is an overlay of real exchanges and cTables, with no disk and no socket.
type simulation struct {
	roster *manager.Roster
	shards map[string]*simulated
	homes  []*simulated
	feeds  []*simulatedFeed
	down   map[string]bool
	// What has been sent so far, inside clusters and between them.
	notices, bytes [2]int
}

type simulated struct {
	*Exchange
	group  *manager.Group
	cTable routing.Table[int]
}

func (*simulated) Match([]byte) *shard.Message         { return nil }
func (*simulated) Announce()                           {}
func (*simulated) Heed(*Notice) func()                 { return func() {} }
func (s *simulated) Mailboxes([]wsn.Name) []mailbox.ID { return nil }

func (s *simulated) Count(topic []wsn.Name) int { return len(s.cTable.Match(nil, topic)) }

type simulatedFeed struct {
	*Feed
	reading *Reading
}

// simulate has the manager place so many nodes. A shard is told of the others' interest only if hears says so.
func simulate(clusters, nodes int, routing func(cluster int) string, hears func(from, to *manager.Group) bool) *simulation {
	s := &simulation{roster: &manager.Roster{Overlay: "o"}, shards: map[string]*simulated{}, down: map[string]bool{}}
	for n := range clusters * nodes {
		node := &manager.Node{Name: fmt.Sprint("n", n), Cluster: fmt.Sprint("c", n/nodes), Address: "10.100.100.100:8471", Url: "http://10.100.100.100:8470"}
		must(node.AddRoles(manager.AllRoles))
		must(s.roster.Admit(&manager.Application{Node: node, Key: []byte(node.Name), Routing: routing(n / nodes)}, nil, nil))
	}
	s.roster.Place(manager.Policy{Backups: 2, Managers: 3}, nil)
	for _, g := range s.roster.Groups[1:] {
		sim, clients := &simulated{group: g}, Clients(nil)
		if g.Kind == manager.Kind_KIND_HOME {
			s.homes, clients = append(s.homes, sim), sim
		}
		sim.Exchange = New(context.Background(), nil, Config{
			Name: g.Name, Roster: func() *manager.Roster { return s.roster }, Down: func(name string) bool { return s.down[name] },
		}, clients)
		for _, other := range s.roster.Neighbours(g) {
			sim.addPeer(&Row{Name: other.Name, Gateway: other.Kind == manager.Kind_KIND_GATEWAY, Informed: true}, slices.Values([]*Notice{}))
		}
		s.shards[g.Name] = sim
	}
	for _, g := range s.roster.Groups[1:] {
		for _, p := range s.shards[g.Name].Peers() {
			if to := s.shards[p.Name]; hears(g, to.group) {
				s.feeds = append(s.feeds, &simulatedFeed{p.Feed(), to.find(g.Name).Reading()})
			}
		}
	}
	return s
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func filterOf(expression string) []topics.Expression {
	e, err := topics.ParseText(expression)
	must(err)
	return []topics.Expression{e}
}

func (s *simulated) subscribe(id int, expression string) (unsubscribe func()) {
	filter := filterOf(expression)
	s.cTable.Add(filter, id)
	s.Bulletin.Interest.Add(filter)
	return func() {
		s.cTable.Remove(filter, id)
		s.Bulletin.Interest.Remove(filter)
	}
}

// step sends one update of a feed, or else the news of how far its receiver has passed it on.
func (s *simulation) step(f *simulatedFeed) (sent bool) {
	if s.down[f.peer.Name] || s.down[f.peer.exchange.Name] {
		f.peer.Unreachable()
		return false
	}
	u, _ := f.Next()
	if u == nil {
		old := f.peer.reach.Load()
		if reach, _ := f.reading.reach(); f.peer.Gateway {
			f.peer.Reached(reach)
		}
		return !proto.Equal(old, f.peer.reach.Load())
	}
	between := map[bool]int{true: 1}[f.peer.Abroad]
	s.notices[between], s.bytes[between] = s.notices[between]+len(u.Post)+len(u.Remove), s.bytes[between]+proto.Size(u)
	for _, notice := range u.Post {
		if f.reading.posted != nil {
			f.reading.posted[notice.Key] = true
		}
	}
	must(f.reading.enforce(u, u.Post))
	f.Taken()
	return true
}

func (s *simulation) settle() {
	for busy := true; busy; {
		busy = false
		for _, f := range s.feeds {
			for s.step(f) {
				busy = true
			}
		}
	}
}

// publish returns each shard that a message reaches, as often as it does.
func (s *simulation) publish(at *simulated, from *Peer, topic []wsn.Name) []*simulated {
	reached := []*simulated{at}
	for _, p := range at.Wanting(nil, from, topic) {
		next := s.shards[p.Name]
		reached = append(reached, s.publish(next, next.find(at.Name), topic)...)
	}
	return reached
}
