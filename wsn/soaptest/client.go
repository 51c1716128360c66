// Package soaptest is a SOAP client and a consumer for tests. Requests are
// written as text, so that they owe nothing to the codec under test.
//
// It is Belfry's own, and no part of the offered API.
package soaptest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/waittest"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// Client sends requests to one broker. Its envelopes bind the standards' usual
// prefixes, and t to urn:t.
type Client struct {
	T testing.TB
	// URL is the broker's root.
	URL     string
	Version soap.Version
	// Header is the content of each request's SOAP header.
	Header string
	// HTTPHeader is added to each request.
	HTTPHeader http.Header
	// Seen, if set, gets each reply.
	Seen func(Reply)
}

// HTTP is the client that all requests go through.
var HTTP = &http.Client{Timeout: waittest.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Reply is an HTTP response. Body is nil unless it holds an envelope.
type Reply struct {
	*soap.Envelope
	Status int
	HTTP   http.Header
	Doc    []byte
}

// Fault returns the fault in the reply, or nil.
func (r Reply) Fault() *wsn.Fault {
	if fault, ok := r.Body.(*soap.Fault); ok {
		return fault.Fault
	}
	return nil
}

// XPath returns the string-values that an expression selects in a document, or
// its one value. It knows the standards' usual prefixes, and any other is urn:PREFIX.
func XPath(t testing.TB, doc []byte, expression string) (values []string) {
	t.Helper()
	tree, err1 := xpath.Parse(doc)
	compiled, err2 := xpath.Compile(expression, xpath.Scope{Namespace: func(prefix string) string { return cmp.Or(soap.Prefixes[prefix], "urn:"+prefix) }})
	if err := errors.Join(err1, err2); err != nil {
		t.Fatalf("%v in %.2000s", err, doc)
	}
	result, err := compiled.Evaluate(tree.Root(), xpath.Env{})
	if err != nil {
		t.Fatal(err)
	}
	nodes, isSet := result.(xpath.NodeSet)
	for _, n := range nodes {
		values = append(values, n.Text())
	}
	if !isSet {
		values = []string{xpath.String(result)}
	}
	return values
}

// Select is Post for a request that must succeed, and then XPath on its reply.
func (c Client) Select(url, body, expression string) []string {
	c.T.Helper()
	reply := c.Post(url, body)
	if reply.Status != http.StatusOK {
		c.T.Fatalf("%.300s got %d %.2000s", body, reply.Status, reply.Doc)
	}
	return XPath(c.T, reply.Doc, expression)
}

// With returns a client that sends this SOAP header.
func (c Client) With(header string) Client {
	c.Header = header
	return c
}

// Broker returns the URL of the NotificationBroker.
func (c Client) Broker() string { return c.URL + "/wsn/NotificationBroker" }

// Envelope wraps the content of a SOAP body.
func (c Client) Envelope(body string) string {
	space := "http://schemas.xmlsoap.org/soap/envelope/"
	if c.Version == soap.V12 {
		space = "http://www.w3.org/2003/05/soap-envelope"
	}
	return `<s:Envelope xmlns:s="` + space + `" xmlns:wsa="http://www.w3.org/2005/08/addressing"` +
		` xmlns:wsnt="http://docs.oasis-open.org/wsn/b-2" xmlns:belfry="urn:belfry:1" xmlns:t="urn:t"` +
		` xmlns:wsn-br="http://docs.oasis-open.org/wsn/br-2" xmlns:wsrf-rl="http://docs.oasis-open.org/wsrf/rl-2"` +
		` xmlns:wsrf-rp="http://docs.oasis-open.org/wsrf/rp-2" xmlns:wstop="http://docs.oasis-open.org/wsn/t-1"` +
		` xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">` +
		"<s:Header>" + c.Header + "</s:Header>\n<s:Body>" + body + "</s:Body></s:Envelope>"
}

// Try POSTs a document. It may be called from any goroutine.
func (c Client) Try(url, doc string) (Reply, error) {
	request, err := http.NewRequestWithContext(c.T.Context(), http.MethodPost, url, strings.NewReader(doc))
	if err != nil {
		return Reply{}, err
	}
	request.Header.Set("Content-Type", c.Version.ContentType())
	return c.Do(request)
}

// Do is Try for any request.
func (c Client) Do(request *http.Request) (Reply, error) {
	maps.Copy(request.Header, c.HTTPHeader)
	response, err := HTTP.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	reply := Reply{Status: response.StatusCode, HTTP: response.Header}
	if reply.Doc, err = io.ReadAll(response.Body); err != nil {
		return Reply{}, err
	}
	reply.Envelope, _ = soap.Read(reply.Doc, response.Header.Get("Content-Type"), soap.Limits{})
	if c.Seen != nil {
		c.Seen(reply)
	}
	return reply, nil
}

// PostDoc POSTs a document.
func (c Client) PostDoc(url, doc string) Reply {
	c.T.Helper()
	reply, err := c.Try(url, doc)
	if err != nil {
		c.T.Fatal(err)
	}
	return reply
}

// Post POSTs the content of a SOAP body.
func (c Client) Post(url, body string) Reply {
	c.T.Helper()
	return c.PostDoc(url, c.Envelope(body))
}

// Ask is Post for a request that must be answered with an R.
func Ask[R soap.Body](c Client, url, body string) R {
	c.T.Helper()
	reply := c.Post(url, body)
	response, ok := reply.Body.(R)
	if !ok || reply.Status != http.StatusOK || reply.Version != cmp.Or(c.Version, soap.V11) {
		c.T.Fatalf("%.300s got %d %.2000s, want %T", body, reply.Status, reply.Doc, response)
	}
	return response
}

// Refused is Post for a request that must get a fault of that kind, whose reason holds some text.
func (c Client) Refused(url, body string, kind wsn.FaultKind, reason string) wsn.Fault {
	c.T.Helper()
	reply := c.Post(url, body)
	fault := reply.Fault()
	if fault == nil || !errors.Is(fault, kind) || !strings.Contains(fault.Reason, reason) || reply.Status < 400 {
		c.T.Fatalf("%.300s got %d %.2000s, want the fault %q with %q", body, reply.Status, reply.Doc, kind, reason)
	}
	return *fault
}

// Accepted is Post for a one-way request that must succeed.
func (c Client) Accepted(url, body string) {
	c.T.Helper()
	if reply := c.Post(url, body); reply.Status != http.StatusAccepted || len(reply.Doc) > 0 {
		c.T.Fatalf("%.300s got %d %.2000s, want an empty 202", body, reply.Status, reply.Doc)
	}
}

// Publish sends one Notify, with a message for each text.
func (c Client) Publish(topic string, texts ...string) {
	c.T.Helper()
	c.Accepted(c.Broker(), Notify(topic, texts...))
}

// Subscribe returns the address of a new subscription. More is added to the request.
func (c Client) Subscribe(consumer, expression string, more ...string) string {
	c.T.Helper()
	return Ask[*soap.SubscribeResponse](c, c.Broker(), Subscribe(consumer, expression, more...)).Subscription.Address
}

// PullPoint returns the address of a new PullPoint, subscribed to each expression.
func (c Client) PullPoint(expressions ...string) string {
	c.T.Helper()
	address := Ask[*soap.CreatePullPointResponse](c, c.URL+"/wsn/CreatePullPoint", "<wsnt:CreatePullPoint/>").PullPoint.Address
	for _, expression := range expressions {
		c.Subscribe(address, expression)
	}
	return address
}

// Pull sends GetMessages with this content.
func (c Client) Pull(pullPoint string, content ...string) []soap.Notification {
	c.T.Helper()
	return Ask[*soap.GetMessagesResponse](c, pullPoint, Element("wsnt:GetMessages", content...)).Messages
}

// Drain empties a PullPoint, and returns the texts of its messages.
func (c Client) Drain(pullPoint string) (texts []string) {
	c.T.Helper()
	for messages := c.Pull(pullPoint); len(messages) > 0; messages = c.Pull(pullPoint) {
		texts = append(texts, Texts(messages)...)
	}
	return texts
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got []T, want ...T) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			t.Fatalf("%s: got %d, want %d; from number %d on, got %.300s, want %.300s",
				what, len(got), len(want), i, fmt.Sprint(got[i:]), fmt.Sprint(want[i:]))
		}
	}
}
