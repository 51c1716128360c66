package main

import (
	"context"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/wsn/retry"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestLostNodesAndSitesAreToldOfOnce(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "east east east west", "--placement", "west=isolated", "--quiet-after", "4s", "--mailbox-quota", "16KiB")
	founder, second, west := w.nodes[0], w.nodes[1], w.nodes[3]
	atFounder, atSecond, atWest := followEvents(founder.node), followEvents(second.node), followEvents(west.node)
	all := []eventLog{atFounder, atSecond, atWest}

	// Both register at the home that fails over. One keeps sending, to another.
	founder.Select(founder.Broker(), register("urn:busy"), registrationAddress)
	silent := path.Base(founder.Select(founder.Broker(), register("urn:silent"), registrationAddress)[0])
	ctx, stop := context.WithCancel(t.Context())
	var sending sync.WaitGroup
	defer sending.Wait()
	defer stop()
	sending.Go(func() {
		for retry.Wait(ctx, 100*time.Millisecond) == nil {
			_, _ = second.Try(second.Broker(), second.Envelope(notifyAs("urn:busy"))) // one that fails is a short silence
		}
	})

	founder.kill() // which has led the manager, the gateway and its own home
	s := west.awaitProblem("node-down", "n1 of east")
	Equal(t, "the counts", []int{s.Counts.Clusters, s.Counts.Nodes, s.Counts.NodesAlive}, 2, 4, 3)
	for _, events := range all {
		Equal(t, "its cluster", []string{events.await("node/lost", "node", "n1")["cluster"]}, "east")
		events.await("publisher/quiet", "registration", silent)
	}
	second.awaitMetric(`peer_up{peer="n1"}`, 0)
	founder.begin()
	for _, events := range all {
		events.await("node/back", "node", "n1")
	}

	west.Subscribe(NewConsumer(t, nil).URL, "t:far")
	waittest.For(t, "the manager, which the founder takes back", func() bool {
		status, _ := second.request(http.MethodPatch, "/api/v1/settings", `{"message-lifetime": "12s"}`)
		return status == http.StatusOK
	})
	w.cut(true, "west", "east")
	for range 4 {
		second.Publish("t:far", strings.Repeat("x", 6000))
	}
	second.awaitProblem("link-backlog", "to the gateway of west")
	atSecond.await("cluster/lost", "cluster", "west")
	atFounder.await("cluster/lost", "cluster", "west")
	Equal(t, "who says so", []string{atWest.await("cluster/lost", "cluster", "east")["from"]}, "west")
	began := time.Now()
	if s := west.awaitProblem("cluster-down", "east"); len(problemsOf(s, "node-down"))+len(problemsOf(s, "shard-down")) > 0 || time.Since(began) > 5*time.Second {
		t.Errorf("after %v: %+v", time.Since(began), s)
	}
	west.awaitProblem("manager-down", "messages flow")

	atFounder.await("messages/evicted", "cluster", "west") // which only the gateway has seen
	second.awaitProblem("messages-evicted", "the link from the gateway of east to the gateway of west")

	w.cut(false, "west", "east")
	atFounder.await("cluster/back", "cluster", "west")
	atSecond.await("cluster/back", "cluster", "west")
	atWest.await("cluster/back", "cluster", "east")
	for i, events := range all {
		Equal(t, "nodes lost", events.values("node/lost", "node"), "n1")
		Equal(t, "nodes back", events.values("node/back", "node"), "n1")
		Equal(t, "clusters lost", events.values("cluster/lost", "cluster"), []string{"west", "west", "east"}[i])
		Equal(t, "quiet publishers", events.values("publisher/quiet", "registration"), silent)
	}

	founder.kill()
	w.nodes[2].kill()
	contains(t, "the advice", problemsOf(second.awaitProblem("shard-down", "of n2"), "shard-down")[0].Advice, "start or reconnect")
}
