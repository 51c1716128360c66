package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func payload(xml string) string { return Element("wsnt:Notify", Message("t:a", xml)) }

func nested(depth int) string { return strings.Repeat("<a>", depth) + strings.Repeat("</a>", depth) }

func attributes(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return "<a" + text.String() + "/>"
}

func TestBadInputGetsAFaultThatNamesTheCauseAndThePlace(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint := n.PullPoint("")
	good := Message("t:a", "<good/>")
	for doc, want := range map[string]string{
		"":            "no root element at line 1, column 1",
		`{"json": 1}`: "text outside the root element at line 1, column 1",
		"<!DOCTYPE a [<!ENTITY b 'c'>]>\n" + n.Envelope(payload("<a/>")):     "a DOCTYPE is not allowed at line 1, column 1",
		n.Envelope(payload("\n<a><b></a>")):                                  "</a> does not match <b> at line 3, column 7",
		n.Envelope(payload("\n <x:a/>")):                                     "is not declared at line 3, column 3",
		n.Envelope(payload("<a>&nbsp;</a>")):                                 "&nbsp; is not defined at line 2",
		strings.TrimSuffix(n.Envelope(payload("<a/>")), "Envelope>"):         "at line 2",
		n.Envelope("\n<t:Frobnicate/>"):                                      "unknown operation {urn:t}Frobnicate at line 3, column 1",
		n.Envelope("<wsnt:Unsubscribe/>"):                                    "Unsubscribe was sent to the wrong address",
		n.Envelope("<wsnt:Notify/>"):                                         "holds no NotificationMessage at line 2, column 9",
		n.Envelope(Element("wsnt:Notify", good, Message("t:a", "text"))):     "bare text at line 2",
		n.Envelope(Element("wsnt:Notify", good, Message("x:a", "<a/>"))):     `the prefix "x" is not declared`,
		n.Envelope(payload(nested(252))):                                     "deeper than the limit of 256",
		n.Envelope(payload(attributes(" a%d=''", 257))):                      "limit of 256 attributes",
		n.Envelope(payload(attributes(" xmlns:a%d='urn:a'", 1024))):          "1024",
		n.Envelope(Subscribe(pullPoint, strings.Repeat("t:a|", 1024)+"t:a")): "limit of 4096 bytes",
		n.Envelope(Notify("t:a", Numbers(0, 10_001)...)):                     "limit of 10000 messages",
	} {
		reply := n.PostDoc(n.Broker(), doc)
		if fault := reply.Fault(); fault == nil || fault.Code != wsn.Sender || fault.OutcomeUnknown || !strings.Contains(fault.Reason, want) {
			t.Errorf("%.60q got %d %v, want %q", doc[strings.Index(doc, "\n")+1:], reply.Status, fault, want)
		}
	}
	Equal(t, "stored from refused requests", n.Drain(pullPoint))
	n.Accepted(n.Broker(), payload(nested(251)))
	n.Accepted(n.Broker(), payload(attributes(" a%d=''", 256)))
}

func TestLimitsCanBeSet(t *testing.T) {
	t.Parallel()
	n := serve(t, "--max-depth", "8", "--max-attributes", "2", "--max-namespaces", "12", "--max-expression", "10",
		"--max-messages", "2", "--max-subscriptions", "1", "--max-pullpoints", "1", "--max-request", "4KiB")
	pullPoint := n.PullPoint()
	subscription := n.Subscribe(pullPoint, "t:a")
	n.Refused(n.Broker(), payload(nested(4)), "", "limit of 8")
	n.Refused(n.Broker(), payload(attributes(" a%d=''", 3)), "", "limit of 2")
	n.Refused(n.Broker(), payload(attributes(" xmlns:a%d='urn:a'", 3)), "", "12")
	n.Refused(n.Broker(), Notify("t:a", "1", "2", "3"), "", "limit of 2")
	n.Refused(n.Broker(), Notify("t:a", strings.Repeat("x", 4096)), "", "limit of 4KiB")
	n.Refused(n.Broker(), Subscribe(pullPoint, "t:long/enough"), wsn.InvalidTopicExpression, "limit of 10")
	n.Refused(n.Broker(), Subscribe(pullPoint, "t:a"), wsn.SubscribeCreationFailed, "limit of 1 subscriptions")
	n.Refused(n.Broker(), "<wsnt:CreatePullPoint/>", wsn.UnableToCreatePullPoint, "limit of 1 PullPoints")
	Ask[*soap.UnsubscribeResponse](n.Client, subscription, "<wsnt:Unsubscribe/>")
	n.Subscribe(pullPoint, "t:a")
}

// answer reads the response on a connection.
func answer(t *testing.T, conn net.Conn) string {
	t.Helper()
	_ = conn.SetDeadline(time.Now().Add(waittest.Patience))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.Status, response.Header, string(body))
}

func TestARequestOf16MiBIsTakenAndALargerOneIsRefusedUnread(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint := n.PullPoint("t:a")
	text := strings.Repeat("x", 16<<20-len(n.Envelope(Notify("t:a", ""))))
	n.Publish("t:a", text)
	Equal(t, "pulled", n.Drain(pullPoint), text)

	contains(t, "by its length", answer(t, n.dial(postHead(16<<20+1))), "413", "limit of 16MiB")
	chunked := strings.Replace(postHead(0), "Content-Length: 0", "Transfer-Encoding: chunked", 1)
	contains(t, "in chunks", answer(t, n.dial(chunked+"1000001\r\n"+strings.Repeat("x", 16<<20+1)+"\r\n0\r\n\r\n")), "413", "limit of 16MiB")
}

func TestSlowRequestsAreCutOff(t *testing.T) {
	t.Parallel()
	n := serve(t, "--header-timeout", "500ms", "--body-timeout", "1s")
	headers, body := n.dial("POST /wsn/NotificationBroker HTTP/1.1\r\n"), n.dial(postHead(100)+"<a")
	contains(t, "slow headers", answer(t, headers), "EOF")
	contains(t, "a slow body", answer(t, body), "408", "did not arrive within 1s")
	// A long poll is not a slow request.
	began := time.Now()
	if n.Pull(n.PullPoint(), "<belfry:Wait>PT1.5S</belfry:Wait>"); time.Since(began) < 1500*time.Millisecond {
		t.Errorf("the poll ended after %v", time.Since(began))
	}
}

func TestARequestReadWholeIsStoredThoughItsSenderHasGone(t *testing.T) {
	t.Parallel()
	n, consumer := serve(t), NewConsumer(t, nil)
	n.Subscribe(consumer.URL, "t:a")
	half := n.Envelope(Notify("t:a", "half"))
	n.dial(postHead(len(half)+1) + half).Close()
	for i, text := range Numbers(0, 20) {
		doc := n.Envelope(Notify("t:a", text))
		n.dial(postHead(len(doc)) + doc).Close()
		consumer.Await(i + 1)
	}
	consumer.Expect(Numbers(0, 20)...)
}

func wantBusy(t *testing.T, reply Reply, cause string) {
	t.Helper()
	fault := reply.Fault()
	if reply.Status != http.StatusServiceUnavailable || reply.HTTP.Get("Retry-After") == "" || fault == nil ||
		fault.Code != wsn.Receiver || fault.OutcomeUnknown || !strings.Contains(fault.Reason, cause) {
		t.Fatalf("got %d %v %s, want 503 for %q", reply.Status, reply.HTTP, reply.Doc, cause)
	}
}

func TestOverloadRefusesPublishersWhileDrainingGoesOn(t *testing.T) {
	t.Parallel()
	n := serve(t, "--max-bytes-in-flight", "100KiB")
	pullPoint := n.PullPoint("t:a")
	n.Publish("t:a", "before")
	hog := n.dial(strings.Replace(postHead(200<<10), "/wsn/NotificationBroker", strings.TrimPrefix(pullPoint, n.URL), 1) + strings.Repeat(" ", 150<<10))
	waittest.For(t, "the hog to be charged", func() bool { return n.metric("bytes_in_flight") > 100<<10 })
	wantBusy(t, n.Post(n.Broker(), Notify("t:a", "refused")), "bytes in flight")
	Equal(t, "drained", n.Drain(pullPoint), "before")
	hog.Close()
	n.awaitMetric("bytes_in_flight", 0)
	n.Publish("t:a", "after")
	Equal(t, "drained", n.Drain(pullPoint), "after")
}

func TestANearlyFullDiskRefusesPublishersWhileDrainingGoesOn(t *testing.T) {
	t.Parallel()
	n, consumer := serve(t), NewConsumer(t, nil)
	pullPoint, subscription := n.PullPoint("t:a"), n.Subscribe(consumer.URL, "t:a")
	Ask[*soap.PauseSubscriptionResponse](n.Client, subscription, "<wsnt:PauseSubscription/>")
	n.Publish("t:a", "before")
	n.crash("--min-free-disk", "1000000TiB")
	wantBusy(t, n.Post(n.Broker(), Notify("t:a", "refused")), "disk")
	wantBusy(t, n.Post(pullPoint, Notify("t:a", "refused")), "disk")
	n.says("ERROR.*nearly full")
	if status, _ := n.request(http.MethodGet, "/readyz", ""); status != http.StatusOK {
		t.Errorf("/readyz is %d", status)
	}
	Ask[*soap.ResumeSubscriptionResponse](n.Client, subscription, "<wsnt:ResumeSubscription/>")
	consumer.Expect("before")
	Equal(t, "drained", n.Drain(pullPoint), "before")
	n.awaitMetric("backlog_messages", 0)
}

func TestConnectionsPastTheLimitAreToldSo(t *testing.T) {
	t.Parallel()
	n := serve(t, "--max-connections", "2")
	first, _ := n.dial(""), n.dial("")
	contains(t, "the third", answer(t, n.dial(postHead(0))), "503", "Retry-After", "limit of 2 connections")
	contains(t, "a health check", answer(t, n.dial("GET /healthz HTTP/1.1\r\nHost: belfry\r\n\r\n")), "200")
	first.Close()
	waittest.For(t, "room", func() bool { return n.Post(n.Broker(), Notify("t:a", "1")).Status == http.StatusAccepted })
}
