package heads

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/routing/netmap"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// link is a head's measuring of the way to another cluster. It is under Map.mu.
type link struct {
	cluster string
	ctx     context.Context
	stop    context.CancelFunc
	gauge   netmap.Gauge
	// bytesPerSecond is what the head has sent over it lately.
	bytesPerSecond int64
}

// tendLinks has the node measure just the links that it should, and returns those that are new.
func (m *Map) tendLinks(ctx context.Context) (added []*link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	w, own := m.world, m.world.self.Cluster
	wanted := func(cluster string) bool {
		return m.head == w.self.Id && cluster != own && slices.Contains(w.clusters, cluster) && w.direct(own, cluster)
	}
	for cluster, l := range m.links {
		if !wanted(cluster) {
			l.stop()
			delete(m.links, cluster)
		}
	}
	for _, cluster := range w.clusters {
		if wanted(cluster) && m.links[cluster] == nil {
			// It goes on from what the head before has found, so that a change of head changes no path.
			l := &link{cluster: cluster, gauge: netmap.Gauge{Patience: m.patience(), Link: m.rows[own].GetLinks()[cluster].link()}}
			l.ctx, l.stop = context.WithCancel(ctx)
			m.links[cluster], added = l, append(added, l)
		}
	}
	m.writeRow()
	return added
}

func (x *Link) link() netmap.Link {
	return netmap.Link{State: min(max(netmap.State(x.GetState()), netmap.Up), netmap.Down), Weight: time.Duration(x.GetWeight())}
}

// writeRow has the cluster's row say what this node has found, if it is the head. The caller holds m.mu.
func (m *Map) writeRow() {
	if m.head != m.world.self.Id {
		return
	}
	old := m.rows[m.world.self.Cluster]
	row := &Row{Head: m.head, Version: old.GetVersion(), Links: map[string]*Link{}}
	for cluster, l := range m.links {
		row.Links[cluster] = &Link{State: int32(l.gauge.Link.State), Weight: int64(l.gauge.Link.Weight)}
	}
	if !proto.Equal(row, old) {
		row.Version = max(row.Version+1, uint64(time.Now().UnixMicro()))
		m.rows[m.world.self.Cluster], m.stale = row, true
	}
}

// meterOver is how long throughput is averaged.
const meterOver = 2 * time.Second

func (m *Map) keepProbing(l *link) {
	var head string
	var checking sync.WaitGroup
	defer checking.Wait()
	checked := m.current().self.OutboundOnly
	counted, countedAt := m.sentTo(m.current().roster.NodesOf(l.cluster)), time.Now()
	for sent := time.Now(); l.ctx.Err() == nil; sent = time.Now() {
		w := m.current()
		found := m.seek(l.ctx, w, l.cluster, head)
		if head = found.head; head != "" && !checked {
			checked = true
			checking.Go(func() { m.undialable.CompareAndSwap(false, m.config.Network.CannotBeDialledBy(l.ctx, found.head)) })
		}
		m.mu.Lock()
		if passed := time.Since(countedAt); passed > meterOver {
			count := m.sentTo(w.roster.NodesOf(l.cluster))
			l.bytesPerSecond, counted, countedAt = int64(float64(max(count-counted, 0))/passed.Seconds()), count, time.Now()
		}
		if l.ctx.Err() == nil {
			m.observe(l, sent, found)
		}
		m.mu.Unlock()
		_ = retry.Wait(l.ctx, m.config.Round-time.Since(sent))
	}
}

// observe is called with m.mu held.
func (m *Map) observe(l *link, sent time.Time, found finding) {
	was := l.gauge.Link
	if found.reached {
		l.gauge.Answered(time.Now(), found.trip)
	} else {
		l.gauge.Lost(sent, time.Now())
	}
	switch is := l.gauge.Link; {
	case is == was:
		return
	case is.State == netmap.Down:
		m.config.Log.Warn("the link to a cluster is down", "cluster", l.cluster, "cause", found.cause)
	case was.State == netmap.Down:
		m.config.Log.Info("the link to a cluster answers again", "cluster", l.cluster)
	}
	m.writeRow()
}

// Measures returns how things stand with each other cluster, or nothing if this node is not the head.
func (m *Map) Measures() (measures []*Measure) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, cluster := range m.world.clusters {
		if m.head != m.world.self.Id || cluster == m.world.self.Cluster {
			continue
		}
		path, ok := m.paths()[cluster]
		measure := &Measure{Cluster: cluster, Via: path.Via, Reachable: ok && path.State != netmap.Down}
		if l := m.links[cluster]; l != nil {
			r := l.gauge.Reading()
			measure.Direct, measure.State, measure.BytesPerSecond = true, int32(l.gauge.Link.State), l.bytesPerSecond
			measure.RoundTrip, measure.Jitter, measure.Loss = int64(r.RoundTrip), int64(r.Jitter), r.Loss
		}
		measures = append(measures, measure)
	}
	return measures
}
