package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/wsn/retry"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// steady is for the tests that allow no request to fail, even on a starved
// machine. They do not run in parallel either.
var steady = []string{"--election-timeout", "3s"}

type cluster struct {
	t      *testing.T
	token  string
	shared []string // flags
	nodes  []*member
}

// member is a node of a cluster, which need not be running.
type member struct {
	*node
	cluster    *cluster
	name, peer string
	flags      []string
}

func newCluster(t *testing.T, shared ...string) *cluster {
	return &cluster{t: t, token: write(t, filepath.Join(t.TempDir(), "token"), "a secret\n"), shared: shared}
}

func startCluster(t *testing.T, size int, shared ...string) *cluster {
	t.Helper()
	c := newCluster(t, shared...)
	for range size {
		c.add()
	}
	c.settle()
	return c
}

// plan returns the next node, which joins through the first.
func (c *cluster) plan(flags ...string) *member {
	n := &node{data: filepath.Join(c.t.TempDir(), "data"), address: freeAddress(c.t)}
	n.Client = Client{T: c.t, URL: "http://" + n.address}
	m := &member{node: n, cluster: c, name: fmt.Sprint("n", len(c.nodes)+1), peer: freeAddress(c.t), flags: flags}
	if len(c.nodes) > 0 && !slices.Contains(flags, "--join") {
		m.flags = append(m.flags, "--join", c.nodes[0].peer)
	}
	return m
}

func (c *cluster) add(flags ...string) *member {
	c.t.Helper()
	return c.start(c.plan(flags...))
}

func (c *cluster) start(m *member) *member {
	c.t.Helper()
	c.nodes = append(c.nodes, m)
	m.begin()
	m.await(http.StatusOK, "/api/v1")
	return m
}

// begin starts the process, and waits for nothing.
func (m *member) begin(more ...string) *process {
	m.process = launch(m.T, "", slices.Concat([]string{
		"serve", "--listen", m.address, "--data", m.data, "--retry-max", "200ms",
		"--node", m.name, "--peer-listen", m.peer, "--token-file", m.cluster.token,
	}, m.cluster.shared, m.flags, more)...)
	HTTP.CloseIdleConnections()
	return m.process
}

// status returns 0 if the node does not answer.
func (m *member) status(path string) int {
	ctx, cancel := context.WithTimeout(m.T.Context(), 5*time.Second)
	defer cancel()
	reply, _ := m.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, m.URL+path, nil)))
	return reply.Status
}

func (m *member) await(status int, path string) {
	m.T.Helper()
	waittest.For(m.T, fmt.Sprint(m.name, " to answer ", path, " with ", status), func() bool { return m.status(path) == status })
}

func (m *member) pause()  { _ = m.cmd.Process.Signal(syscall.SIGSTOP) }
func (m *member) resume() { _ = m.cmd.Process.Signal(syscall.SIGCONT) }

func (m *member) running() bool {
	select {
	case <-m.exited:
		return false
	default:
		return true
	}
}

func (c *cluster) running() []*member {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(m *member) bool { return !m.running() })
}

func (c *cluster) urls() (urls []string) {
	for _, m := range c.nodes {
		urls = append(urls, m.URL)
	}
	return urls
}

func (c *cluster) settle() topology.Overlay {
	c.t.Helper()
	for _, m := range c.running() {
		waittest.For(c.t, "the overlay to settle at "+m.name, func() bool { return topology.Settled(c.t.Context(), m.URL, len(c.running())) })
	}
	return c.running()[0].topology()
}

func (m *member) topology() topology.Overlay {
	m.T.Helper()
	return api[topology.Overlay](m.node, "/topology")
}

// homeOf returns the first home that a node owns.
func homeOf(o topology.Overlay, owner string) topology.Shard {
	for _, c := range o.Clusters {
		if i := slices.IndexFunc(c.Shards, func(s topology.Shard) bool { return s.Owner == owner }); i >= 0 {
			return c.Shards[i]
		}
	}
	return topology.Shard{}
}

func voters(s topology.Shard) (names []string) {
	for _, r := range s.Replicas {
		if r.Voter {
			names = append(names, r.Node)
		}
	}
	slices.Sort(names)
	return names
}

// via returns a resource's address as it is at this node.
func (m *member) via(address string) string { return m.URL + must(url.Parse(address)).Path }

func (m *member) order(method, path string, status int, text string) {
	m.T.Helper()
	got, reply := m.request(method, "/api/v1/nodes/"+path, "")
	if contains(m.T, "the reply", reply, text); got != status {
		m.T.Fatalf("%s %s: %d %s", method, path, got, reply)
	}
}

// collect pulls until it has so many messages.
func (m *member) collect(pullPoint string, count int) (texts []string) {
	m.T.Helper()
	waittest.For(m.T, fmt.Sprint(count, " messages"), func() bool {
		texts = append(texts, m.Drain(m.via(pullPoint))...)
		return len(texts) >= count
	})
	return texts
}

// traffic is numbered messages through the SDK.
type traffic struct {
	*rig.Traffic
	t *testing.T
}

func startTraffic(t *testing.T, urls ...string) traffic {
	t.Helper()
	started, err := rig.StartTraffic(t.Context(), "traffic", urls, 5*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	tr := traffic{started, t}
	tr.flows()
	return tr
}

func (tr traffic) flows() {
	tr.t.Helper()
	if _, err := tr.Flow(tr.t.Context()); err != nil {
		tr.t.Fatal(err)
	}
}

func (tr traffic) wasExact() {
	tr.t.Helper()
	tr.flows()
	tally, err := tr.Finish(tr.t.Context())
	if tr.t.Logf("%+v", tally); err != nil || tally.Lost+tally.Repeated+tally.Reordered > 0 {
		tr.t.Fatal("the traffic has suffered:", err)
	}
}

// balancer sends each request to the next node that is ready, and never tries one again.
type balancer struct {
	URL string

	mu    sync.Mutex
	ready map[*member]bool
	nodes []*member
	turn  int
}

func (c *cluster) balance() *balancer {
	b := &balancer{nodes: slices.Clone(c.nodes), ready: map[*member]bool{}}
	ctx, stop := context.WithCancel(c.t.Context())
	var checks sync.WaitGroup
	for _, m := range b.nodes {
		b.ready[m] = true
		checks.Go(func() {
			for retry.Wait(ctx, 50*time.Millisecond) == nil {
				ready := m.status("/readyz") == http.StatusOK
				b.mu.Lock()
				b.ready[m] = ready
				b.mu.Unlock()
			}
		})
	}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", b.next().address },
		Transport: &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 200 * time.Millisecond},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	})
	c.t.Cleanup(func() { stop(); checks.Wait(); server.CloseClientConnections(); server.Close() })
	b.URL = server.URL
	return b
}

func (b *balancer) next() *member {
	b.mu.Lock()
	defer b.mu.Unlock()
	for range b.nodes {
		if b.turn++; b.ready[b.nodes[b.turn%len(b.nodes)]] {
			break
		}
	}
	return b.nodes[b.turn%len(b.nodes)]
}
