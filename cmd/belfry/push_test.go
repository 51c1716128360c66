package main

import (
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestABacklogArrivesInOrderWhenTheConsumerReturns(t *testing.T) {
	t.Parallel()
	n, consumer, address := serve(t), NewConsumer(t, nil), freeAddress(t)
	subscription := n.Subscribe("http://"+address, "t:a")
	for _, text := range Numbers(0, 1000) {
		n.Publish("t:a", text)
	}
	n.says("cannot deliver.*connection refused")
	if got := n.describe(subscription); got.Backlog != 1000 || got.Failures == 0 || !strings.Contains(got.LastError, "refused") {
		t.Errorf("while it is down: %+v", got)
	}

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: consumer.Handler(nil), ReadHeaderTimeout: waittest.Patience}
	defer server.Close()
	go func() { _ = server.Serve(listener) }()
	consumer.Expect(Numbers(0, 1000)...)
	n.says("the consumer is back")
	n.awaitMetric("messages_delivered_total", 1000)
}

func TestAHangingConsumerDelaysNoOther(t *testing.T) {
	t.Parallel()
	n := serve(t, "--push-timeout", "1h")
	var hanging atomic.Int32
	consumer := NewConsumer(t, func(_ http.ResponseWriter, d Delivery) bool {
		if d.Request.URL.Path == "/hang" {
			hanging.Add(1)
			<-d.Request.Context().Done()
		}
		return d.Request.URL.Path != "/hang"
	})
	for range 50 { // on the same host and port as the one that works
		n.Subscribe(consumer.URL+"/hang", "t:a")
	}
	n.Subscribe(consumer.URL+"/well", "t:a")
	n.Publish("t:a", "0")
	waittest.For(t, "the others to hang", func() bool { return hanging.Load() == 50 })
	for _, text := range Numbers(1, 200) {
		n.Publish("t:a", text)
	}
	consumer.Expect(Numbers(0, 200)...)
	if got := hanging.Load(); got != 50 {
		t.Errorf("%d requests in flight for 50 subscriptions", got)
	}
}

func TestManyBusySubscriptionsTakeTurnsAndKeepTheirOrder(t *testing.T) {
	t.Parallel()
	n, consumer := serve(t), NewConsumer(t, nil)
	bySubscription := map[string][]soap.Notification{}
	for range 150 {
		bySubscription[n.Subscribe(consumer.URL, "t:a", Policy("<belfry:MaxBatch>2</belfry:MaxBatch>"))] = nil
		n.Subscribe("http://127.0.0.1:1/", "t:a")
	}
	n.Publish("t:a", Numbers(0, 10)...)
	for _, m := range consumer.Await(1500) {
		bySubscription[m.Subscription.Address] = append(bySubscription[m.Subscription.Address], m)
	}
	for address, messages := range bySubscription {
		Equal(t, address, Texts(messages), Numbers(0, 10)...)
	}
}

func TestBatchesAreBounded(t *testing.T) {
	t.Parallel()
	n := serve(t)
	sizes := func(topic, policy string, texts []string) (counts []int) {
		consumer := NewConsumer(t, nil)
		n.Subscribe(consumer.URL, topic, policy)
		n.Publish(topic, texts...)
		consumer.Expect(texts...)
		for _, d := range consumer.Deliveries() {
			if counts = append(counts, len(d.Messages)); len(d.Doc) > 1<<20 && len(d.Messages) > 1 {
				t.Errorf("%d messages in %d bytes", len(d.Messages), len(d.Doc))
			}
		}
		return counts
	}
	Equal(t, "by count", sizes("t:a", "", Numbers(0, 250)), 100, 100, 50)
	Equal(t, "as asked", sizes("t:b", Policy("<belfry:MaxBatch>1</belfry:MaxBatch>"), Numbers(0, 3)), 1, 1, 1)
	large := strings.Repeat("x", 400<<10)
	Equal(t, "by size", sizes("t:c", "", []string{large, large, large, strings.Repeat(large, 20), "small"}), 2, 1, 1, 1)
}

func TestARetryIsTheSameRequestAndHonoursRetryAfter(t *testing.T) {
	t.Parallel()
	n := serve(t, "--push-timeout", "2s")
	var mu sync.Mutex
	var times []time.Time
	consumer := NewConsumer(t, func(w http.ResponseWriter, d Delivery) bool {
		mu.Lock()
		times = append(times, time.Now())
		try := len(times)
		mu.Unlock()
		switch try {
		case 1:
			<-d.Request.Context().Done()
		case 2:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			w.WriteHeader(http.StatusNotFound)
		}
		return try > 3
	})
	n.Subscribe(consumer.URL, "t:a")
	n.Publish("t:a", "1", "2")
	n.says("no reply within 2s")
	n.Publish("t:a", "3")
	consumer.Await(3)
	tries := consumer.Deliveries()
	for _, d := range tries[1:4] {
		if string(d.Doc) != string(tries[0].Doc) {
			t.Errorf("first\n%s\nthen\n%s", tries[0].Doc, d.Doc)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if waited := times[2].Sub(times[1]); waited < time.Second {
		t.Errorf("tried again after %v", waited)
	}
}

func TestARejectedMessageGoesToTheDeadLettersAndTheRestGoOn(t *testing.T) {
	t.Parallel()
	n := serve(t)
	var alone atomic.Int32
	consumer := NewConsumer(t, func(w http.ResponseWriter, d Delivery) bool {
		texts := Texts(d.Messages)
		if slices.Equal(texts, []string{"13"}) {
			alone.Add(1)
		}
		switch {
		case slices.Contains(texts, "13"):
			w.WriteHeader(http.StatusInternalServerError)
			_, _ = io.WriteString(w, n.Envelope("<s:Fault><faultcode>s:Client</faultcode><faultstring>unlucky</faultstring></s:Fault>"))
		case slices.Contains(texts, "40"):
			w.WriteHeader(http.StatusBadRequest)
		default:
			return true
		}
		return false
	})
	subscription := n.Subscribe(consumer.URL, "t:a")
	n.Publish("t:a", Numbers(0, 60)...)
	consumer.Expect(slices.Concat(Numbers(0, 13), Numbers(14, 40), Numbers(41, 60))...)
	n.awaitMetric("messages_delivered_total", 58)
	n.says("dead letters.*unlucky")
	n.crash()

	first := api[page[deadLetter]](n, apiPath(subscription)+"/dead-letters?limit=1")
	second := api[page[deadLetter]](n, apiPath(subscription)+"/dead-letters?after="+first.Next)
	contains(t, "the first", first.Items[0].Reason+first.Items[0].Payload+first.Items[0].Topic, "unlucky", ">13<", "{urn:t}a")
	contains(t, "the second", second.Items[0].Reason+second.Items[0].Payload, "400", ">40<")
	if got := n.describe(subscription); got.DeadLettered != 2 || got.Backlog != 0 || alone.Load() != 3 || second.Next != "" {
		t.Errorf("%+v after %d tries, and then %+v", got, alone.Load(), second)
	}
}

func TestAFullMailboxEvictsItsOldestUntilTheQuotaIsLifted(t *testing.T) {
	t.Parallel()
	n, consumer := serve(t, "--mailbox-quota", "10KiB"), NewConsumer(t, nil)
	subscription := n.Subscribe(consumer.URL, "t:a")
	Ask[*soap.PauseSubscriptionResponse](n.Client, subscription, "<wsnt:PauseSubscription/>")
	n.Publish("t:a", Numbers(0, 100)...)
	evicted := n.describe(subscription).Evicted
	if evicted < 50 || evicted > 95 || n.metric("messages_evicted_total") != float64(evicted) {
		t.Fatalf("%d evicted", evicted)
	}
	n.says("WARN.*evicted.*subscription=.* messages=" + Numbers(evicted, evicted+1)[0])

	n.set(`{"mailbox-quota": "unlimited"}`)
	n.crash()
	n.Publish("t:a", Numbers(100, 300)...)
	Ask[*soap.ResumeSubscriptionResponse](n.Client, subscription, "<wsnt:ResumeSubscription/>")
	consumer.Expect(Numbers(evicted, 300)...)
}

func TestLoweringTheDiskBudgetEvictsAtOnce(t *testing.T) {
	t.Parallel()
	n := serve(t)
	n.PullPoint("t:a")
	n.Publish("t:a", Numbers(0, 10_000)...)
	n.set(`{"disk-budget": "100KiB"}`)
	waittest.For(t, "eviction", func() bool { return n.metric("backlog_messages") < 500 })
}

func TestAMessageExpiresAndIsCounted(t *testing.T) {
	t.Parallel()
	n := serve(t, "--message-lifetime", "100ms")
	subscription := n.Subscribe("http://"+freeAddress(t), "t:a")
	n.Publish("t:a", "1", "2")
	n.says("WARN.*expired.* messages=2")
	if got := n.describe(subscription); got.Expired != 2 || got.Backlog != 0 {
		t.Errorf("got %+v", got)
	}
}
