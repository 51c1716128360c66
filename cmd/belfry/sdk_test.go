package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connect(address string) *sdk.Client {
	return must(sdk.New(address, sdk.WithLogger(slog.New(slog.DiscardHandler))))
}

func publish(t *testing.T, client *sdk.Client, texts ...string) {
	t.Helper()
	publisher := client.NewPublisher()
	for _, text := range texts {
		if err := publisher.Publish(t.Context(), sdk.Text("a", text)); err != nil {
			t.Fatal(err)
		}
	}
	if err := publisher.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// inbox is a handler that remembers what it has handled.
type inbox struct {
	mu    sync.Mutex
	texts []string
	// before, if set, may fail a message.
	before func(text string) error
}

func (in *inbox) handle(_ context.Context, m wsn.Message) error {
	text, _ := sdk.TextOf(m)
	if in.before != nil {
		if err := in.before(text); err != nil {
			return err
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.texts = append(in.texts, text)
	return nil
}

func (in *inbox) all() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.texts)
}

func (in *inbox) expect(t *testing.T, texts ...string) {
	t.Helper()
	waittest.For(t, "the handler", func() bool { return len(in.all()) >= len(texts) })
	Equal(t, "handled", in.all(), texts...)
}

// subscribe returns what stops the subscription and waits for it.
func (in *inbox) subscribe(t *testing.T, client *sdk.Client, options ...sdk.SubscribeOption) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	s := must(client.Subscribe(ctx, "a", in.handle, options...))
	return func() {
		cancel()
		if err := s.Wait(); err != nil {
			t.Error(err)
		}
	}
}

func TestTheSDKAddsNoDuplicateWhenRepliesAreLost(t *testing.T) {
	t.Parallel()
	n := serve(t)
	var requests atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(n.URL)))
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy.ModifyResponse = func(*http.Response) error {
		if requests.Add(1)%3 == 1 {
			return errors.New("lost")
		}
		return nil
	}
	lossy := httptest.NewServer(proxy)
	defer lossy.Close()
	client, in := connect(lossy.URL), new(inbox)
	defer in.subscribe(t, client)()
	for _, text := range Numbers(0, 20) {
		if err := client.Publish(t.Context(), sdk.Text("a", text)); err != nil {
			t.Fatal(err)
		}
	}
	publish(t, client, Numbers(20, 1000)...)
	in.expect(t, Numbers(0, 1000)...)
	if n.metric("messages_repeated_total") == 0 || n.metric("subscriptions") != 1 || n.metric("pullpoints") != 1 {
		t.Errorf("%v repeats, %v subscriptions", n.metric("messages_repeated_total"), n.metric("subscriptions"))
	}
}

func TestTheSDKRidesOutCrashes(t *testing.T) {
	t.Parallel()
	n, in := serve(t), new(inbox)
	client := connect(n.URL)
	defer in.subscribe(t, client)()
	publisher, texts := client.NewPublisher(), Numbers(0, 6000)
	for i, text := range texts {
		if err := publisher.Publish(t.Context(), sdk.Text("a", text)); err != nil {
			t.Fatal(err)
		}
		if i%2000 == 1999 {
			waittest.For(t, "deliveries", func() bool { return len(in.all()) > i-1900 })
			n.crash()
		}
	}
	if err := publisher.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	in.expect(t, texts...)
}

func TestAPublisherBatchesAndReportsOnlyWhatWasRefused(t *testing.T) {
	t.Parallel()
	n, in := serve(t, "--max-depth", "8"), new(inbox)
	client := connect(n.URL)
	defer in.subscribe(t, client)()
	publisher := client.NewPublisher()
	n.kill() // so that they all queue up
	for _, text := range Numbers(0, 400) {
		m := sdk.Text("a", text)
		if text == "100" {
			m = sdk.XML("a", []byte(nested(9)))
		}
		if err := publisher.Publish(t.Context(), m); err != nil {
			t.Fatal(err)
		}
	}
	n.start("--max-depth", "8")
	if publisher.Flush(t.Context()) == nil {
		t.Error("Flush is content")
	}
	var failed *sdk.PublishError
	if err := publisher.Close(t.Context()); !errors.As(err, &failed) || failed.Count != 1 || !errors.As(err, new(*wsn.Fault)) ||
		string(failed.Failures[0].Message.Payload.XML) != nested(9) {
		t.Fatalf("got %v", err)
	}
	in.expect(t, slices.Concat(Numbers(0, 100), Numbers(101, 400))...)
	if requests := n.metric(`soap_requests_total{operation="Notify",status="202"}`); requests > 20 {
		t.Errorf("%v requests", requests)
	}
}

// moody fails "flaky" once, and "bad", "panic" and "hopeless" always.
func moody(tries *sync.Map) *inbox {
	return &inbox{before: func(text string) error {
		count, _ := tries.LoadOrStore(text, new(atomic.Int32))
		switch try := count.(*atomic.Int32).Add(1); {
		case text == "flaky" && try == 1, text == "bad":
			return fmt.Errorf("%s, try %d", text, try)
		case text == "panic":
			panic("oh no")
		case text == "hopeless":
			return sdk.Permanent(fmt.Errorf("%s, try %d", text, try))
		}
		return nil
	}}
}

func TestAHandlersErrorMeansRetryAndThenDeadLetter(t *testing.T) {
	t.Parallel()
	n := serve(t)
	client, pulling, pushed := connect(n.URL), moody(new(sync.Map)), moody(new(sync.Map))
	defer pulling.subscribe(t, client, sdk.WithAttempts(3))()
	server := httptest.NewServer(sdk.NewConsumer(pushed.handle, sdk.WithAttempts(3)))
	defer server.Close()
	ctx, cancel := context.WithCancel(t.Context())
	push := must(client.SubscribePush(ctx, "a", server.URL))
	defer func() { cancel(); _ = push.Wait() }()

	publish(t, client, "first", "flaky", "bad", "hopeless", "panic", "last")
	pulling.expect(t, "first", "flaky", "last")
	pushed.expect(t, "first", "flaky", "last")
	n.awaitMetric("messages_dead_lettered_total", 6)
	for _, path := range []string{apiPath(push.Address()), "/pullpoints/" + api[page[resource]](n, "/pullpoints").Items[0].ID} {
		contains(t, path, fmt.Sprint(api[page[deadLetter]](n, path+"/dead-letters")), "bad, try 3", "hopeless, try 1", "oh no")
	}
}

func TestReplicasShareANamedSubscription(t *testing.T) {
	t.Parallel()
	n := serve(t)
	client := connect(n.URL)
	new(inbox).subscribe(t, client, sdk.WithName("billing"))()
	publish(t, client, Numbers(0, 500)...)
	n.crash()

	// The first replica sits on its message for many leases, and keeps it.
	holding, release := make(chan struct{}), make(chan struct{})
	slow, quick := &inbox{before: func(string) error { close(holding); <-release; return nil }}, new(inbox)
	stopSlow := slow.subscribe(t, client, sdk.WithName("billing"), sdk.WithLease(2*time.Second))
	waittest.Receive(t, "the first message", holding)
	stopQuick := quick.subscribe(t, client, sdk.WithName("billing"))
	quick.expect(t, Numbers(1, 500)...)
	pullPoint := n.URL + "/wsn/pullpoints/" + api[page[resource]](n, "/pullpoints").Items[0].ID
	Equal(t, "taken from a live replica", Texts(n.Pull(pullPoint, "<belfry:Wait>PT3S</belfry:Wait>")))
	waittest.For(t, "all but the unfinished one to be acknowledged", func() bool { return n.describe(pullPoint).Backlog == 1 })
	close(release)
	stopSlow()
	stopQuick()
	Equal(t, "between them", append(slow.all(), quick.all()...), Numbers(0, 500)...)
	if got := n.describe(pullPoint); got.Backlog != 0 || got.Name != "billing" {
		t.Errorf("got %+v", got)
	}
}

func TestASubscriptionRenewsItselfAndReportsItsEnd(t *testing.T) {
	t.Parallel()
	n, in := serve(t), new(inbox)
	client := connect(n.URL)
	s := must(client.Subscribe(t.Context(), "a", in.handle, sdk.WithLifetime(3*time.Second), sdk.WithName("brief")))
	waittest.For(t, "more than a lifetime of renewals", func() bool { return n.metric(`soap_requests_total{operation="Renew",status="200"}`) >= 8 })
	publish(t, client, "still here")
	in.expect(t, "still here")
	if err := client.Unsubscribe(t.Context(), "brief"); err != nil {
		t.Fatal(err)
	}
	if err := s.Wait(); !errors.Is(err, wsn.ResourceUnknown) || !strings.Contains(err.Error(), "has ended") {
		t.Errorf("got %v", err)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAClientsOptionsShapeItsRequests(t *testing.T) {
	t.Parallel()
	n, in := serve(t, "--pullpoint-path", "/old"), new(inbox)
	var asked sync.Map
	recording := &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		asked.Store(r.URL.Path, soap.VersionOf(r.Header.Get("Content-Type")))
		return HTTP.Transport.RoundTrip(r)
	})}
	client := must(sdk.New(n.URL, sdk.WithHTTPClient(recording), sdk.WithSOAP12(), sdk.WithPullPointURL(n.URL+"/old")))
	defer in.subscribe(t, client)()
	publish(t, client, "1")
	in.expect(t, "1")
	for path, want := range map[string]any{"/old": soap.V12, "/wsn/NotificationBroker": soap.V12, "/wsn/CreatePullPoint": nil} {
		if got, _ := asked.Load(path); got != want {
			t.Errorf("%s was asked in version %v, want %v", path, got, want)
		}
	}
}

func TestAReceiverGetsItsUnfinishedMessagesFirst(t *testing.T) {
	t.Parallel()
	n, in := serve(t), new(inbox)
	client := connect(n.URL)
	new(inbox).subscribe(t, client, sdk.WithName("billing"))()
	publish(t, client, "1", "2")
	// As a process does that then crashes.
	n.Pull(n.URL+"/wsn/pullpoints/"+api[page[resource]](n, "/pullpoints").Items[0].ID, AtMost(1), lease("me", "PT1H"))
	defer in.subscribe(t, client, sdk.WithName("billing"), sdk.WithReceiver("me"))()
	in.expect(t, "1", "2")
}

func TestASubscriptionCanAskForSubtopicsAndSmallBatches(t *testing.T) {
	t.Parallel()
	n, consumer := serve(t), NewConsumer(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	s := must(connect(n.URL).SubscribePush(ctx, "{urn:t}a", consumer.URL, sdk.WithSubtopics(true), sdk.WithMaxBatch(1)))
	defer func() { cancel(); _ = s.Wait() }()
	n.Publish("t:a/b", "1", "2", "3")
	if consumer.Expect("1", "2", "3"); len(consumer.Deliveries()) != 3 {
		t.Errorf("they came in %d requests", len(consumer.Deliveries()))
	}
}
