package main

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// markup would fetch, run and show something if it were ever more than text.
const (
	markup      = markupImage + `<script>console.log(2)</script>`
	markupImage = `<img id="planted" src="/planted" onerror="console.log(1)"/>`
)

func asXMLText(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text))
	return escaped.String()
}

// faultingConsumer blames the Client or the Server, with markup for a reason, or takes all while it blames "".
func faultingConsumer(t *testing.T, first string) (consumer *Consumer, blame func(string)) {
	var blamed atomic.Value
	blamed.Store(first)
	return NewConsumer(t, func(w http.ResponseWriter, _ Delivery) bool {
		who := blamed.Load()
		if who != "" {
			w.Header().Set("Content-Type", "text/xml")
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprintf(w, `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><s:Fault>`+
				`<faultcode>s:%s</faultcode><faultstring>%s</faultstring></s:Fault></s:Body></s:Envelope>`, who, asXMLText(markup))
		}
		return who == ""
	}), func(who string) { blamed.Store(who) }
}

func TestTheConsoleIsServedWithAStrictPolicy(t *testing.T) {
	t.Parallel()
	n := serve(t, "--advertise-url", "https://gate.invalid/belfry")
	for path, mediaType := range map[string]string{
		"/": "text/html", "/belfry/": "text/html", "/belfry": "text/html", "/console": "text/html",
		"/console/main.js": "text/javascript", "/belfry/console/style/base.css": "text/css", "/console/bell.svg": "image/svg+xml",
	} {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, n.URL+path, nil))
		reply := must(n.Do(request))
		contains(t, path, fmt.Sprint(reply.Status, reply.HTTP), "200 ", mediaType, "default-src 'none'", "frame-ancestors 'none'",
			"require-trusted-types-for 'script'", "nosniff", "no-referrer")
		request.Header.Set("If-None-Match", reply.HTTP.Get("ETag"))
		Equal(t, path+", again", []int{must(n.Do(request)).Status}, http.StatusNotModified)
	}
	for _, path := range []string{"/console/nothing.js", "/console/pages/", "/console/../console.go", "/console/tsconfig.json"} {
		status, _ := n.request(http.MethodGet, path, "")
		Equal(t, path, []int{status}, http.StatusNotFound)
	}
}

// It goes through a proxy that takes a prefix off.
func TestTheConsoleSaysWhyAConsumerGetsNothing(t *testing.T) {
	t.Parallel()
	front := httptest.NewUnstartedServer(nil)
	outside := "http://" + front.Listener.Addr().String() + "/ops/belfry"
	n := serve(t, "--advertise-url", outside)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(n.URL)))
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front.Config.Handler = http.StripPrefix("/ops/belfry", proxy)
	front.Start()
	t.Cleanup(front.Close)

	b := openTab(t, outside+"/")
	b.visit(outside + "/#/subscriptions")
	b.shows(".empty", "No subscriptions yet")

	consumer, blame := faultingConsumer(t, "Server")
	n.Subscribe(NewConsumer(t, nil).URL, "t:other", Element("belfry:Name", "a quiet one"))
	n.Subscribe(consumer.URL, "t:orders", Element("belfry:Name", asXMLText(markup)))
	n.Accepted(n.Broker(), Element("wsnt:Notify", Message("t:orders", markupImage)))
	n.Publish("t:orders", "second", "third")
	b.shows("tbody tr:first-child:has(.badge.error)", markup)
	b.tabTo(markup)
	b.press(kb.Enter)
	b.shows("h1", markup)
	b.shows(".failure", markup, "Next retry")
	b.shows(".tile", "Backlog3")
	b.fill("Its topic", "elsewhere")
	b.press(kb.Enter)
	b.shows(".answer .warning", "elsewhere")
	b.activate("planted")
	b.shows("details[open] pre", `id="planted" src="/planted"`)

	b.activate("Pause")
	b.shows(".heading", "Paused")
	b.shows(".heading button", "Resume")
	Equal(t, "the focus, after a refresh", []string{b.focused()}, "Resume")
	b.shows("details[open] pre", "planted")
	blame("Client")
	b.press(kb.Enter)
	n.awaitMetric("messages_dead_lettered_total", 3)

	b.activate("Dead letters")
	b.shows(".holders", markup, "3")
	b.shows("summary", markup)
	blame("")
	b.activate("orders")
	b.activate("Send again")
	b.shows(".toast", "Sending 1 dead letter again")
	contains(t, "what was sent again", string(consumer.Await(1)[0].Payload.XML), "planted")
	b.activate("Purge all")
	Equal(t, "the focus, in the question", []string{b.focused()}, "Cancel")
	b.press(kb.Escape)
	b.lacks("dialog[open]")
	b.shows(".holders .badge", "2")
	Equal(t, "the focus, after the question", []string{b.focused()}, "Purge all…")
	b.press(kb.Enter + kb.Tab + kb.Enter)
	b.shows(".toast", "Purged 2 dead letters")
	b.shows(".empty", "No dead letters")

	n.Publish("t:orders/eu/new", "m")
	b.turnTo("topics", "Topics")
	b.shows(".tree ul ul ul", "new")
	b.activate("eu")
	b.lacks(".tree ul ul ul")
	b.press(kb.Enter)
	b.tabTo("orders/eu/new")
	b.press(kb.Enter)
	b.shows(".badge", "Following")
	b.fill("Payload", markup)
	b.activate("Publish")
	b.shows("details pre", markup)
	b.reach("Format")
	b.press("J")
	b.fill("Payload", `{"id": 12345678901234567890}`)
	b.activate("Publish")
	b.shows("details pre", `"id": 12345678901234567890`)
	Equal(t, "what the markup has made", b.texts("#planted, body script"))
	b.isQuiet()

	b.expectRefusals()
	b.fill("Payload", "{")
	b.activate("Publish")
	b.shows(".toast .error", "JSON")
	n.kill()
	b.shows("main > [role=alert]", "The broker does not answer")
	n.start("--advertise-url", outside)
	b.shows(".badge", "Following")
	b.lacks("main > [role=alert]")
	b.shows(".notice", "may be missing")
	b.turnTo("subscriptions/h1.nothing", "Subscription")
	b.shows(".empty", "It is not there")
	b.isQuiet()
}

func TestTheConsoleAndItsCountersCoverAnOverlayThatLosesANode(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	east, west, north := c.add("--cluster", "east"), c.add("--cluster", "west"), c.add("--cluster", "north")
	c.settle()
	b := openTab(t, east.URL+"/")
	b.visit(east.URL + "/console")
	b.shows(".tile", "3 of 3", "in 3 clusters")
	b.shows(".legend", "published0")

	consumer := NewConsumer(t, nil)
	west.Subscribe(consumer.URL, "t:a")
	west.PullPoint("t:a")
	east.Publish("t:a", "1", "2")
	west.Publish("t:a", "3")
	stats := func(m *member) string {
		return fmt.Sprintf("%+v", api[struct {
			Published int
			Total     struct{ Delivered, Backlog int }
			Silent    []string `json:"silent_nodes"`
		}](m.node, "/stats"))
	}
	for _, m := range c.nodes {
		waittest.For(t, "the sums at "+m.name, func() bool { return stats(m) == "{Published:3 Total:{Delivered:3 Backlog:3} Silent:[]}" })
	}
	b.shows(".legend", "normal3")
	b.await("EDOR to be drawn", func() bool { return len(b.texts(".chart:last-child .line")) > 0 })

	b.activate("Map")
	b.await("three links", func() bool { return len(b.texts(".drawing .link.ok")) == 3 })
	b.shows(".drawing .cluster", "north", "n3HEAD")
	north.kill()
	b.shows(".drawing .node.error", "n3", "down")
	b.shows(".drawing .label:not(.ok)")
	Equal(t, "the sums without a node", []string{stats(west)}, "{Published:3 Total:{Delivered:3 Backlog:3} Silent:[n3]}")
	b.activate("Overview")
	b.shows(".problems .error", "north")

	b.do(chromedp.EmulateViewport(360, 700))
	for page, title := range map[string]string{"overview": "Overview", "map": "Map", "subscriptions": "Subscriptions", "tail": "Live tail"} {
		b.turnTo(page, title)
		b.lacks(".loading")
		Equal(t, "the width of "+page, []bool{evaluate[bool](b, "document.documentElement.scrollWidth <= 360")}, true)
	}
	ground := func() string { return evaluate[string](b, "getComputedStyle(document.body).backgroundColor") }
	before := ground()
	b.activate("light and dark")
	b.await("the other theme", func() bool { return ground() != before })
	readsEventsHoweverTheyAreCut(b)
	takesNoRestartForTraffic(b)
	b.isQuiet()
}

func TestTheConsoleShowsEachAccountWhatItMayUse(t *testing.T) {
	t.Parallel()
	const token, password = "a-token-of-the-admin-0123456789abcdef", "pässwörd: long enough ✓"
	n := serve(t, "--admin-token-file", write(t, filepath.Join(t.TempDir(), "token"), token))
	administer := func(method, path, body string) {
		t.Helper()
		request := must(http.NewRequestWithContext(t.Context(), method, n.URL+"/api/v1"+path, strings.NewReader(body)))
		request.Header.Set("Authorization", "Bearer "+token)
		request.Header.Set("Content-Type", "application/json")
		if reply := must(n.Do(request)); reply.Status >= http.StatusMultipleChoices {
			t.Fatalf("%s %s: %d %s", method, path, reply.Status, reply.Doc)
		}
	}
	refuser := NewConsumer(t, func(w http.ResponseWriter, _ Delivery) bool { w.WriteHeader(http.StatusBadRequest); return false })
	administer(http.MethodPost, "/accounts", fmt.Sprintf(`{"name": "watcher", "role": "read-only", "password": %q}`, password))
	administer(http.MethodPost, "/accounts", fmt.Sprintf(`{"name": "shop", "subscribe": ["orders"], "publish": ["orders"], "password": %q}`, password))
	administer(http.MethodPost, "/subscriptions", fmt.Sprintf(`{"name": "billing", "topics": ["orders"], "consumer": %q}`, refuser.URL))
	administer(http.MethodPost, "/publish?topic=orders", `"secret"`)

	b := openTab(t, n.URL+"/")
	b.expectRefusals()
	b.visit(n.URL + "/#/subscriptions")
	signIn := func(name, password string) {
		t.Helper()
		b.shows("h1", "Sign in")
		b.fill("Name", name)
		b.fill("Password", password)
		b.press(kb.Enter)
	}
	signIn("watcher", "wrong")
	b.shows("[role=alert]", "does not know that name and password")
	signIn("watcher", password)
	b.activate("billing")
	b.shows(".message", "may not read the payload")
	Equal(t, "a read-only account's buttons", b.texts("main button"), "Find out why")
	b.turnTo("tail", "Live tail")
	Equal(t, "a read-only account's buttons", b.texts("main button"), "Follow")
	b.activate("Sign out")

	signIn("shop", password)
	b.shows(".who", "shop", "client")
	Equal(t, "a client's pages", b.texts("nav a"), "Topics", "Subscriptions", "PullPoints", "Services", "Dead letters", "Live tail")
	b.activate("Follow")
	b.shows(".badge", "Following")
	administer(http.MethodPost, "/publish?topic=orders", `"for the shop"`)
	b.shows("summary", "for the shop")
	b.turnTo("overview", "Topics")
	administer(http.MethodDelete, "/accounts/shop", "")
	b.turnTo("subscriptions", "Sign in")

	b.fill("Token", token)
	b.press(kb.Enter)
	b.shows(".who", "admin")
	b.do(chromedp.Reload())
	b.activate("billing")
	b.shows("main button", "Purge all")
	contains(t, "the session's storage", evaluate[string](b, "JSON.stringify(sessionStorage)"), token)
	b.activate("Sign out")
	Equal(t, "what is kept", evaluate[[]string](b, "[...Object.values(sessionStorage), ...Object.values(localStorage), ...document.cookie]"))
	b.isQuiet()
}

func TestASourceIsAddedAndWatchedInTheConsole(t *testing.T) {
	t.Parallel()
	n, c := serve(t), startCamera(t, 0)
	b := openTab(t, n.URL+"/")
	b.expectRefusals()
	b.visit(n.URL + "/#/sources")
	b.shows(".empty", "No sources yet")
	for label, text := range map[string]string{"Name": "gate", "Address": c.URL, "User": "admin", "Password": "wrong"} {
		b.fill(label, text)
	}
	b.press(kb.Enter)
	b.shows(".answer", "the password or the user")
	b.fill("Password", cameraPassword)
	b.press(kb.Enter)
	b.shows("tr", "gate", "Following")
	b.activate("gate")
	c.Set("<b>door</b>", "true")
	b.shows("tr", "Rule=<b>door</b>", "IsMotion=true")
	c.PowerOff()
	b.shows(".notice", "127.0.0.1")
	b.activate("Delete")
	b.shows("dialog", "Delete this source?")
	evaluate[bool](b, `document.querySelector("dialog button:last-of-type").click(), true`)
	b.shows(".empty", "No sources yet")
}
