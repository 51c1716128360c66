package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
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
