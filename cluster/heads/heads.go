// Package heads keeps the network map. Each cluster's head measures its links to
// the other heads and writes one row; every node has all rows, and picks the relays
// of its streams by them.
//
// The map is a hint. It lives in memory, and needs neither the manager nor a
// gateway with a leader, since those may need it to find each other.
//
// It is Belfry's own, and no part of the offered API.
package heads

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/routing/netmap"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// Config is what the map needs of its node.
type Config struct {
	Network *peer.Network
	// Leads reports whether the node leads a group, and Dead whether another of its cluster seems so.
	Leads, Dead func(string) bool
	// Heard is told which revision of the manager's state another node has. It must be quick.
	Heard func(node string, revision uint64)
	// Round is the time between probes. A link is down after three without an answer.
	Round time.Duration
	Log   *slog.Logger
}

// Map is one node's copy of the network map.
type Map struct {
	config Config
	// fetching is held while rows are fetched, so that one change is fetched once.
	fetching sync.Mutex
	// undialable is set once this node, or its head, has found that another cluster cannot dial it.
	undialable     atomic.Bool
	warnUndialable sync.Once

	mu    sync.Mutex
	world *world // nil until the node is a member
	rows  map[string]*Row
	// links has this node's own findings, while it is the head.
	links map[string]*link
	// head is this cluster's, or empty. There last was one at headAt.
	head   string
	headAt time.Time
	router netmap.Router
	// The paths were last found at routedAt. They are stale if the rows have changed
	// since, and to be reconsidered if a change has been put off.
	routedAt          time.Time
	stale, reconsider bool
}

// New returns an empty map. Call Follow next.
func New(config Config) *Map {
	return &Map{config: config, rows: map[string]*Row{}, links: map[string]*link{}, headAt: time.Now()}
}

// Run keeps the map until ctx ends.
func (m *Map) Run(ctx context.Context) {
	network := m.config.Network
	defer network.Serve(probeService, peer.Answering(m.probed))()
	defer network.Serve(rowsService, peer.Answering(m.newerRows))()
	var probing sync.WaitGroup
	defer probing.Wait()
	for ok := true; ok; ok = retry.Wait(ctx, m.config.Round) == nil {
		w := m.current()
		m.reachOut(w)
		if len(w.clusters) > 1 {
			m.findHead(ctx, w)
		}
		for _, l := range m.tendLinks(ctx) {
			probing.Go(func() { m.keepProbing(l) })
		}
		for _, node := range w.outside {
			if network.Reroute(node.Id); w.forbidden(node.Cluster) {
				network.HangUp(node.Id)
			}
		}
	}
}

// reachOut keeps a node that cannot be dialled connected to those that can.
func (m *Map) reachOut(w *world) {
	found := !w.self.OutboundOnly && len(w.outside) > 0 && m.undialable.Load()
	if found {
		m.warnUndialable.Do(func() {
			m.config.Log.Warn("other nodes cannot dial this one, so it keeps connections to them: check its --peer-advertise, or behind NAT give it --outbound-only")
		})
	}
	for _, node := range w.outside {
		if (found || w.self.OutboundOnly) && !node.OutboundOnly && w.direct(w.self.Cluster, node.Cluster) {
			m.config.Network.Reach(node.Id)
		}
	}
}

func (m *Map) current() *world {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.world
}

func (m *Map) patience() time.Duration { return 3 * m.config.Round }

// findHead settles who the cluster's head is: the leader of its gateway. While that has
// none, or one in another cluster, the oldest node that is alive stands in.
func (m *Map) findHead(ctx context.Context, w *world) {
	id, own := m.config.Network.ID, w.self.Cluster
	head := id
	if !m.config.Leads(w.roster.Gateway(own).GetName()) {
		head = m.seek(ctx, w, own, m.ownHead()).head
	}
	alive := slices.DeleteFunc(w.roster.NodesOf(own), func(n *manager.Node) bool { return m.config.Dead(n.Id) })

	m.mu.Lock()
	defer m.mu.Unlock()
	if head == "" && alive[0].Id == id && (m.head == id || time.Since(m.headAt) > m.patience()) {
		head = id
	}
	if m.head == id && head != id { // what it found while it was cut off must not outlast that
		delete(m.rows, own)
		m.stale = true
	}
	if m.head = head; head != "" {
		m.headAt = time.Now()
	}
}

func (m *Map) ownHead() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.head
}
