package main

import (
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestDiscoveryAndChoiceAcrossClusters(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "east east west", steady...)
	here, near, far := w.nodes[0], w.nodes[1], w.nodes[2]
	shops := map[string]*vendor{"here": openVendor(t, "here"), "near": openVendor(t, "near"), "far": openVendor(t, "far")}
	menu := write(t, filepath.Join(t.TempDir(), "menu.xml"), "\uFEFF<?xml version='1.0'?>\r\n<menu xmlns:m='urn:m'><softdrinks><price>1.90</price></softdrinks><m:pizza/></menu>\r\n")
	far.run("", "service", "advertise", "bar", shops["far"].url(), "--description", menu, "--attribute", "region=us", "--attribute", "price=3").succeeds()
	far.advertise("cafe", shops["near"].url(), `"node": "n2", "description": "<menu><softdrinks><price>1.50</price></softdrinks></menu>", "attributes": {"price": 1.5}`)
	here.advertise("printer", shops["here"].url())
	for query, want := range map[string]string{
		"": "bar cafe printer", "service=cafe": "cafe", "scope=node": "printer", "scope=cluster": "cafe printer", "cluster=west": "bar", "node=n2": "cafe",
		"match=^(bar|print)": "bar printer", "match=region=us": "bar", "match=pizza": "bar", "match=drinks&scope=cluster": "cafe",
		"filter=/menu/softdrinks[price>1.80]": "bar", "filter=$price<2": "cafe", "filter=not($price)": "printer",
		"filter=//x:pizza and $service='bar'&ns=x=urn:m": "bar",
	} {
		Equal(t, query, here.discover(must(url.ParseQuery(query)).Encode()), strings.Fields(want)...)
	}
	for query, words := range map[string]string{"match=(": "missing closing", "filter=//x:a": "prefix", "scope=world": "none of node", "name=bar": "no parameter"} {
		here.plainly(http.StatusBadRequest, words, http.MethodGet, "/instances?"+query, "")
	}
	Equal(t, "a page", []string{api[page[services.Instance]](here.node, "/instances?limit=2").Next}, api[page[services.Instance]](here.node, "/instances").Items[1].ID)
	contains(t, "what is found by a prefix", near.run("", "service", "find", "--filter", "//x:pizza", "--ns", "y=urn:y,x=urn:m").succeeds(), "bar")
	contains(t, "what is found", near.run("", "service", "find", "--filter", "$price > 2").succeeds(), "bar", "n3", "west", "price=3, region=us")
	_, description := here.request(http.MethodGet, "/services/bar?wsdl", "")
	contains(t, "the WSDL", description, here.service("bar"))

	ids := map[string]string{}
	for name, price := range map[string]string{"here": "3", "near": "2", "far": "1"} {
		ids[name] = map[string]*member{"here": here, "near": near, "far": far}[name].advertise("shop", shops[name].url(), `"attributes": {"price": `+price+`}`)
	}
	here.onlyAnswers("shop?policy=cheapest", "far")
	here.onlyAnswers("shop?policy=cheapest&scope=cluster", "near")
	here.onlyAnswers("shop?instance="+ids["near"], "near")
	far.run("", "service", "set", "shop", "--policy", "cheapest").succeeds()
	near.onlyAnswers("shop", "far")
	contains(t, "the service", here.run("", "service", "show", "shop").succeeds(), "3 of 3", "cheapest", ids["here"], ids["near"], ids["far"])
	contains(t, "the list", near.run("", "service", "list").succeeds(), "shop", "3 of 3", near.service("shop"))

	// The operator's cost outweighs whatever a busy machine makes the probes take.
	here.set(`{"link-costs": "east/west=10s"}`)
	near.run("", "service", "withdraw", ids["near"]).succeeds()
	waittest.For(t, "the cost to count", func() bool {
		return far.whoAnswers("shop?policy=nearest", 5)["far"]+near.whoAnswers("shop?policy=nearest", 5)["here"] == 10
	})
	shops["here"].close()
	near.onlyAnswers("shop?policy=nearest", "far")
	far.awaitState("shop", ids["here"], services.Down)

	here.run("", "service", "delete", "bar").succeeds()
	faults(near.Client, near.service("bar"), "<t:Get/>", wsn.ServiceUnknown, false, "")
}

func TestCallsGoWhereThereIsRoom(t *testing.T) {
	t.Parallel()
	n, a, b := serve(t), openVendor(t, "a"), openVendor(t, "b")
	idA := n.advertise("shop", a.url())
	n.advertise("shop", b.url())
	for _, service := range []string{"shop", "shop?policy=least-loaded"} {
		waittest.For(t, "both to get calls", func() bool { return len(n.whoAnswers(service, 20)) == 2 })
	}
	n.plainly(http.StatusOK, "", http.MethodPost, "/instances/"+idA+"/heartbeat", `{"load": 0.95}`)
	n.onlyAnswers("shop?policy=least-loaded", "b")
	n.plainly(http.StatusOK, "", http.MethodPost, "/instances/"+idA+"/heartbeat", "")
	n.plainly(http.StatusBadRequest, "from 0 to 1", http.MethodPost, "/instances/"+idA+"/heartbeat", `{"load": 95}`)

	hold, release := holding(t)
	a.behave(hold)
	var held sync.WaitGroup
	before := len(a.seen())
	for range 2 {
		held.Go(func() { _, _ = n.Try(n.service("shop")+"?instance="+idA, n.Envelope("<t:Get/>")) })
	}
	a.await(before + 2)
	n.onlyAnswers("shop?policy=least-loaded", "b")
	Equal(t, "in flight", []int{api[services.Instance](n, "/instances/"+idA).Figures.InFlight}, 2)
	release()
	held.Wait()

	a.behave(func(w http.ResponseWriter, _ visit) bool {
		w.Header().Set("Retry-After", "60")
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	before = len(a.seen())
	waittest.For(t, "a to decline", func() bool { return n.ask("shop", "Order", "") == "b:" && len(a.seen()) > before })
	n.onlyAnswers("shop", "b")
	Equal(t, "the calls that it has declined", []int{len(a.seen()) - before}, 1)
}

func TestOnlyWhatIsIdempotentIsRepeatedAndAFailingInstanceIsSetAside(t *testing.T) {
	t.Parallel()
	n, a, b := serve(t), openVendor(t, "a"), openVendor(t, "b")
	first := func() string { return n.advertise("shop", a.url(), `"lease": "600ms", "attributes": {"price": 1}`) }
	n.advertise("shop", b.url(), `"attributes": {"price": 2}, "terms": {"policy": "cheapest", "idempotent": ["get"]}`)
	id := first()
	Equal(t, "the answer", []string{n.ask("shop", "Order", "0")}, "a:0") // which leaves a connection open
	a.behave(hangUp)
	faults(n.Client, n.service("shop"), "<t:Order>1</t:Order>", wsn.ServiceFailed, true, "may have been executed")
	first()
	Equal(t, "the answer", []string{n.ask("shop", "Get", "2")}, "b:2")
	a.expect("0", "1", "2")
	b.expect("2")

	a.close()
	Equal(t, "the answer", []string{n.ask("shop", "Order", "3")}, "b:3")
	n.awaitState("shop", id, services.Lapsed)
	Equal(t, "the live ones", n.discover(""), "shop")
	a.behave(nil)
	a.open()
	n.awaitState("shop", id, services.Up)
	n.onlyAnswers("shop", "a")

	sick := n.advertise("other", a.url(), `"probe": "`+a.url()+`/health"`)
	faults(n.Client, n.service("other"), "<t:Get/>", wsn.NoLiveInstance, false, sick+" is down: HTTP 405")
	silent := n.advertise("shop", b.url()+"2", `"heartbeats": true, "lease": "100ms"`)
	n.says("lease has run out.*" + silent)
	n.plainly(http.StatusNotFound, "there is no instance", http.MethodPost, "/instances/"+silent+"/heartbeat", "")
}

func TestEqualCallsShareOneReply(t *testing.T) {
	t.Parallel()
	n, s := serve(t, adminFlags(t)...).asAdmin(), openVendor(t, "a")
	other := n.addAccount("other", `"call": ["shop"]`)
	n.advertise("shop", s.url(), `"terms": {"cache": {"get": "1h"}}`)
	hold, release := holding(t)
	s.behave(func(w http.ResponseWriter, v visit) bool {
		if hold(w, v); v.text == "faulty" {
			respond(w, http.StatusInternalServerError, "", soldOut)
			return true
		}
		respond(w, http.StatusOK, Element("wsa:RelatesTo", XPath(t, []byte(v.doc), "string(//wsa:MessageID)")[0]), Element("t:Answer", v.text))
		return true
	})
	var calls sync.WaitGroup
	for _, id := range Numbers(0, 8) {
		calls.Go(func() {
			reply, err := n.With(Element("wsa:MessageID", id)).Try(n.service("shop"), n.With(Element("wsa:MessageID", id)).Envelope("<t:Get>x</t:Get>"))
			if err != nil || reply.Header.RelatesTo != id {
				t.Errorf("call %s got %s, %v", id, reply.Doc, err)
			}
		})
	}
	s.await(1)
	release()
	calls.Wait()
	s.expect("x")
	n.awaitMetric(`service_calls_total{outcome="cached",service="shop"}`, 7)

	for range 2 {
		n.sending("Authorization", "Bearer "+adminToken, "Traceparent", freeAddress(t)).ask("shop", "Get", "y")
		other.ask("shop", "Get", "y")
		n.With("<t:Key>1</t:Key>").Post(n.service("shop"), "<t:Get>y</t:Get>")
		n.ask("shop", "Order", "z")
		n.Post(n.service("shop"), "<t:Get>faulty</t:Get>")
	}
	s.expect("x", "y", "y", "y", "z", "faulty", "z", "faulty")

	isHit := func(text string) bool {
		return n.Post(n.service("shop"), Element("t:Get", text)).HTTP.Get(services.CacheHeader) == "hit"
	}
	n.set(`{"service-cache": "32KiB"}`)
	for _, text := range Numbers(1, 30) {
		isHit(text)
	}
	Equal(t, "whether the latest and the oldest are kept", []bool{isHit("29"), isHit("1")}, true, false)
	n.patch("/services/shop", `{"cache": {"get": "50ms"}}`)
	isHit("brief")
	waittest.For(t, "the reply to end", func() bool { return !isHit("brief") })
}
