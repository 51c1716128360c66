package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cmd/internal/rig/wire"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// wan is an overlay whose clusters dial each other through proxies of the test's, which stand for the links between them.
type wan struct {
	*cluster
	proxies map[string]string // by cluster

	mu        sync.Mutex
	clusterAt map[string]string // by peer address
	// These go by the two clusters, from the one that has dialled.
	links map[[2]string]*wanLink
}

type wanLink struct {
	// A link that is cut passes nothing on until it is mended.
	cut          bool
	delay        time.Duration
	dials, bytes int
}

const proxyPassword = "open-sesame"

func newWAN(t *testing.T, shared ...string) *wan {
	return &wan{cluster: newCluster(t, shared...), proxies: map[string]string{}, clusterAt: map[string]string{}, links: map[[2]string]*wanLink{}}
}

// startWAN starts a node for each name of a cluster.
func startWAN(t *testing.T, clusters string, shared ...string) *wan {
	t.Helper()
	w := newWAN(t, shared...)
	for _, name := range strings.Fields(clusters) {
		w.addTo(name)
	}
	w.settle()
	return w
}

func (w *wan) addTo(cluster string, flags ...string) *member {
	w.t.Helper()
	if w.proxies[cluster] == "" {
		server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { w.connect(cluster, rw, r) }))
		w.t.Cleanup(server.Close)
		w.proxies[cluster] = "http://belfry:" + proxyPassword + "@" + server.Listener.Addr().String()
	}
	m := w.plan(append([]string{"--cluster", cluster, "--peer-proxy", w.proxies[cluster], "--outbound-only=false"}, flags...)...)
	w.mu.Lock()
	w.clusterAt[m.peer] = cluster
	w.mu.Unlock()
	return w.start(m)
}

// link calls f with the link that one cluster dials another over, and returns a copy of it.
func (w *wan) link(from, to string, f ...func(*wanLink)) wanLink {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := [2]string{from, to}
	if w.links[key] == nil {
		w.links[key] = new(wanLink)
	}
	for _, f := range f {
		f(w.links[key])
	}
	return *w.links[key]
}

func (w *wan) change(a, b string, f func(*wanLink)) { w.link(a, b, f); w.link(b, a, f) }

// cut cuts or mends the links from a cluster to some others.
func (w *wan) cut(cut bool, cluster string, others ...string) {
	for _, other := range others {
		w.change(cluster, other, func(l *wanLink) { l.cut = cut })
	}
}

func (w *wan) bytes(a, b string) int { return w.link(a, b).bytes + w.link(b, a).bytes }

func (w *wan) connect(from string, rw http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	to := w.clusterAt[r.Host]
	w.mu.Unlock()
	r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
	if _, password, _ := r.BasicAuth(); password != proxyPassword || r.Method != http.MethodConnect || to == "" {
		rw.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	w.link(from, to, func(l *wanLink) { l.dials++ })
	way := func(ctx context.Context, bytes int) time.Time {
		for w.link(from, to).cut && retry.Wait(ctx, 10*time.Millisecond) == nil {
			continue
		}
		return time.Now().Add(w.link(from, to, func(l *wanLink) { l.bytes += bytes }).delay)
	}
	wire.Link{Out: way, Back: way, PacketBytes: 32 << 10}.Connect(w.t.Context(), rw, r)
}

func clusterIn(o topology.Overlay, name string) *topology.Cluster {
	return o.Clusters[slices.IndexFunc(o.Clusters, func(c *topology.Cluster) bool { return c.Name == name })]
}

func gatewayOf(o topology.Overlay, cluster string) topology.Shard {
	shards := clusterIn(o, cluster).Shards
	return shards[slices.IndexFunc(shards, func(s topology.Shard) bool { return s.Kind == "gateway" })]
}

// awaitPath waits until the way from one cluster to another is as wanted.
func (m *member) awaitPath(from, to, what string, wanted func(topology.Path) bool) {
	m.T.Helper()
	waittest.For(m.T, fmt.Sprint("the path from ", from, " to ", to, " to be ", what), func() bool {
		return slices.ContainsFunc(clusterIn(m.topology(), from).Paths, func(p topology.Path) bool { return p.To == to && wanted(p) })
	})
}

func (m *member) awaitVia(from, to string, via ...string) {
	m.T.Helper()
	m.awaitPath(from, to, fmt.Sprint("via ", via), func(p topology.Path) bool { return p.Reachable && slices.Equal(p.Via, via) })
}

// trace returns the tree of a probe's hops, as "kind@cluster(next...)", in order.
func (m *member) trace(topic string) string {
	m.T.Helper()
	var visit topology.Visit
	if err := json.Unmarshal([]byte(m.run("", "trace", topic, "--json").succeeds()), &visit); err != nil {
		m.T.Fatal(err)
	}
	var write func(topology.Visit) string
	write = func(v topology.Visit) (text string) {
		var next []string
		for _, relay := range v.Hops[:len(v.Hops)-1] {
			text += "relay@" + relay.Cluster + " "
		}
		for _, v := range v.Next {
			next = append(next, write(v))
		}
		slices.Sort(next)
		return strings.TrimSuffix(text+v.Kind+"@"+v.Cluster+"("+strings.Join(next, " ")+")", "()")
	}
	return write(visit)
}
