package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"

	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// plainLoad makes requests that must all succeed, with no second try.
func plainLoad(t *testing.T, url string) (progress, finish func()) {
	client, consumer := Client{T: t, URL: url}, NewConsumer(t, nil)
	subscription, pullPoint := client.Subscribe(consumer.URL, "t:plain"), client.PullPoint("t:plain")
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	repeat := func(request func(n int) (to, body string), got func(Reply)) {
		running.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				to, body := request(n)
				reply, err := client.Try(to, client.Envelope(body))
				if t.Context().Err() == nil && (err != nil || reply.Status/100 != 2) {
					t.Errorf("a request has failed: %v %d %s", err, reply.Status, reply.Doc)
				}
				if err != nil || reply.Status/100 != 2 {
					return
				}
				got(reply)
			}
		})
	}
	var published int
	var pulled []string
	repeat(func(n int) (string, string) { return client.Broker(), Notify("t:plain", fmt.Sprint(n)) }, func(Reply) { published++ })
	repeat(func(int) (string, string) { return subscription, Renew("PT1H") }, func(Reply) {})
	repeat(func(int) (string, string) {
		return pullPoint, Element("wsnt:GetMessages", "<belfry:Wait>PT1S</belfry:Wait>")
	}, func(reply Reply) { pulled = append(pulled, XPath(t, reply.Doc, "//t:m")...) })
	t.Cleanup(running.Wait)
	progress = func() { consumer.Await(len(consumer.Taken()) + 20) }
	return progress, func() {
		stop()
		running.Wait()
		want := slices.Sorted(slices.Values(Numbers(0, published)))
		waittest.For(t, "all to be pulled", func() bool { pulled = append(pulled, client.Drain(pullPoint)...); return len(pulled) >= published })
		Equal(t, "pulled", slices.Sorted(slices.Values(pulled)), want...)
		waittest.For(t, "all to be pushed", func() bool {
			return slices.Equal(slices.Compact(slices.Sorted(slices.Values(Texts(consumer.Taken())))), want)
		})
	}
}

func TestRestartingAllNodesInTurnFailsNoRequest(t *testing.T) {
	c := startCluster(t, 3, slices.Concat(steady, []string{"--stop-delay", "2s"})...)
	tr := startTraffic(t, c.urls()...)
	progress, finish := plainLoad(t, c.balance().URL)
	for _, m := range c.nodes {
		progress()
		Equal(t, "the exit status", []int{m.signal(syscall.SIGTERM)}, 0)
		for _, s := range c.running()[0].topology().Clusters[0].Shards {
			if s.Leader == "" {
				t.Errorf("%s has stopped without handing over %s", m.name, s.Name)
			}
		}
		progress()
		m.begin()
		c.settle()
	}
	finish()
	tr.wasExact()
}

func TestDrainingAndRemovingANodeFailsNoRequest(t *testing.T) {
	c := startCluster(t, 4, steady...)
	leaving, other := c.nodes[0], c.nodes[1]
	pullPoint := leaving.PullPoint("t:a")
	leaving.Publish("t:a", "kept")
	tr := startTraffic(t, c.urls()...)
	progress, finish := plainLoad(t, c.balance().URL)

	other.order(http.MethodPost, "n1/drain", http.StatusOK, "")
	o := c.settle()
	for _, s := range append(o.Clusters[0].Shards, o.Manager) {
		if s.Leader == leaving.name {
			t.Errorf("a drained node leads %s", s.Name)
		}
	}
	Equal(t, "drained", []int{leaving.status("/readyz"), int(leaving.metric("homes_led"))}, 503, 0)
	progress()
	other.order(http.MethodPost, "n1/resume", http.StatusOK, "")
	Equal(t, "resumed", []string{homeOf(c.settle(), "n1").Leader, fmt.Sprint(leaving.status("/readyz"))}, "n1", "200")
	progress()

	other.order(http.MethodDelete, "n9", http.StatusNotFound, "there is no node")
	other.order(http.MethodDelete, "n1", http.StatusOK, "")
	other.order(http.MethodPost, "n1/resume", http.StatusConflict, "cannot be undone")
	leaving.succeeds()
	other.says(`(?s)a node is drained.*a node has resumed.*a node is leaving.*a node has left`)
	before := o.Nodes()[1:]
	o = c.settle()
	for i, n := range o.Nodes() { // or its publishers' messages would overtake each other
		Equal(t, "the home of "+n.Name, []string{n.Home}, before[i].Home)
	}
	for _, s := range append(o.Clusters[0].Shards, o.Manager) {
		Equal(t, "the voters of "+s.Name, voters(s), "n2", "n3", "n4")
	}
	progress()
	finish()
	tr.wasExact()
	Equal(t, "pulled", other.collect(pullPoint, 1), "kept")
	leaving.begin().fails("has been removed from the overlay")

	c.add("--join", other.peer)
	if now := c.settle(); len(now.Clusters[0].Shards) != len(o.Clusters[0].Shards) || homeOf(now, "n5").Leader != "n5" {
		t.Errorf("a new node has not taken the home that was to spare: %+v", now.Clusters[0])
	}
}

func TestANodeThatWasRemovedWhileDownIsLockedOut(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	first, gone := c.nodes[0], c.nodes[2]
	pullPoint := gone.PullPoint("t:a")
	gone.kill()
	first.order(http.MethodDelete, "n3", http.StatusOK, "")
	if o := c.settle(); len(o.Nodes()) != 2 || len(voters(o.Manager)) != 1 {
		t.Errorf("after the removal: %+v", o)
	}
	gone.begin().fails("has been removed from the overlay")
	first.Publish("t:a", "1")
	Equal(t, "pulled", first.collect(pullPoint, 1), "1")
}

func TestAHomeThatCannotBeSavedIsGivenUpOnlyByForce(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, "--backups", "0", "--managers", "1", "--election-timeout", "200ms")
	first, gone := c.nodes[0], c.nodes[1]
	pullPoint := gone.PullPoint("t:a")
	gone.kill()
	first.Publish("t:a", "for nobody")
	first.order(http.MethodDelete, "n2", http.StatusConflict, "force=true")
	first.says("has no leader.*start or reconnect n2, or give it up")
	contains(t, "the topology", homeOf(first.topology(), "n2").Problem, "force=true")
	first.order(http.MethodDelete, "n2?force=true", http.StatusOK, "")
	first.says("WARN.*a shard has been given up")
	c.settle()
	first.awaitMetric("messages_discarded_total", 1)
	first.Refused(first.via(pullPoint), "<wsnt:GetMessages/>", "ResourceUnknownFault", "")
	first.order(http.MethodDelete, "n1", http.StatusConflict, "no other node could take")
	first.order(http.MethodPost, "n1/drain", http.StatusConflict, "no other node is left")
}
