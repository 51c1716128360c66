package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/belfry-mq/belfry/wsn/waittest"
)

// plainRequest has headers such as "Content-Type: text/plain".
func (n *node) plainRequest(ctx context.Context, method, path, body string, headers ...string) *http.Request {
	request := must(http.NewRequestWithContext(ctx, method, n.URL+"/api/v1"+path, strings.NewReader(body)))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	return request
}

// plainly makes a request, whose reply must have a status and hold some text.
func (n *node) plainly(status int, text, method, path, body string, headers ...string) {
	n.T.Helper()
	reply := must(n.Do(n.plainRequest(n.T.Context(), method, path, body, headers...)))
	if reply.Status != status || !strings.Contains(string(reply.Doc), text) {
		n.T.Fatalf("%s %s %.100q: %d %s, want %d and %q", method, path, body, reply.Status, reply.Doc, status, text)
	}
}

const plainText, plainJSON = "Content-Type: text/plain", "Content-Type: application/json"

func (n *node) postTexts(topic string, texts ...string) {
	n.T.Helper()
	for _, text := range texts {
		n.plainly(http.StatusAccepted, `"published":1`, http.MethodPost, "/publish?topic="+topic, text, plainText)
	}
}

// cloudEventIn has the CloudEvents SDK read and check one.
func cloudEventIn(t testing.TB, doc string) (e event.Event) {
	t.Helper()
	if err := json.Unmarshal([]byte(doc), &e); err != nil || e.Validate() != nil {
		t.Fatalf("%.500s is no CloudEvent: %v, %v", doc, err, e.Validate())
	}
	return e
}

// sentEvent has the name ":" if it is a heartbeat.
type sentEvent struct{ name, id, data string }

// eventStream is a client of server-sent events.
type eventStream struct {
	t      testing.TB
	events chan sentEvent
	hangUp context.CancelFunc
	// lastID is that of the last event that the test has looked at.
	lastID string
}

func (n *node) followEvents(query string, headers ...string) *eventStream {
	n.T.Helper()
	ctx, hangUp := context.WithCancel(n.T.Context())
	s := &eventStream{t: n.T, events: make(chan sentEvent, 100), hangUp: hangUp}
	response := must(http.DefaultClient.Do(n.plainRequest(ctx, http.MethodGet, "/events?"+query, "", headers...))) //nolint:bodyclose // It ends with ctx.
	if response.StatusCode != http.StatusOK || response.Header.Get("Content-Type") != "text/event-stream" {
		n.T.Fatalf("GET /events?%s: %s %s", query, response.Status, must(io.ReadAll(response.Body)))
	}
	go s.read(ctx, response.Body)
	return s
}

func (s *eventStream) read(ctx context.Context, body io.Reader) {
	defer close(s.events)
	var e sentEvent
	for lines := bufio.NewScanner(body); lines.Scan(); {
		switch field, value, _ := strings.Cut(lines.Text(), ": "); {
		case field == ":":
			e.name = field
		case field == "event":
			e.name = value
		case field == "id":
			e.id = value
		case field == "data":
			e.data = value
		case field == "" && e != sentEvent{}:
			select {
			case s.events <- e:
			case <-ctx.Done():
			}
			e = sentEvent{}
		}
	}
}

// next returns the data of the next event, which must have a name and hold some text.
func (s *eventStream) next(name, text string) string {
	s.t.Helper()
	for {
		e := waittest.Receive(s.t, "the event "+name, s.events)
		if e.name == ":" && name != ":" {
			continue
		}
		if e.name != name || e.data == "" && name != ":" || !strings.Contains(e.data, text) {
			s.t.Fatalf("the next event is %.500q, want %q with %q", e, name, text)
		} else if e.id != "" {
			s.lastID = e.id
		}
		return e.data
	}
}

func (s *eventStream) ready() *eventStream {
	s.t.Helper()
	s.next("ready", `"unreached":[]`)
	return s
}

// expect wants messages whose texts are these, but for padding.
func (s *eventStream) expect(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if got := strings.TrimSpace(string(cloudEventIn(s.t, s.next("", "")).Data())); got != text {
			s.t.Fatalf("the next message is %.100q, want %q", got, text)
		}
	}
}

func (s *eventStream) resumption() string { return "Last-Event-ID: " + s.lastID }
