package overlay

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// A group's leader offers services under the group's name, for as long as it
// leads. So to find a leader is to find the node that takes such a stream.

// Service returns the name under which a group's leader offers a service.
func Service(group, service string) string { return service + "/" + group }

// Offer has this node, as a group's leader, offer a service until stop is called.
func (n *Node) Offer(group, service string, handle peer.Handler) (stop func()) {
	return n.Network.Serve(Service(group, service), handle)
}

// leaders remembers where each service of a leader was last found. A new leader offers them one after another.
type leaders struct {
	mu       sync.Mutex
	searches map[string]search
}

type search struct {
	node string // empty if it failed
	at   time.Time
}

// SearchEvery is how often a leader that is missing is looked for, however many wait for it.
const SearchEvery = 20 * time.Millisecond

// begin returns where the leader was, and false if it is too soon to look again.
func (l *leaders) begin(service string) (string, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last, known := l.searches[service]
	if known && last.node == "" {
		if time.Since(last.at) < SearchEvery {
			return "", false
		}
		l.searches[service] = search{at: time.Now()}
	}
	return last.node, true
}

func (l *leaders) end(service, node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.searches == nil {
		l.searches = map[string]search{}
	}
	l.searches[service] = search{node, time.Now()}
}

func (l *leaders) missing(service string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.searches[service].node == ""
}

// noLeader is a cluster.ErrNotLeader. Its text is made only when it is needed.
type noLeader struct {
	node  *Node
	group *manager.Group
}

func (e noLeader) Error() string { return leaderless(e.node.Roster(), e.group, e.node.Dead) }

func (noLeader) Unwrap() error { return cluster.ErrNotLeader }

// Open returns a stream to a service of a group's leader, which may be this node.
// It looks once, and its error is a cluster.ErrNotLeader.
func (n *Node) Open(ctx context.Context, group string, lane peer.Lane, service string) (*peer.Stream, error) {
	g := n.Roster().Group(group)
	if g == nil {
		return nil, fmt.Errorf("the shard %.80q is not known here: %w", group, cluster.ErrNotLeader)
	}
	service = Service(group, service)
	last, due := n.leaders.begin(service)
	if !due {
		return nil, noLeader{n, g}
	}
	for _, node := range n.candidates(g, last) {
		if s, err := n.open(ctx, node, lane, service); err == nil {
			n.leaders.end(service, node)
			return s, nil
		}
	}
	if ctx.Err() == nil {
		n.leaders.end(service, "")
	}
	return nil, noLeader{n, g}
}

// open does not wait long for a node that has hung, since another may lead by then.
func (n *Node) open(ctx context.Context, node string, lane peer.Lane, service string) (*peer.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*n.config.ElectionTimeout)
	defer cancel()
	return n.Network.Open(ctx, node, lane, service)
}

// candidates returns the nodes that may lead a group, the likeliest first.
func (n *Node) candidates(g *manager.Group, last string) (nodes []string) {
	for _, r := range n.replicas.all() {
		if r.group == g.Name && r.Leader() != "" {
			nodes = append(nodes, cluster.NodeOf(r.Leader()))
		}
	}
	for _, id := range append([]string{last}, g.Hosted()...) {
		if node := cluster.NodeOf(id); node != "" && !n.Dead(node) && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Patience is how long a request waits for a leader: a few elections.
func (n *Node) Patience() time.Duration { return 2*time.Second + 4*n.config.ElectionTimeout }

// Call sends a request to a group's leader until it is answered or refused, for
// as long as Patience. So the request must be safe to repeat.
func (n *Node) Call(ctx context.Context, group, service string, request, reply proto.Message) error {
	for giveUp := time.Now().Add(n.Patience()); ; {
		s, err := n.Open(ctx, group, peer.Data, service)
		if err == nil {
			err = peer.Ask(ctx, s, request, reply)
		}
		if err == nil || peer.Refused(err) || time.Now().After(giveUp) || retry.Wait(ctx, SearchEvery) != nil {
			return err
		}
	}
}

const managerService = "manager"

// Ask has the manager decide on a request. The node knows the outcome when it returns.
func (n *Node) Ask(ctx context.Context, request *manager.Request) (*manager.Reply, error) {
	reply := new(manager.Reply)
	if err := n.Call(ctx, n.Roster().Manager().Name, managerService, request, reply); err != nil {
		return nil, err
	}
	if key := request.GetApply().GetKey(); key != nil && peer.IDOf(key) == n.Network.ID {
		return reply, n.accept(reply)
	}
	n.adopt(reply.State)
	return reply, nil
}
