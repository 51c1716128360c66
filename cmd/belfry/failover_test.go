package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestKillingAnyNodeUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	first, second := c.add("--manager-priority", "1"), c.add()
	c.add()
	c.settle()
	consumer := NewConsumer(t, nil)
	second.Subscribe(consumer.URL, "t:load")
	pullPoint, tr := first.PullPoint("t:load"), startTraffic(t, c.urls()...)

	var ledger Ledger
	for round, victim := range c.nodes {
		Equal(t, "the manager's leader", []string{c.settle().Manager.Leader}, first.name)
		ctx, stop := context.WithCancel(t.Context())
		goal := ledger.Count() + 100
		wait := ledger.Load(first.Client, uint64(round), func() bool { return ctx.Err() == nil })
		waittest.For(t, "load", func() bool { return ledger.Count() >= goal })
		victim.kill()
		tr.flows()
		stop()
		wait()
		victim.begin()
		Equal(t, "the leader of its home", []string{homeOf(c.settle(), victim.name).Leader}, victim.name)
	}
	tr.wasExact()
	ledger.Check(first.Client, consumer, pullPoint)
}

func TestABackupTakesOverWithAllThatAHomeHad(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	owner, other := c.nodes[0], c.nodes[1]
	down := make(chan struct{})
	consumer := NewConsumer(t, func(w http.ResponseWriter, _ Delivery) bool {
		select {
		case <-down:
			return true
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
			return false
		}
	})
	subscription, pullPoint := owner.Subscribe(consumer.URL, "t:a"), owner.PullPoint("t:a")
	registration := owner.Select(owner.Broker(), register("urn:me", "t:a"), registrationAddress)[0]
	owner.Publish("t:a", "undelivered")
	owner.kill()
	close(down)

	consumer.Expect("undelivered")
	other.Accepted(other.via(registration), Notify("t:a", "registered"))
	other.Publish("t:a", "later")
	consumer.Expect("undelivered", "registered", "later")
	Equal(t, "pulled", c.nodes[2].collect(pullPoint, 3), "undelivered", "registered", "later")
	other.Select(other.via(subscription), Renew("PT1H"), "/*")
	if o := other.topology(); o.Settled || !homeOf(o, owner.name).Degraded || o.Nodes()[0].Alive {
		t.Errorf("a dead node does not show: %+v", o)
	}
	waittest.For(t, "another head", func() bool { head := other.topology().Clusters[0].Head; return head != "" && head != owner.name })
}

func TestWithoutAQuorumAWriteGetsARetryableFault(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	last := c.nodes[0]
	pullPoint := last.PullPoint("t:a")
	c.nodes[1].kill()
	c.nodes[2].kill()
	if reply := last.Post(last.Broker(), Notify("t:a", "unknown")); reply.Status != http.StatusServiceUnavailable || reply.Fault().Code != wsn.Receiver {
		t.Fatalf("right after the loss: %d %s", reply.Status, reply.Doc)
	}
	last.await(http.StatusServiceUnavailable, "/readyz")
	wantBusy(t, last.Post(last.Broker(), Notify("t:a", "refused")), "majority")
	c.nodes[1].begin()
	last.await(http.StatusOK, "/readyz")
	last.Publish("t:a", "taken")
	Equal(t, "stored", slices.DeleteFunc(last.Drain(pullPoint), func(text string) bool { return text == "unknown" }), "taken")
}

func TestTheSDKLeavesANodeThatHangs(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	front := c.balance().URL
	tr := startTraffic(t, append(c.urls(), front, front)...)
	c.nodes[1].pause()
	// Long before a request would time out.
	ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
	defer cancel()
	if _, err := tr.Flow(ctx); err != nil {
		t.Fatal(err)
	}
	c.nodes[1].resume()
	c.settle()
	tr.wasExact()
}

func TestTheSDKGivesUpARequestThatABalancerSendsToANodeKnownToBeDown(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	up := c.nodes[0]
	c.nodes[2].kill()
	waittest.For(t, "the death to be known", func() bool {
		_, guide := up.request(http.MethodGet, "/wsn/NotificationBroker?nodes", "")
		return strings.Contains(guide, `"down":["n3"]`)
	})
	var posts atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(up.URL)))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && posts.Add(1) == 1 {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	defer front.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second) // before a request would time out
	defer cancel()
	if err := connect(front.URL).Publish(ctx, sdk.Text("a", "1")); err != nil {
		t.Fatal(err)
	}
}

func TestTheSDKIsDirectedToTheNodeThatTookOver(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	var log output
	client := must(sdk.New(c.nodes[0].URL, sdk.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))))
	publish(t, client, "before")
	c.nodes[0].kill()
	waittest.For(t, "requests to go straight to the new leader", func() bool {
		leader := homeOf(c.nodes[1].topology(), "n1").Leader
		publish(t, client, "after")
		i := slices.IndexFunc(c.nodes, func(m *member) bool { return m.name == leader })
		return i > 0 && strings.HasSuffix(log.String(), "node="+c.nodes[i].URL+"\n")
	})
}

func TestTheSDKFailsOverWhenOnlyALoadBalancerIsReachable(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	front := c.balance()
	walled := &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if "http://"+address != front.URL { // as a firewall that drops packets
			<-t.Context().Done()
			return nil, errors.New("timed out")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}}
	client := must(sdk.New(front.URL, sdk.WithHTTPClient(walled), sdk.WithLogger(slog.New(slog.DiscardHandler))))
	var in inbox
	must(client.Subscribe(t.Context(), "a", in.handle))
	published := make(chan int)
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		count := 0
		for ; ctx.Err() == nil && client.Publish(t.Context(), sdk.Text("a", Numbers(count, count+1)[0])) == nil; count++ {
			continue
		}
		published <- count
	}()
	goesOn := func() {
		goal := len(in.all()) + 20
		waittest.For(t, "messages", func() bool { return len(in.all()) >= goal })
	}
	for _, victim := range c.nodes {
		goesOn()
		victim.kill()
		goesOn()
		victim.begin()
		c.settle()
	}
	stop()
	count := waittest.Receive(t, "the publisher", published)
	waittest.For(t, "all messages", func() bool { return len(in.all()) >= count })
	Equal(t, "handled", in.all(), Numbers(0, count)...)
}

func TestASubscriptionShowsTheHomesThatItHasNotReached(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, "--backups", "0")
	up, down := c.nodes[0], c.nodes[1]
	missing := homeOf(up.topology(), down.name).Name
	pullPoint := down.PullPoint("t:a")
	down.kill()
	var in inbox
	s := must(connect(up.URL).Subscribe(t.Context(), "a", in.handle))
	Equal(t, "in the response", up.Select(up.Broker(), Subscribe(up.PullPoint(), "t:b"), "//*[local-name()='Unreached']"), missing)
	Equal(t, "in the API", api[struct{ Unreached []string }](up.node, apiPath(s.Address())).Unreached, missing)
	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := s.WaitConfirmed(brief); !errors.Is(err, sdk.ErrUnavailable) {
		t.Errorf("confirmed while a home is down: %v", err)
	}
	up.Publish("t:a", "kept for it")

	down.begin()
	if err := s.WaitConfirmed(t.Context()); err != nil {
		t.Fatal(err)
	}
	publish(t, connect(down.URL), "1")
	waittest.For(t, "the message", func() bool { return slices.Equal(in.all(), []string{"1"}) })
	Equal(t, "pulled", down.collect(pullPoint, 1), "kept for it")
}

func TestABackupWithAFullDiskRefusesMessages(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	owner, backup := c.nodes[0], c.nodes[2]
	pullPoint := owner.PullPoint("t:a")
	owner.Publish("t:a", "before")
	backup.kill()
	backup.begin("--min-free-disk", "1000TiB")
	waittest.For(t, "a refusal", func() bool {
		return strings.Contains(string(owner.Post(owner.Broker(), Notify("t:b", "x")).Doc), "backup node n3 is nearly full")
	})
	Equal(t, "drained meanwhile", owner.Drain(pullPoint), "before")
}

func TestALeaderThatWasPausedCallsNoResourceUnknown(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	other, paused := c.nodes[0], c.nodes[1]
	home := homeOf(other.topology(), paused.name).Name
	paused.pause()
	var pullPoint string
	waittest.For(t, "a backup to take over", func() bool {
		reply := other.Post(other.Broker()+"?home="+home, "<wsnt:CreatePullPoint/>")
		pullPoint = strings.TrimPrefix(strings.Join(XPath(t, reply.Doc, "//wsa:Address"), ""), other.URL)
		return reply.Status == http.StatusOK
	})
	var waiting []net.Conn
	for range 20 {
		doc := other.Envelope("<wsnt:GetMessages/>")
		waiting = append(waiting, paused.dial(strings.Replace(postHead(len(doc)), "/wsn/NotificationBroker", pullPoint, 1)+doc))
	}
	paused.resume()
	for _, conn := range waiting {
		if reply := answer(t, conn); strings.Contains(reply, "ResourceUnknown") {
			t.Fatal(reply)
		}
	}
}

func TestTheSDKLearnsOfTheClusterEvenIfItsFirstQuestionIsCutOff(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	var questions atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(c.nodes[1].URL)))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && questions.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	client := connect(front.URL)
	waittest.For(t, "a second question", func() bool { publish(t, client, "before"); return questions.Load() > 1 })
	front.Close()
	publish(t, client, "after")
}
