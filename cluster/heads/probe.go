package heads

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
)

const probeService = "probe"

func (m *Map) probed(_ context.Context, s *peer.Stream, probe *Probe) (*Echo, error) {
	m.config.Heard(s.Node, probe.Revision)
	m.mu.Lock()
	defer m.mu.Unlock()
	return &Echo{Revision: m.world.revision, Head: m.head, Sum: m.sum(), Undialable: m.undialable.Load()}, nil
}

// answer is how one node took a probe. Its Echo is nil if it did not.
type answer struct {
	*Echo
	node string
	trip time.Duration
	err  error
}

func (m *Map) probe(ctx context.Context, w *world, node string) answer {
	ctx, cancel := context.WithTimeout(ctx, 2*m.config.Round)
	defer cancel()
	s, err := m.config.Network.OpenDirect(ctx, node, peer.Control, probeService)
	echo := new(Echo)
	if err == nil {
		err = peer.Ask(ctx, s, &Probe{Revision: w.revision}, echo)
	}
	if err != nil {
		return answer{node: node, err: err}
	}
	if m.config.Heard(node, echo.Revision); echo.Undialable && w.outside[node] == nil {
		m.undialable.Store(true)
	}
	return answer{Echo: echo, node: node, trip: s.Hops[0].Trip}
}

// finding is what one round has shown of a cluster.
type finding struct {
	// head has answered as its head. The link may work without one: a head that has died is no failed link.
	head    string
	reached bool
	trip    time.Duration
	// cause is why a probe has failed.
	cause error
}

// seek probes a cluster's head, which was last at a node, and looks for it if it is not there.
func (m *Map) seek(ctx context.Context, w *world, cluster, last string) (found finding) {
	tried, cause := []string{"", m.config.Network.ID}, error(nil)
	for _, nodes := range []func() []string{
		func() []string { return []string{last} },
		func() []string { return w.likelyHeads(cluster) },
		func() []string { return []string{found.head} }, // which one of those has named
	} {
		untried := slices.DeleteFunc(nodes(), func(node string) bool { return slices.Contains(tried, node) })
		tried = append(tried, untried...)
		for _, a := range m.probeAll(ctx, w, untried) {
			switch {
			case a.err != nil:
				cause = a.err
			case a.Head == a.node:
				m.fetch(ctx, a)
				return finding{head: a.node, reached: true, trip: a.trip}
			case found.head == "":
				found = finding{head: a.Head, reached: true, trip: a.trip}
			}
		}
	}
	if found.head != "" && found.head != m.config.Network.ID { // it is there, and this node cannot reach it
		return finding{cause: cause}
	}
	return finding{reached: found.reached, trip: found.trip, cause: cause}
}

// likelyHeads returns a few nodes of a cluster, of which one is its head or knows who is.
func (w *world) likelyHeads(cluster string) (ids []string) {
	nodes, gateway := w.roster.NodesOf(cluster), w.roster.Gateway(cluster)
	anyone := rand.N(max(len(nodes), 1))
	for i, n := range nodes {
		if i == 0 || i == anyone || gateway != nil && gateway.On(n.Id) != nil {
			ids = append(ids, n.Id)
		}
	}
	return ids
}

// probeAll does not wait for more answers once the head has given one.
func (m *Map) probeAll(ctx context.Context, w *world, nodes []string) []answer {
	ctx, found := context.WithCancel(ctx)
	defer found()
	answers := make([]answer, len(nodes))
	var probing sync.WaitGroup
	for i, node := range nodes {
		probing.Go(func() {
			if answers[i] = m.probe(ctx, w, node); answers[i].GetHead() == node {
				found()
			}
		})
	}
	probing.Wait()
	return answers
}

// sentTo returns the bytes that this node has sent straight to some others.
func (m *Map) sentTo(nodes []*manager.Node) (bytes int64) {
	for _, n := range nodes {
		bytes += m.config.Network.Sent(n.Id)
	}
	return bytes
}
