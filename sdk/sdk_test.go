package sdk_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// The tests that need a real broker are with the program's, in cmd/belfry.

func connect(t *testing.T, url string) *sdk.Client {
	t.Helper()
	client, err := sdk.New(url, sdk.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestAnErrorSaysWhetherTheMessageMayBeStored(t *testing.T) {
	fault := func(f *wsn.Fault, status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			(&soap.Envelope{Body: &soap.Fault{Fault: f}}).Write(w, status)
		}
	}
	for name, c := range map[string]struct {
		broker      http.HandlerFunc
		want        error
		maybeStored bool
	}{
		"refused":  {fault(wsn.InvalidTopicExpression.Faultf("no"), 500), wsn.InvalidTopicExpression, false},
		"busy":     {fault(&wsn.Fault{}, 503), sdk.ErrUnavailable, false},
		"deposed":  {fault(&wsn.Fault{OutcomeUnknown: true}, 503), sdk.ErrUnavailable, true},
		"cut off":  {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, sdk.ErrUnavailable, true},
		"moved":    {http.RedirectHandler("/elsewhere", http.StatusFound).ServeHTTP, nil, false},
		"web page": {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Welcome</html>") }, nil, true},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		server := httptest.NewServer(c.broker)
		// The SDK logs its second failure, and is then between two tries.
		client, _ := sdk.New(server.URL, sdk.WithLogger(slog.New(slog.NewTextHandler(writerFunc(cancel), nil))))
		err := client.Publish(ctx, sdk.Text("a", "x"))
		server.Close()
		if c.want == nil && !errors.As(err, new(*sdk.HTTPError)) || c.want != nil && !errors.Is(err, c.want) || errors.Is(err, sdk.ErrMaybeStored) != c.maybeStored {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) { f(); return len(p), nil }

func TestBadMessagesAreNeverSent(t *testing.T) {
	broker := NewConsumer(t, nil)
	for cause, m := range map[string]wsn.Message{
		"pattern":    sdk.Text("a/*", "x"),
		"U+0000":     sdk.Text("a", "a\x00"),
		"no root":    {Topic: "a"},
		"end tag":    sdk.XML("a", []byte("<a/></wsnt:Message>")),
		"declared":   sdk.XML("a", []byte("<wsnt:a/>")),
		"key":        {Key: "\xff", Payload: sdk.Text("", "x").Payload},
		"producer r": {Payload: sdk.Text("", "x").Payload, Producer: &wsn.Endpoint{Parameters: []wsn.Element{{XML: []byte("<")}}}},
	} {
		if err := connect(t, broker.URL).Publish(t.Context(), sdk.Text("a", "good"), m); !errors.Is(err, sdk.ErrInvalid) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	Equal(t, "sent", Texts(broker.Taken()))
}

func TestTextAndStructsComeBackAsTheyWent(t *testing.T) {
	broker := NewConsumer(t, nil)
	const text = " <a> & ]]> \r\n\té😀 "
	order, err := sdk.Marshal("", Order{ID: 17})
	if err := errors.Join(err, connect(t, broker.URL).Publish(t.Context(), sdk.Text("a", text), order)); err != nil {
		t.Fatal(err)
	}
	var decoded Order
	taken := broker.Taken()
	got, _ := sdk.TextOf(taken[0].Message)
	if _, isText := sdk.TextOf(taken[1].Message); got != text || isText || taken[1].Payload.Decode(&decoded) != nil || decoded.ID != 17 {
		t.Errorf("got %q and %+v", got, decoded)
	}
}

func TestAPublisherIsBoundedAndCloseReturnsWhatIsLeft(t *testing.T) {
	down := httptest.NewServer(nil)
	down.Close()
	publisher := connect(t, down.URL).NewPublisher()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	queued := 0
	for publisher.Publish(ended, sdk.Text("a", "x")) == nil {
		queued++
	}
	if err := publisher.Flush(ended); queued != 10_000 || !errors.Is(err, context.Canceled) {
		t.Errorf("%d were queued, and Flush says %v", queued, err)
	}
	var failed *sdk.PublishError
	if err := publisher.Close(ended); !errors.As(err, &failed) || len(failed.Failures) != queued || errors.Is(err, sdk.ErrMaybeStored) {
		t.Errorf("Close says %v", err)
	}
	if err := publisher.Publish(t.Context(), sdk.Text("a", "x")); !errors.Is(err, sdk.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestAConsumerHandlesARepeatOnceForEachSubscription(t *testing.T) {
	var handled atomic.Int32
	server := httptest.NewServer(sdk.NewConsumer(func(context.Context, wsn.Message) error { handled.Add(1); return nil }))
	defer server.Close()
	c := Client{T: t, Header: `<belfry:Messages><belfry:Message id="urn:1"/></belfry:Messages>`}
	for _, subscription := range []string{"a", "a", "b"} {
		c.Accepted(server.URL, strings.Replace(Notify("", "1"), "<wsnt:Message>",
			Element("wsnt:SubscriptionReference", Element("wsa:Address", subscription))+"<wsnt:Message>", 1))
	}
	c.With("").Accepted(server.URL, "<t:raw/>")
	if c.Refused(server.URL, "<open>", "", "bad XML"); handled.Load() != 3 {
		t.Errorf("%d were handled", handled.Load())
	}
}

func TestSubscribeWorksWithABrokerThatHasNoExtensions(t *testing.T) {
	var server *httptest.Server
	operations := make(chan string, 100)
	var pulls atomic.Int32
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			_, _ = io.WriteString(w, "<html>A list of services</html>")
			return
		}
		doc, _ := io.ReadAll(r.Body)
		request, _ := soap.Read(doc, "", soap.Limits{})
		var reply soap.Body = &soap.UnsubscribeResponse{}
		switch body := request.Body.(type) {
		case *soap.CreatePullPoint:
			reply = &soap.CreatePullPointResponse{PullPoint: wsn.Endpoint{Address: server.URL + "/p"}}
		case *soap.Subscribe:
			reply = &soap.SubscribeResponse{Subscription: wsn.Endpoint{Address: server.URL + "/s"}, CurrentTime: time.Now()}
		case *soap.GetMessages:
			if body.Maximum == 0 {
				t.Error("some brokers answer a MaximumNumber of 0 with messages, which would be lost")
			}
			if reply = new(soap.GetMessagesResponse); pulls.Add(1) == 2 {
				reply = &soap.GetMessagesResponse{Messages: []soap.Notification{{Message: sdk.Text("a", "x")}}}
			}
		}
		operations <- request.Body.Operation() + " " + r.URL.Path
		request.Reply(reply).Write(w, http.StatusOK)
	}))
	defer server.Close()
	ctx, cancel := context.WithCancel(t.Context())
	s, err := connect(t, server.URL).Subscribe(ctx, "a", func(context.Context, wsn.Message) error { cancel(); return nil })
	if err != nil || s.Wait() != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"CreatePullPoint /wsn/CreatePullPoint", "Subscribe /wsn/NotificationBroker", "GetMessages /p", "GetMessages /p", "Unsubscribe /s", "DestroyPullPoint /p",
	} {
		if got := waittest.Receive(t, want, operations); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
