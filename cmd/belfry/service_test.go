package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestACallAndItsReplyPassUnchanged(t *testing.T) {
	t.Parallel()
	n, s := serve(t), openVendor(t, "a")
	contains(t, "the output", n.run("", "service", "advertise", "shop", s.url()).succeeds(), "up", n.service("shop")+"?wsdl", "get, order, log")

	const latin = "<?xml version='1.0' encoding='ISO-8859-1'?>\r\n<!-- x --><e:Envelope xmlns:e='http://schemas.xmlsoap.org/soap/envelope/'>" +
		"<e:Header><a:B xmlns:a='urn:a' e:mustUnderstand='1'/></e:Header><e:Body><one>\xe9</one><multiRef/></e:Body></e:Envelope>\r\n"
	withAttachment := "--b\r\nContent-Type: text/xml\r\n\r\n" + n.Envelope("") + "\r\n--b\r\nContent-ID: <x>\r\n\r\n\x00\xff\r\n--b--"
	for i, c := range []struct {
		contentType, doc string
		status           int
	}{
		{"text/xml", latin, http.StatusOK},
		{`multipart/related; boundary=b; type="text/xml"`, withAttachment, http.StatusOK},
		{`application/soap+xml; action="urn:x"`, Client{Version: soap.V12}.Envelope(soldOut), http.StatusBadRequest},
		{"text/xml", n.Envelope(soldOut), http.StatusInternalServerError},
	} {
		s.behave(func(w http.ResponseWriter, v visit) bool {
			w.Header()["Content-Type"], w.Header()["Set-Cookie"] = v.header["Content-Type"], v.header["Cookie"]
			w.WriteHeader(c.status)
			fmt.Fprint(w, v.doc)
			return true
		})
		caller := n.sending("Content-Type", c.contentType, "SOAPAction", `"urn:x"`, "Cookie", "a=b", "Authorization", "Basic eDp5", "Belfry-Caller", "admin")
		reply, got := caller.PostDoc(n.service("shop"), c.doc), s.await(i + 1)[i]
		Equal(t, "the request", []string{got.doc, got.header.Get("Content-Type"), got.header.Get("SOAPAction"), got.header.Get("Authorization"), got.header.Get("Belfry-Caller")},
			c.doc, c.contentType, `"urn:x"`, "Basic eDp5", "anonymous")
		Equal(t, "the reply", []string{fmt.Sprint(reply.Status), string(reply.Doc), reply.HTTP.Get("Content-Type"), reply.HTTP.Get("Set-Cookie")},
			fmt.Sprint(c.status), c.doc, c.contentType, "a=b")
	}
	s.behave(nil)
	n.With(Element("wsa:To", n.service("shop"))).Post(n.service("shop"), "<t:Get/>")
	Equal(t, "the To", XPath(t, []byte(s.await(5)[4].doc), "//wsa:To"), s.url())
	n.awaitMetric(`service_calls_total{outcome="answered",service="shop"}`, 5)
	n.awaitMetric(`service_instances{state="up"}`, 1)
}

func TestAServicesWSDLNamesTheBrokerAndOutlastsItsInstances(t *testing.T) {
	t.Parallel()
	n, s, dir := serve(t), openVendor(t, "a"), t.TempDir()
	n.advertise("learnt", s.url())
	n.advertise("fetched", "http://"+freeAddress(t), `"wsdl_url": "`+s.url()+`?wsdl"`)
	s.close()
	if err := os.Mkdir(dir+"/types", 0o700); err != nil {
		t.Fatal(err)
	}
	write(t, dir+"/types/shop.xsd", shopSchema)
	file := write(t, dir+"/shop.wsdl", "\uFEFF\r\n<?xml version=\"1.0\"?>\r\n"+strings.ReplaceAll(shopWSDL, "\n", "\r\n"))
	contains(t, "the output", n.run("", "service", "advertise", "filed", s.url(), "--wsdl", file).saidAll(), "It does not answer", "connection refused")
	n.crash()
	for _, name := range []string{"learnt", "fetched", "filed"} {
		reply := must(n.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, n.service(name)+"?WSDL&policy=nearest", nil))))
		Equal(t, name, XPath(t, reply.Doc, "//@location|//@schemaLocation"), n.service(name)+"?wsdl=1&policy=nearest", n.service(name)+"?policy=nearest")
		contains(t, "its policy", reply.HTTP.Get("Content-Security-Policy"), "sandbox")
		_, schema := n.request(http.MethodGet, "/services/"+name+"?wsdl=1", "")
		contains(t, "its import", schema, shopSchema)
	}
	n.advertise("bare", s.url())
	for target, words := range map[string]string{"nobody?wsdl": "no service is advertised", "bare?wsdl": "has no WSDL", "filed?wsdl=2": "no document 2"} {
		status, reply := n.request(http.MethodGet, "/services/"+target, "")
		contains(t, target, fmt.Sprint(status, reply), "404", words)
	}
}

func TestAFaultSaysWhyACallHasFailed(t *testing.T) {
	t.Parallel()
	n, s := serve(t, "--max-request", "64KiB"), openVendor(t, "a")
	id := n.advertise("shop", s.url(), `"terms": {"timeout": "200ms"}`)
	hold, _ := holding(t)
	status := func(code int) func(http.ResponseWriter, visit) bool {
		return func(w http.ResponseWriter, _ visit) bool { http.Error(w, "<html>", code); return true }
	}
	for _, version := range []soap.Version{soap.V11, soap.V12} {
		c := n.Client
		c.Version = version
		faults(c, n.service("nobody"), "<t:Get/>", wsn.ServiceUnknown, false, `"nobody"`)
		n.patch("/services/shop", `{"timeout": "200ms"}`)
		s.behave(hold)
		faults(c, n.service("shop"), "<t:Get/>", wsn.ServiceTimeout, true, "no reply within 200ms")
		n.patch("/services/shop", `{"timeout": "1m"}`)
		s.behave(func(w http.ResponseWriter, _ visit) bool {
			respond(w, http.StatusOK, "", strings.Repeat("x", 64<<10))
			return true
		})
		faults(c, n.service("shop"), "<t:Get/>", wsn.ReplyTooLarge, true, "64KiB")
		s.behave(hangUp)
		faults(c, n.service("shop"), "<t:Get/>", wsn.ServiceFailed, true, "closed the connection")
		s.behave(status(http.StatusInternalServerError))
		faults(c, n.service("shop"), "<t:Get/>", wsn.ServiceFailed, true, "HTTP 500")
		s.behave(status(http.StatusServiceUnavailable))
		faults(c, n.service("shop"), "<t:Get/>", wsn.ServiceBusy, false, "HTTP 503")
		s.behave(status(http.StatusNotFound))
		faults(c, n.service("shop"), "<t:Get/>", wsn.NoLiveInstance, false, "HTTP 404")
		faults(c, n.service("shop")+"?policy=best", "<t:Get/>", "", false, "none of balanced")
		faults(c, n.service("shop"), "<t:Get>", "", false, "bad XML")
	}
	n.run("", "service", "withdraw", id).succeeds()
	faults(n.Client, n.service("shop"), "<t:Get/>", wsn.NoLiveInstance, false, "none is advertised")
	n.run("", "service", "delete", "shop").succeeds()
	faults(n.Client, n.service("shop"), "<t:Get/>", wsn.ServiceUnknown, false, "")
	n.run("", "service", "delete", "shop").fails("there is no service")
}

func TestAWrongAdvertisementIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	n, s := serve(t, "--outbound-deny", "127.0.0.2", "--max-instances", "1"), openVendor(t, "a")
	const usual = `"service": "shop", "address": "URL", `
	for body, words := range map[string]string{
		`"service": "a/b", "address": "URL"`:                                  "the name of a service",
		`"service": "shop"`:                                                   "either an address or a mailbox",
		`"service": "shop", "address": "ftp://127.0.0.1/"`:                    "not an http or https URL",
		`"service": "shop", "address": "http://127.0.0.2/"`:                   "the address cannot be used",
		usual + `"probe": "http://127.0.0.2/"`:                                "the probe cannot be used",
		usual + `"wsdl_url": "` + n.URL + `/api/v1/nodes"`:                    "admin route",
		usual + `"wsdl_url": "URL"`:                                           "HTTP 405",
		usual + `"wsdl": "<html/>"`:                                           "no WSDL",
		usual + fmt.Sprintf(`"wsdl": %q`, shopWSDL):                           "has not come with it",
		usual + `"description": "<a>"`:                                        "the description is no XML",
		usual + `"description": "<a>` + strings.Repeat("x", 32<<10) + `</a>"`: "larger than the limit",
		usual + `"attributes": {"price": "1,50"}`:                             "not a number",
		usual + `"attributes": {"a": []}`:                                     "no string, number or boolean",
		usual + `"lease": "0"`:                                                "the lease is",
		usual + `"node": "nowhere"`:                                           "no node",
		usual + `"terms": {"policy": "best"}`:                                 "none of balanced",
		usual + `"terms": {"idempotent": ["gte"]}`:                            "it has get, order, log",
		usual + `"terms": {"cache": {"get": "soon"}}`:                         "in the cache",
		usual + `"terms": {"via": ["http://127.0.0.2/"]}`:                     "the intermediary's address cannot be used",
	} {
		n.plainly(http.StatusBadRequest, words, http.MethodPost, "/instances", "{"+strings.ReplaceAll(body, `"URL"`, `"`+s.url()+`"`)+"}")
	}
	Equal(t, "the services", []int{len(api[page[services.Service]](n, "/services").Items)}, 0)
	Equal(t, "the ids", []string{n.advertise("shop", s.url())}, n.advertise("shop", s.url()))
	n.plainly(http.StatusBadRequest, "raise max-instances", http.MethodPost, "/instances", `{"service": "shop", "address": "`+s.url()+`2"}`)
}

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

func TestTheBrokerIsASOAPIntermediary(t *testing.T) {
	t.Parallel()
	n, s := serve(t), openVendor(t, "a")
	n.advertise("shop", s.url())
	const next11, next12 = `s:actor="http://schemas.xmlsoap.org/soap/actor/next"`, `s:role="http://www.w3.org/2003/05/soap-envelope/role/next"`
	v12 := n.Client
	v12.Version = soap.V12
	left := func(c Client, header string) []string {
		before := len(s.seen())
		c.With(header).Post(n.service("shop"), "<t:Get/>")
		return XPath(t, []byte(s.await(before + 1)[before].doc), "/*/*[1]/*")
	}
	Equal(t, "what is relayed", left(n.Client, `<t:A `+next11+`>a</t:A><t:B s:actor="urn:other" s:mustUnderstand="1">b</t:B>`+
		`<t:C s:actor="urn:belfry:1:broker">c</t:C><t:D s:mustUnderstand="1">d</t:D><belfry:Path s:mustUnderstand="1"/>`), "b", "d")
	Equal(t, "what is relayed in 1.2", left(v12, `<t:A `+next12+`>a</t:A><t:B `+next12+` s:relay="true">b</t:B>`), "b")
	for c, header := range map[*Client]string{&n.Client: `<t:A s:mustUnderstand="1" ` + next11 + `/>`, &v12: `<t:A s:mustUnderstand="true" s:role="urn:belfry:1:archive"/>`} {
		if f := c.With(header).Post(n.service("shop"), "<t:Get/>").Fault(); f == nil || f.Code != wsn.MustUnderstand || !strings.Contains(f.Reason, "{urn:t}A") {
			t.Errorf("%s got %v", header, f)
		}
	}
	Equal(t, "the calls", []int{len(s.seen())}, 2)
}

func TestACallFollowsItsPath(t *testing.T) {
	t.Parallel()
	n, s, watcher := serve(t), openVendor(t, "a"), openVendor(t, "watcher")
	stamper := func(name string) *vendor {
		stamper := openVendor(t, name)
		stamper.behave(func(w http.ResponseWriter, v visit) bool {
			if v.text == "forbidden" {
				respond(w, http.StatusInternalServerError, "", soldOut)
			} else {
				fmt.Fprint(w, strings.Replace(v.doc, "</t:Get>", "+"+name+"</t:Get>", 1))
			}
			return true
		})
		return stamper
	}
	watcher.behave(func(w http.ResponseWriter, _ visit) bool { w.WriteHeader(http.StatusAccepted); return true })
	n.advertise("second", stamper("2").url())
	n.advertise("shop", s.url(), `"terms": {"via": ["second", "`+watcher.url()+`", "archive"]}`)
	subscriber := n.PullPoint("belfry:services/shop/archive")
	via := func(hops ...string) Client {
		return n.With(Element("belfry:Path", "<belfry:Via>"+strings.Join(hops, "</belfry:Via><belfry:Via>")+"</belfry:Via>"))
	}
	first := stamper("1").url()
	Equal(t, "the answer", []string{answerIn(t, via(first).Post(n.service("shop"), "<t:Get>x</t:Get>"))}, "a:x+1+2")
	watcher.expect("x+1+2")
	answers(n.Client, n.service("shop"), "<t:Get>forbidden</t:Get>", http.StatusInternalServerError, "sold out")
	faults(via("http://"+freeAddress(t)), n.service("shop"), "<t:Get/>", wsn.NoLiveInstance, false, "the intermediary http")
	faults(via(strings.Fields(strings.Repeat("compress ", 5))...), n.service("shop"), "<t:Get/>", wsn.HopLimitExceeded, false, "limit of 8")
	s.expect("x+1+2")
	n.advertise("loop", n.service("loop"))
	faults(n.Client, n.service("loop"), "<t:Get/>", wsn.HopLimitExceeded, false, "in a loop")

	n.crash()
	archived := n.Pull(subscriber)
	Equal(t, "what is archived", append(XPath(t, archived[0].Payload.XML, "/*[local-name()='Request']//t:Get"), XPath(t, archived[1].Payload.XML, "/*[local-name()='Reply']//t:Answer")...), "x+1+2", "a:x+1+2")
	Equal(t, "their call", XPath(t, archived[0].Payload.XML, "/*/@call"), XPath(t, archived[1].Payload.XML, "/*/@call")...)
	contains(t, "the archive", n.run("", "pullpoint", "messages", "archive:shop", "--json").succeeds(), "a:x+1+2")
}

func TestTheCompressRoleSparesTheLinkAndIsUnknownToTheService(t *testing.T) {
	t.Parallel()
	w, s := startWAN(t, "east west", "--placement", "isolated", "--election-timeout", "3s"), openVendor(t, "a")
	east := w.nodes[0]
	w.nodes[1].advertise("shop", s.url())
	text := strings.Repeat("the same again ", 100_000)
	crossing := func(c Client) int {
		before := w.bytes("east", "west")
		reply := c.Post(east.service("shop"), Element("t:Get", text))
		if reply.HTTP.Get("Content-Encoding") == "gzip" {
			reply.Doc = must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(reply.Doc)))))
		}
		if answerIn(t, reply) != "a:"+text {
			t.Error("the answer has changed")
		}
		return w.bytes("east", "west") - before
	}
	plain, packed := crossing(east.Client), crossing(east.sending("Accept-Encoding", "gzip").With(`<belfry:Compress s:actor="urn:belfry:1:compress" s:mustUnderstand="1"/>`))
	if plain < 2*len(text) || packed > len(text)/4 {
		t.Errorf("%d bytes have crossed, and %d compressed", plain, packed)
	}
}

func TestRightsApplyToServices(t *testing.T) {
	t.Parallel()
	n, s := serve(t, adminFlags(t)...), openVendor(t, "a")
	n.administer("", "account", "add", "provider", "--serve", "shop").succeeds()
	contains(t, "the account", n.administer("", "account", "show", "provider").succeeds(), "Serve", "shop")
	n.asAdmin().patch("/accounts/provider", `{"add_token": "`+tokenOf("provider")+`"}`)
	provider, caller := n.bearing(tokenOf("provider")), n.addAccount("caller", `"call": ["shop"], "messages_per_second": 1000`)
	stranger := n.addAccount("stranger", `"call": ["other"], "serve": ["other"]`)
	id := provider.advertise("shop", s.url()+"?key=secret")

	Equal(t, "the answer", []string{caller.ask("shop", "Get", "1")}, "a:1")
	Equal(t, "what the service is told", []string{s.seen()[0].header.Get("Belfry-Caller"), s.seen()[0].header.Get("Authorization")}, "caller", "")
	Equal(t, "what a caller finds", []string{api[page[services.Instance]](caller, "/instances").Items[0].Address}, s.url())
	Equal(t, "what a stranger finds", stranger.discover("all"))
	for who, want := range map[*node]int{n: http.StatusUnauthorized, stranger: http.StatusForbidden} {
		answers(who.Client, n.service("shop"), "<t:Get/>", want)
		status, _ := who.request(http.MethodGet, "/services/shop?wsdl", "")
		Equal(t, "the status of the WSDL", []int{status}, want)
	}
	answers(provider.Client, n.service("shop"), "<t:Get/>", http.StatusForbidden, "may not call")
	for _, via := range []string{"other", s.url()} {
		answers(caller.With(Element("belfry:Path", Element("belfry:Via", via))), n.service("shop"), "<t:Get/>", http.StatusForbidden, "may not call")
	}
	faults(caller.With(replyTo("1", stranger.createPullPoint(""))), n.service("shop"), "<t:Order/>", wsn.InvalidAddressingHeader, false, "")

	mine := caller.createPullPoint("")
	caller.With(replyTo("1", mine)).Accepted(n.service("shop"), "<t:Order>2</t:Order>")
	Equal(t, "the reply", XPath(t, caller.Pull(mine, Element("belfry:Wait", "PT60S"))[0].Payload.XML, "//t:Answer"), "a:2")

	n.asAdmin().patch("/accounts/caller", `{"password": "a password"}`)
	token := strings.Replace(usernameToken("caller", "a password"), "<Security ", `<Security s:actor="urn:belfry:1:broker" `, 1)
	answers(n.With(token+usernameToken("theirs", "their own")), n.service("shop"), "<t:Get>3</t:Get>", http.StatusOK)
	Equal(t, "the tokens that the service gets", XPath(t, []byte(s.await(3)[2].doc), "//*[local-name()='Username']"), "theirs")

	n.asAdmin().patch("/accounts/provider", `{"serve": []}`)
	faults(caller.Client, n.service("shop"), "<t:Get/>", wsn.NoLiveInstance, false, id+" is denied: its owner provider")
}

func TestAStopLetsCallsFinish(t *testing.T) {
	t.Parallel()
	n, s := serve(t), openVendor(t, "a")
	n.advertise("shop", s.url())
	hold, release := holding(t)
	s.behave(hold)
	n.Accepted(n.service("shop"), "<t:Log>1</t:Log>")
	answered := make(chan Reply, 1)
	go func() { reply, _ := n.Try(n.service("shop"), n.Envelope("<t:Order>2</t:Order>")); answered <- reply }()
	s.await(2)
	_ = n.cmd.Process.Signal(syscall.SIGTERM)
	waittest.For(t, "the node to be stopping", func() bool { status, _ := n.request(http.MethodGet, "/readyz", ""); return status != http.StatusOK })
	release()
	Equal(t, "the answer", []string{answerIn(t, waittest.Receive(t, "the reply", answered))}, "a:2")
	n.wait()
	n.start()
	n.awaitQueue("shop", 0, 0)
}
