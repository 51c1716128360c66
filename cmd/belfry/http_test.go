package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestAPlainPOSTIsPublishedAsANotifyIs(t *testing.T) {
	t.Parallel()
	n := serve(t, "--max-request", "10kB", "--max-depth", "20")
	pullPoint := n.PullPoint("t:a")
	const path, doc = "/publish?topic={urn:t}a", `{"note": "<b>&]]>\u0000", "n": 12345678901234567890}`
	n.plainly(http.StatusAccepted, `{"published":1,"repeats":0}`, http.MethodPost, path, doc, plainJSON, "Idempotency-Key: k")
	n.plainly(http.StatusAccepted, "1", http.MethodPost, path, "<?xml version='1.0'?>\n<order id='1'/>", "Content-Type: application/xml")
	n.plainly(http.StatusAccepted, `"published":1`, http.MethodPost, path, "hi", plainText, "ce-specversion: 1.0", "ce-id: 1", "ce-source: /shop", "ce-type: x")
	for _, c := range []struct {
		status            int
		cause, body, head string
	}{
		{http.StatusBadRequest, "bad JSON", "{", plainJSON},
		{http.StatusBadRequest, "the text has the character U+001B", "\x1b[2J", plainText},
		{http.StatusBadRequest, "bad XML", strings.Repeat("<a>", 21) + strings.Repeat("</a>", 21), "Content-Type: text/xml"},
		{http.StatusUnsupportedMediaType, "a body of the type", "a=b", "Content-Type: application/x-www-form-urlencoded"},
		{http.StatusRequestEntityTooLarge, "the request is larger", strings.Repeat("x", 10_001), plainText},
		{http.StatusRequestEntityTooLarge, "once it is written as XML", strings.Repeat("&", 5000), plainText},
	} {
		n.plainly(c.status, "nothing was stored: "+c.cause, http.MethodPost, path, c.body, c.head)
	}
	n.plainly(http.StatusBadRequest, "is a pattern", http.MethodPost, "/publish?topic=a/*", "x", plainText)
	n.awaitMetric("messages_published_total", 3)
	n.awaitMetric("bytes_in_flight", 0)

	n.crash()
	n.plainly(http.StatusAccepted, `{"published":0,"repeats":1}`, http.MethodPost, path, doc, plainJSON, "Idempotency-Key: k")
	n.plainly(http.StatusAccepted, `"repeats":1`, http.MethodPost, path, `{"specversion":"1.0","id":"1","source":"/shop","type":"x"}`, "Content-Type: application/cloudevents+json")
	got := n.Pull(pullPoint)
	if text, _ := sdk.TextOf(got[0].Message); len(got) != 3 || text != doc || string(got[1].Payload.XML) != "<order id='1'/>" || got[2].Producer.Address != "/shop" {
		t.Errorf("a SOAP consumer gets %+v", got)
	}
}

// webhookCall is a request that waits for the test to choose its status.
type webhookCall struct {
	header http.Header
	body   string
	status chan<- int
}

func startWebhook(t *testing.T) (address string, next func() webhookCall) {
	calls := make(chan webhookCall)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := make(chan int)
		body, _ := io.ReadAll(r.Body)
		select {
		case calls <- webhookCall{r.Header, string(body), status}:
		case <-r.Context().Done():
			return
		}
		select {
		case code := <-status:
			w.WriteHeader(code)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL, func() webhookCall { t.Helper(); return waittest.Receive(t, "a call of the webhook", calls) }
}

func TestAWebhookGetsCloudEventsInOrderWithRetriesAndDeadLetters(t *testing.T) {
	t.Parallel()
	n := serve(t)
	single, nextSingle := startWebhook(t)
	batched, nextBatch := startWebhook(t)
	subscription := n.Subscribe(single, "t:a", Policy("<belfry:CloudEvents/>"))
	paused := n.Subscribe(batched, "t:a", Policy("<belfry:CloudEvents/><belfry:MaxBatch>10</belfry:MaxBatch>"))
	n.Post(paused, "<wsnt:PauseSubscription/>")
	n.plainly(http.StatusAccepted, "1", http.MethodPost, "/publish?topic={urn:t}a", `{"n": 1.10, "s": "<é>"}`, plainJSON)
	n.Publish("t:a", "bad", "last")

	first := nextSingle()
	first.status <- http.StatusServiceUnavailable
	again := nextSingle()
	again.status <- http.StatusOK
	if e := cloudEventIn(t, first.body); again.body != first.body || string(e.Data()) != `{"n":1.10,"s":"<é>"}` || e.Type() != "{urn:t}a" ||
		!strings.HasPrefix(first.header.Get("Content-Type"), event.ApplicationCloudEventsJSON) {
		t.Errorf("it got %v, and then %v", first, again)
	}
	for range 3 {
		nextSingle().status <- http.StatusBadRequest
	}
	last := nextSingle()
	last.status <- http.StatusNoContent
	Equal(t, "the XML", XPath(t, cloudEventIn(t, last.body).Data(), "/*"), "last")
	waittest.For(t, "the tally", func() bool { s := n.describe(subscription); return s.Delivered == 2 && s.DeadLettered == 1 })

	n.Post(paused, "<wsnt:ResumeSubscription/>")
	batch, events := nextBatch(), []event.Event(nil)
	if err := json.Unmarshal([]byte(batch.body), &events); err != nil || len(events) != 3 || events[0].ID() != cloudEventIn(t, first.body).ID() ||
		!strings.HasPrefix(batch.header.Get("Content-Type"), event.ApplicationCloudEventsBatchJSON) {
		t.Errorf("the batch is %v: %v", batch, err)
	}
	n.Refused(n.Broker(), Subscribe(n.PullPoint(), "", Policy("<belfry:CloudEvents/>")), wsn.UnsupportedPolicyRequest, "PullPoint")
	n.Refused(n.Broker(), Subscribe(single, "", Policy("<belfry:CloudEvents/><wsnt:UseRaw/>")), wsn.UnsupportedPolicyRequest, "either")
}

func TestAStreamOutlivesTimeOutsResumesAndIsCleanedUp(t *testing.T) {
	t.Parallel()
	n := serve(t, "--body-timeout", "900ms")
	const query = "topics=a&heartbeat=1s"
	s := n.followEvents(query).ready()
	filtered := n.followEvents("resume=0s&ns=b=urn:belfry:1&filter=" + url.QueryEscape("/b:Text = 3")).ready()
	s.next(":", "")
	n.postTexts("a", "1", "two\n\nevent: end", "3")
	filtered.expect("3")
	filtered.hangUp()
	waittest.For(t, "its PullPoint and subscription to end", func() bool {
		return len(api[page[resource]](n, "/pullpoints").Items)+len(api[page[resource]](n, "/subscriptions").Items) == 2
	})

	s.expect("1") // and the others were on their way when the network failed
	resumed := n.followEvents(query, s.resumption()).ready()
	s.expect("two\n\nevent: end", "3")
	s.next("end", "another connection")
	resumed.expect("two\n\nevent: end")
	n.crash()
	n.postTexts("a", "4")
	s = n.followEvents(query, resumed.resumption()).ready()
	s.expect("3", "4")
	waittest.For(t, "what was sent not to count as waiting", func() bool {
		return len(calling[page[resource]](n, http.MethodPost, "/pullpoints/expire?idle=1ns&dry_run=true", "").Items)+
			len(calling[page[resource]](n, http.MethodPost, "/subscriptions/expire?idle=1ns&dry_run=true", "").Items) == 0
	})

	n.plainly(http.StatusBadRequest, "leave the id out", http.MethodGet, "/events?topics=b", "", s.resumption())
	n.plainly(http.StatusBadRequest, "not the id", http.MethodGet, "/events", "", "Last-Event-ID: 7")
	for query, cause := range map[string]string{"topics=a/(": "a/(", "topic=a": "topic_regex, topics", "topics=a&topics=b": "twice", "topics=a;b": "percent", "resume=2h": "from 0s", "filter=a[": "XPath", "ns=a": "PREFIX"} {
		n.plainly(http.StatusBadRequest, cause, http.MethodGet, "/events?"+query, "")
	}
	n.request(http.MethodDelete, "/api/v1/subscriptions/"+api[page[resource]](n, "/subscriptions").Items[0].ID, "")
	s.next("end", "has been ended")
	s = n.followEvents(query, s.resumption())
	s.next("lost", `{"unknown":true}`)
	s.ready()
	n.awaitMetric("bytes_in_flight", 0)
	if status := n.signal(syscall.SIGTERM); status != 0 {
		t.Errorf("the exit status is %d", status)
	}
	s.next("end", "stopping")
}

func TestAStreamAndAPOSTHaveTheRightsOfTheirAccount(t *testing.T) {
	t.Parallel()
	const secret = "0123456789abcdef0123456789abcdef"
	n := serve(t, "--admin-token-file", write(t, filepath.Join(t.TempDir(), "token"), secret))
	const admin = "Authorization: Bearer " + secret
	n.plainly(http.StatusOK, "ann", http.MethodPost, "/accounts", `{"name": "ann", "role": "client", "addresses": ["127.0.0.1/32"], "subscribe": ["a"], "publish": ["a"]}`, admin, plainJSON)

	s := n.followEvents("").ready() // as ann, by her address
	n.plainly(http.StatusForbidden, "nothing was stored", http.MethodPost, "/publish?topic=b", "refused", plainText)
	n.plainly(http.StatusForbidden, "may read nothing", http.MethodGet, "/events?topics=b", "")
	n.plainly(http.StatusAccepted, "1", http.MethodPost, "/publish?topic=b", "secret", plainText, admin)
	n.plainly(http.StatusAccepted, "1", http.MethodPost, "/publish?topic=a", "hers", plainText)
	s.expect("hers")
	n.followEvents("", admin, s.resumption()).next("lost", "unknown")
	n.plainly(http.StatusOK, "ann", http.MethodPatch, "/accounts/ann", `{"subscribe": []}`, admin, plainJSON)
	s.next("end", "may no longer read")
}

func TestAStreamGoesOnAtAnotherNodeAfterAFailover(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "--mailbox-quota", "35kB")
	first, second, third := c.nodes[0], c.nodes[1], c.nodes[2]
	pullPoint := first.PullPoint("t:lossy")
	first.Publish("t:lossy", bulky("1 2 3 4")...)
	lostIs(t, "at first", first.Pull(pullPoint, AtMost(1)), 1, 1)
	first.Publish("t:lossy", bulky("5 6 7")...)

	s := first.followEvents("topics=a").ready()
	second.postTexts("a", "1", "2")
	s.expect("1")
	forwarded := third.followEvents("topics=a", s.resumption()).ready()
	forwarded.expect("2")
	third.plainly(http.StatusBadRequest, "leave the id out", http.MethodGet, "/events?topics=b", "", s.resumption())
	front := c.add("--roles", "routing") // which has no home, and passes everything on
	for _, want := range []string{`"published":1`, `"repeats":1`} {
		front.plainly(http.StatusAccepted, want, http.MethodPost, "/publish?topic=a", "3", plainText, "ce-specversion: 1.0", "ce-id: x3", "ce-source: /shop", "ce-type: x")
	}
	waittest.For(t, "it to reach the stream's home", func() bool { return len(forwarded.events) > 0 })
	c.settle()
	first.kill()
	waittest.For(t, "the stream to break", func() bool { _, open := <-forwarded.events; return !open })
	second.await(http.StatusOK, "/api/v1"+apiPath(pullPoint))
	third.await(http.StatusOK, "/api/v1"+apiPath(pullPoint))
	s = second.followEvents("topics=a", forwarded.resumption())
	s.next("ready", "")
	s.next("", `"data":"3","datacontenttype":"text/plain","id":"x3"`)
	lostIs(t, "after the failover", second.Pull(second.via(pullPoint)), 2, 3)
}

func TestAPostWhoseFateIsUnknownSaysSoAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, steady...)
	n, pullPoint := c.nodes[0], c.nodes[0].PullPoint("a")
	c.nodes[1].pause()
	c.nodes[2].pause()
	n.plainly(http.StatusGatewayTimeout, "may have been stored", http.MethodPost, "/publish?topic=a", "once", plainText, "Idempotency-Key: k")
	c.nodes[1].resume()
	c.nodes[2].resume()
	c.settle()
	n.plainly(http.StatusAccepted, "", http.MethodPost, "/publish?topic=a", "once", plainText, "Idempotency-Key: k")
	if got := n.Drain(pullPoint); len(got) != 1 || !strings.Contains(got[0], ">once<") {
		t.Errorf("the PullPoint has %q", got)
	}
}
