package main

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker/topology"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestOneCompressedCopyCrossesToEachClusterThatWantsIt(t *testing.T) {
	c := newCluster(t, steady...)
	east, east2 := c.add("--cluster", "east"), c.add("--cluster", "east")
	head := c.add("--cluster", "west", "--routing", "star", "--roles", "routing")
	west, west2 := c.add("--cluster", "west", "--roles", "access"), c.add("--cluster", "west", "--roles", "access")
	north := c.add("--cluster", "north", "--roles", "access")
	o := c.settle()
	Equal(t, "the routing, and the heads", []string{o.Clusters[0].Routing, o.Clusters[1].Routing, o.Clusters[1].Head, o.Clusters[2].Head}, "mesh", "star", head.name, north.name)
	c.plan("--cluster", "west", "--routing", "mesh").begin().fails("routes as a star")

	near, first := east2.PullPoint("t:a"), west.PullPoint("t:a//.")
	told := head.metric("link_notices_total")
	second := west2.PullPoint("t:a/b")
	Equal(t, "from a mesh", []string{east.trace("{urn:t}a")}, "home@east(gateway@east(gateway@west(home@west)) home@east)")
	Equal(t, "inside a star", []string{west.trace("{urn:t}a/b")}, "home@west(gateway@west(home@west))")
	Equal(t, "for nobody else", []string{west.trace("{urn:t}a/c")}, "home@west")
	if more := head.metric("link_notices_total") - told; more != 1 { // to the star's other home
		t.Errorf("a pattern that the cluster has covered makes %v notices", more)
	}
	contains(t, "the table", east.run("", "trace", "{urn:t}a/b").succeeds(), "ROUND TRIP", "gateway "+gatewayOf(o, "west").Name, west2.name, " ms")

	texts := Numbers(0, 200)
	for i := range texts {
		texts[i] += strings.Repeat(" much the same", 70)
	}
	east.Publish("t:unwanted", texts...)
	east.Publish("t:a/b", texts...)
	Equal(t, "pulled", west.collect(first, 200), texts...)
	Equal(t, "pulled", west2.collect(second, 200), texts...)
	Equal(t, "pulled nearby", east2.Drain(near))
	head.awaitMetric(`link_messages_total{direction="sent"}`, 400)
	received := `link_messages_total{direction="received"}`
	Equal(t, "received by the heads", []float64{head.metric(received), north.metric(received)}, 200, 0)
	if bytes := head.metric(`link_bytes_total{direction="received"}`); bytes == 0 || bytes > 20_000 {
		t.Errorf("200 kB have crossed as %v bytes", bytes)
	}
}

func TestTrafficBetweenClustersOutlivesTheirHeads(t *testing.T) {
	c := newCluster(t)
	for _, cluster := range []string{"east", "east", "east", "west"} {
		c.add("--cluster", cluster, "--routing", "star")
	}
	o := c.settle()
	tr := startTraffic(t, c.urls()[1:]...)
	head := c.nodes[slices.IndexFunc(c.nodes, func(m *member) bool { return m.name == o.Clusters[0].Head })]
	head.kill()
	tr.wasExact()
	if now := c.nodes[3].topology().Clusters[0].Head; now == head.name || now == "" {
		t.Errorf("the head is %q", now)
	}
}

func TestStreamsTakeTheCheapestPathAndGoRoundAFailedLink(t *testing.T) {
	w := startWAN(t, "a b c")
	a := w.nodes[0]
	a.PullPoint("t:x")
	tr := startTraffic(t, w.urls()...)
	direct, detour := "home@c(gateway@c(gateway@a(home@a)))", "home@c(gateway@c(relay@b gateway@a(home@a)))"
	takes := func(path string) {
		t.Helper()
		if path == direct {
			a.awaitVia("c", "a")
		} else {
			a.awaitVia("c", "a", "b")
		}
		tr.flows()
		Equal(t, "the trace", []string{w.nodes[2].trace("{urn:t}x")}, path)
	}
	takes(direct)
	a.awaitPath("a", "c", "measured", func(p topology.Path) bool { return p.State == "up" && p.RoundTripMs > 0 && p.BytesPerSecond > 0 })

	w.cut(true, "a", "c")
	a.awaitPath("a", "c", "down, with losses", func(p topology.Path) bool { return p.State == "down" && p.Loss > 0 })
	takes(detour)
	w.settle()
	w.cut(false, "a", "c")
	a.awaitPath("a", "c", "trusted again", func(p topology.Path) bool {
		if p.State == "suspected" && len(p.Via) == 0 {
			t.Error("a link is used while it is suspected")
		}
		return p.State == "up"
	})
	takes(direct)

	a.set(`{"link-costs": "a/c=1m"}`)
	takes(detour)
	a.set(`{"link-costs": "a/c=forbidden"}`)
	a.awaitPath("a", "c", "forbidden", func(p topology.Path) bool { return p.State == "forbidden" })
	w.nodes[2].kill() // so that it must find its way without ever having had the link
	w.cut(true, "a", "c")
	dials := w.link("c", "a").dials
	w.nodes[2].flags[len(w.nodes[2].flags)-1] = w.nodes[1].peer // its --join
	w.nodes[2].begin()
	takes(detour)
	if more := w.link("c", "a").dials - dials; more > 0 {
		t.Errorf("a forbidden link has been dialled %d times", more)
	}

	if status, reply := a.request(http.MethodPatch, "/api/v1/settings", `{"link-costs": "c/*=forbidden"}`); status != http.StatusBadRequest {
		t.Errorf("forbidding the last path: %d %s", status, reply)
	}

	w.change("a", "c", func(l *wanLink) { l.cut, l.delay = false, 200*time.Millisecond })
	a.set(`{"link-costs": null}`)
	a.awaitPath("a", "c", "slow", func(p topology.Path) bool { return p.State == "up" && p.RoundTripMs >= 400 })
	takes(detour)
	a.awaitVia("a", "c", "b") // each head goes by its own copy of the map
	contains(t, "the metrics", fmt.Sprint(a.metric(`cluster_relays{cluster="c"}`), a.metric(`cluster_link_round_trip_seconds{cluster="c"}`) >= 0.4), "1 true")
	tr.wasExact()
}

func TestAClusterThatIsCutOffServesItsOwnAndCatchesUp(t *testing.T) {
	w := startWAN(t, "a b c", "--rebuild-after", "2s")
	a, b, c := w.nodes[0], w.nodes[1], w.nodes[2]
	o, pullPoints := a.topology(), []string{a.PullPoint("t:x"), b.PullPoint("t:x"), c.PullPoint("t:x")}
	w.cut(true, "c", "a", "b")
	a.Publish("t:x", Numbers(0, 100)...)
	c.Publish("t:x", Numbers(100, 200)...)
	Equal(t, "between the others", b.collect(pullPoints[1], 100), Numbers(0, 100)...)
	Equal(t, "at home", c.collect(pullPoints[2], 100), Numbers(100, 200)...)

	late := c.PullPoint()
	response := Ask[*soap.SubscribeResponse](c.Client, c.Broker(), Subscribe(late, "t:late"))
	Equal(t, "unreached", response.Unreached, slices.Sorted(slices.Values([]string{gatewayOf(o, "a").Name, gatewayOf(o, "b").Name}))...)
	a.awaitPath("a", "c", "gone", func(p topology.Path) bool { return !p.Reachable })
	a.run("", "trace", "{urn:t}x").fails("gateway of c cannot be reached")
	a.says("still down")

	w.cut(false, "c", "a", "b")
	Equal(t, "on its return", c.collect(pullPoints[2], 100), Numbers(0, 100)...)
	Equal(t, "from it", b.collect(pullPoints[1], 100), Numbers(100, 200)...)
	waittest.For(t, "the confirmation", func() bool {
		return len(Ask[*soap.RenewResponse](c.Client, response.Subscription.Address, Renew("PT1H")).Unreached) == 0
	})
	a.Publish("t:late", "confirmed")
	Equal(t, "the late one", c.collect(late, 1), "confirmed")
	w.settle()
}

func TestASiteThatIsLongDownDelaysNoOtherAndComesBackByItself(t *testing.T) {
	t.Parallel()
	w := newWAN(t, "--certificate-lifetime", "8s", "--rebuild-after", "1s", "--mailbox-quota", "64KiB")
	a, b := w.addTo("a"), w.addTo("b", "--roles", "access")
	site := []*member{w.addTo("c", "--roles", "access", "--outbound-only"), w.addTo("c", "--roles", "access", "--outbound-only")}
	w.settle()
	near, far, ends := b.PullPoint("t:x"), site[1].PullPoint("t:x"), 0.0
	for _, m := range site {
		ends = max(ends, m.metric("certificate_end_seconds")+8) // in case it is just being renewed
		m.kill()
	}
	padding := strings.Repeat("x", 1000)
	for _, text := range Numbers(0, 100) { // far more than its link may keep
		a.Publish("t:x", text+padding)
		Equal(t, "between the others", b.collect(near, 1), text+padding)
	}
	waittest.For(t, "its certificates to end", func() bool { return float64(time.Now().Unix()) > ends })
	for _, m := range site {
		m.begin()
	}
	dropped := 0
	for _, link := range gatewayOf(w.settle(), "a").Links {
		dropped += int(link.Dropped)
	}
	waittest.For(t, "the rest", func() bool { r := site[0].describe(far); return r.Backlog+r.Evicted == 100-dropped })
	if got := site[0].Drain(site[0].via(far)); dropped == 0 || got[len(got)-1] != "99"+padding {
		t.Errorf("%d have come, and %d are counted as dropped", len(got), dropped)
	}
	a.awaitMetric("messages_evicted_total", float64(dropped))
}

func TestSitesThatNobodyCanDialTakeFullPart(t *testing.T) {
	w := newWAN(t)
	hub := w.addTo("hub")
	for _, cluster := range []string{"left", "left", "right"} {
		w.addTo(cluster, "--outbound-only")
	}
	left, right := w.nodes[1], w.nodes[3]
	o := w.settle()
	Equal(t, "the managers", voters(o.Manager), "n1", "n2", "n4")
	tr := startTraffic(t, w.urls()...)
	pullPoint := right.PullPoint("t:x")
	Equal(t, "the trace", []string{left.trace("{urn:t}x")}, "home@left(gateway@left(relay@hub gateway@right(home@right)))")
	hub.Publish("t:x", "1")
	Equal(t, "pulled at another site", left.collect(pullPoint, 1), "1")
	for _, m := range []*member{hub, right} {
		m.kill()
		m.begin()
		tr.flows()
	}
	tr.wasExact()
	w.settle()
	for _, from := range []string{"hub", "left", "right"} {
		for _, to := range []string{"left", "right"} {
			if dials := w.link(from, to).dials; dials > 0 {
				t.Errorf("%s has dialled %s through its proxy %d times", from, to, dials)
			}
		}
	}
	if log := left.stderr.String(); w.bytes("left", "hub") == 0 || strings.Contains(log, proxyPassword) {
		t.Errorf("the proxy is not used, or its password is in the log:\n%s", log)
	}
}

func TestAThinLinkKeepsToItsCapAndCarriesNoBackups(t *testing.T) {
	t.Parallel()
	const bandwidth, size = 100_000, 10_000
	w := startWAN(t, "main main main edge", "--link-bandwidth", "edge/*=100kB", "--placement", "edge=isolated")
	edge, o := w.nodes[3], w.nodes[0].topology()
	for _, s := range slices.Concat(o.Clusters[0].Shards, o.Clusters[1].Shards, []topology.Shard{o.Manager}) {
		if slices.ContainsFunc(s.Replicas, func(r topology.Replica) bool { return r.Outside || r.Node == edge.name && len(s.Replicas) > 1 }) {
			t.Errorf("%+v crosses the link", s)
		}
	}
	pullPoint := edge.PullPoint("t:x")
	before, began := w.bytes("main", "edge"), time.Now()
	for _, m := range w.nodes[:3] {
		for range 20 {
			text := ""
			for len(text) < size {
				text += rand.Text()
			}
			m.Publish("t:x", text)
		}
	}
	edge.collect(pullPoint, 60)
	// Base32 compresses to five eighths. Only a lower bound on the time is safe from a busy machine.
	if bytes, took := w.bytes("main", "edge")-before, time.Since(began); bytes < 60*size*5/8 || took.Seconds() < 0.9*60*size*5/8/bandwidth {
		t.Errorf("%d bytes have crossed in %v", bytes, took)
	}
}

func TestBadOverlayInputSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	n, w := serve(t), newWAN(t)
	for cause, args := range map[string][]string{
		"name a topic":            {"trace"},
		"topic":                   {"trace", "a//"},
		"name a cluster":          {"cluster", "lose"},
		"there is no cluster":     {"cluster", "lose", "atlantis"},
		"cannot be declared lost": {"cluster", "lose", "default"},
		"no data folder":          {"cluster", "salvage", t.TempDir()},
		"in use":                  {"cluster", "salvage", n.data},
		"needs no recovery":       {"manager", "recover"},
		"unknown command":         {"cluster", "loose", "default"},
		"neither mesh nor star":   {"serve", "--routing", "ring"},
		"is not of the form":      {"serve", "--peer-proxy", "socks5://me:" + proxyPassword + "@proxy"},
		"not a rule for two":      {"serve", "--link-costs", "east=5ms"},
	} {
		if args[0] != "serve" && cause != "unknown command" {
			args = append(args, "--url", n.URL)
		}
		p := launch(t, "", args...)
		if p.fails(cause); strings.Contains(p.stderr.String(), proxyPassword) {
			t.Errorf("a password is shown: %s", p.stderr.String())
		}
	}
	w.addTo("hub")
	w.plan("--peer-proxy", strings.Replace(w.proxies["hub"], proxyPassword, "wrong", 1), "--join", freeAddress(t), "--join-timeout", "1s").begin().fails("407")
}

// Its peers' proxies refuse to connect to it, as NAT would.
func TestASiteThatCannotBeDialledFindsThatOut(t *testing.T) {
	t.Parallel()
	w := newWAN(t, "--managers", "1", "--link-bandwidth", "shp/*=1MB")
	hub := w.addTo("hub", "--placement", "hub=isolated")
	ship := []*member{w.addTo("ship", "--roles", "routing"), w.addTo("ship", "--roles", "access")}
	for _, m := range ship {
		w.mu.Lock()
		delete(w.clusterAt, m.peer)
		w.mu.Unlock()
		m.kill()
		m.begin()
	}
	w.settle()
	w.addTo("late")
	o := w.settle() // for which the late one must reach the node that is not the head too
	Equal(t, "the warnings", o.Warnings, "link-bandwidth names the cluster shp, which has not joined")
	ship[1].says("other nodes cannot dial this one")
	hub.says("shp")
}
