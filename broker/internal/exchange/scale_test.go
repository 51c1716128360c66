package exchange

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/routing/netmap"
	"github.com/belfry-mq/belfry/wsn"
)

const clusters, nodes, subscriptions = 100, 10, 1_000_000

// BenchmarkOverlay simulates them all. Every home tells its gateway what it wants. Every
// cluster would hold the same of the others, so only the first is told, and of its homes only the first.
func BenchmarkOverlay(b *testing.B) {
	for _, load := range []struct {
		name    string
		pattern func(random *rand.Rand, id int) string
	}{
		// 10,000 topics, of which a few are wanted by many. One subscription in a hundred wants all of a group of 100.
		{"shared", func(random *rand.Rand, id int) string {
			n := rand.NewZipf(random, 1.1, 1, 9999).Uint64()
			if id%100 == 0 {
				return fmt.Sprint("{urn:fleet}site", n%100, "/*")
			}
			return fmt.Sprint("{urn:fleet}site", n%100, "/device", n)
		}},
		{"distinct", func(_ *rand.Rand, id int) string { return fmt.Sprint("{urn:fleet}site", id%100, "/device", id) }},
	} {
		b.Run(load.name, func(b *testing.B) {
			for b.Loop() {
				simulateAtScale(b, load.pattern)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func heapMiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

func simulateAtScale(b *testing.B, pattern func(*rand.Rand, int) string) {
	s := simulate(clusters, nodes, func(int) string { return "" }, func(from, to *manager.Group) bool {
		return to.Name == "o-2" || to.Kind == manager.Kind_KIND_GATEWAY && (to.Cluster == "c0" || from.Kind == manager.Kind_KIND_HOME)
	})
	home, gateway, random := s.homes[0], s.shards[s.roster.Gateway("c0").Name], rand.New(rand.NewPCG(1, 1))
	for id := range subscriptions {
		s.homes[random.IntN(len(s.homes))].subscribe(id, pattern(random, id))
	}
	// Bulletins go up, across and down in turn, so that what each step adds to the heap can be told apart.
	all, heap := s.feeds, []float64(nil)
	for _, hears := range []func(*simulatedFeed) bool{
		func(f *simulatedFeed) bool { return f.peer.Gateway && !f.peer.Abroad },
		func(f *simulatedFeed) bool { return f.peer.Abroad },
		func(f *simulatedFeed) bool { return !f.peer.Gateway },
	} {
		for _, f := range all {
			for hears(f) && s.step(f) {
				continue
			}
		}
		heap = append(heap, heapMiB())
	}
	entries := func(of *simulated, abroad bool) (count int) {
		for _, p := range of.Peers() {
			if p.Abroad == abroad {
				count += len(p.notices)
			}
		}
		return count
	}
	b.ReportMetric(float64(entries(home, false)), "home-bTable")
	b.ReportMetric(float64(entries(gateway, false)), "gateway-bTable")
	b.ReportMetric(float64(entries(gateway, true)), "gTable")
	b.ReportMetric(heap[1]-heap[0], "gateway-MiB")
	b.ReportMetric(heap[2]-heap[1], "home-MiB")
	b.ReportMetric(float64(s.bytes[1])/(1<<20), "MiB-to-a-cluster")
	b.ReportMetric(float64(s.bytes[1])/float64(s.notices[1]), "B/notice")
	b.ReportMetric(float64(s.notices[1])*clusters/subscriptions, "notices-between-clusters/subscription")

	const messages = 2000
	copies, matching := 0, time.Duration(0)
	for range messages {
		topic, want := stepsOf(wsn.Topic(pattern(random, 1+random.IntN(subscriptions/100)*100))), map[string]bool{}
		for _, h := range s.homes[nodes:] {
			if h.Count(topic) > 0 {
				want[s.roster.Gateway(h.group.Cluster).Name] = true
			}
		}
		began, peers := time.Now(), []*Peer(nil)
		if slices.Contains(home.Wanting(nil, nil, topic), home.find(gateway.Name)) {
			peers = slices.DeleteFunc(gateway.Wanting(nil, gateway.find(home.Name), topic), func(p *Peer) bool { return !p.Abroad })
		}
		matching, copies = matching+time.Since(began), copies+len(peers)
		if len(peers) != len(want) || slices.ContainsFunc(peers, func(p *Peer) bool { return !want[p.Name] }) {
			b.Fatalf("%v goes to %d clusters, and not to %v", topic, len(peers), want)
		}
	}
	b.ReportMetric(float64(copies)/messages, "clusters/message")
	b.ReportMetric(float64(matching.Microseconds())/messages, "match-µs")

	began := time.Now()
	s.roster.Place(manager.Policy{Backups: 2, Managers: 3}, nil)
	b.ReportMetric(float64(time.Since(began).Milliseconds()), "place-ms")
	b.ReportMetric(float64(proto.Size(s.roster))/1024, "roster-KiB")
	began = time.Now()
	netmap.Map{Clusters: s.roster.Clusters(), Link: func(_, _ string) (netmap.Link, bool) {
		return netmap.Link{Weight: time.Duration(random.IntN(200)) * time.Millisecond}, true
	}}.Cheapest("c0")
	b.ReportMetric(float64(time.Since(began).Microseconds())/1000, "paths-ms")
}
