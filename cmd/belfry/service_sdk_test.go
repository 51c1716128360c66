package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// askThrough calls as a SOAP client would that has the address of the service's former host.
func askThrough(t *testing.T, transport http.RoundTripper, text string) string {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://127.0.0.1:1/shop", strings.NewReader(Client{}.Envelope(Element("t:Get", text)))))
	response := must((&http.Client{Transport: transport}).Do(request))
	defer response.Body.Close()
	return answerIn(t, Reply{Status: response.StatusCode, Doc: must(io.ReadAll(response.Body))})
}

// offering returns a context for an instance, and what ends it and waits.
func offering(t *testing.T) (ctx context.Context, withdraw func(*sdk.Instance)) {
	ctx, cancel := context.WithCancel(t.Context())
	return ctx, func(i *sdk.Instance) {
		cancel()
		if err := i.Wait(); err != nil {
			t.Error(err)
		}
	}
}

func TestTheMiddlewareAdvertisesAService(t *testing.T) {
	t.Parallel()
	n, s := serve(t), &vendor{t: t, name: "go"}
	client, server := connect(n.URL), httptest.NewUnstartedServer(nil)
	ctx, withdraw := offering(t)
	instance := must(client.Advertise(ctx, sdk.Advertisement{
		Service: "shop", Address: "http://" + server.Listener.Addr().String() + "/shop", Lease: 1500 * time.Millisecond, MaxInFlight: 1,
		Description: "<menu><pizza/></menu>", Attributes: map[string]string{"price": "2"}, Load: func() float64 { return 0.5 },
		Terms: &sdk.Terms{Policy: "fastest", Idempotent: []string{"get"}},
	}, s))
	server.Config.Handler = instance
	server.Start()
	t.Cleanup(server.Close)
	waittest.For(t, "its figures and its WSDL", func() bool {
		d := api[services.Details](n, "/services/shop")
		return d.HasWSDL && d.Terms.Policy == "fastest" && d.Live == 1 && d.Instances[0].Figures.RoundTripMs > 0 && d.Instances[0].Figures.Reported.Load == 0.5
	})
	offers := must(client.Discover(t.Context(), sdk.Query{Filter: "/menu/pizza and $price < 3"}))
	Equal(t, "the offers", []string{offers[0].ID, askThrough(t, client.Transport("shop", sdk.WithInstance(offers[0].ID)), "1")}, instance.ID(), "go:1")
	if _, err := client.Discover(t.Context(), sdk.Query{Filter: "/menu["}); !errors.As(err, new(*wsn.Fault)) {
		t.Errorf("a wrong query got %v", err)
	}

	hold, release := holding(t)
	s.behave(hold)
	n.Accepted(n.service("shop"), "<t:Log>2</t:Log>")
	s.await(2)
	faults(n.Client, n.service("shop"), "<t:Order/>", wsn.ServiceBusy, false, "")
	release()

	n.run("", "service", "delete", "shop").succeeds()
	n.awaitState("shop", instance.ID(), services.Up)
	withdraw(instance)
	Equal(t, "what is left", n.discover("all"))
}

func TestAServiceWithoutAPortIsServedFromAMailbox(t *testing.T) {
	t.Parallel()
	n, s := serve(t, adminFlags(t)...), &vendor{t: t, name: "hidden"}
	n.addAccount("provider", `"serve": ["shop"]`)
	n = n.addAccount("caller", `"call": ["shop"]`)
	client := must(sdk.New(n.URL, sdk.WithToken(tokenOf("provider"))))
	if _, err := client.Serve(t.Context(), sdk.Advertisement{Service: "other"}, s); !errors.Is(err, wsn.AccessDenied) {
		t.Errorf("another's service: %v", err)
	}
	ad := sdk.Advertisement{Service: "shop", Attributes: map[string]string{"price": "2"}, Terms: &sdk.Terms{Policy: "cheapest", OneWay: []string{"Log"}}}
	ctx, withdraw := offering(t)
	instance := must(client.Serve(ctx, ad, s))
	transport := must(sdk.New(n.URL, sdk.WithToken(tokenOf("caller")))).Transport("shop")
	Equal(t, "the answer", []string{askThrough(t, transport, "é\r1")}, "hidden:é\n1")
	n.crash(adminFlags(t)...)
	Equal(t, "the answer after a crash", []string{askThrough(t, transport, "2")}, "hidden:2")

	// This one is cheaper, and takes no call.
	n.bearing(tokenOf("provider")).plainly(http.StatusOK, "/wsn/pullpoints/", http.MethodPost, "/instances", `{"service": "shop", "mailbox": "m", "lease": "2s", "attributes": {"price": 1}}`)
	Equal(t, "the answer", []string{n.ask("shop", "Order", "3")}, "hidden:3")
	waittest.For(t, "its lease to run out", func() bool { return len(n.discover("")) == 1 })

	s.behave(func(w http.ResponseWriter, _ visit) bool {
		_, _ = w.Write(make([]byte, services.MaxAnswerBytes+1))
		return true
	})
	faults(n.Client, n.service("shop"), "<t:Order/>", wsn.ReplyTooLarge, true, "11MiB")
	hold, release := holding(t)
	s.behave(hold)
	n.Accepted(n.service("shop"), "<t:Log>4</t:Log>")
	s.await(5)
	go func() {
		waittest.For(t, "it to be withdrawn", func() bool { return len(n.discover("")) == 0 })
		release()
	}()
	withdraw(instance)
	n.Accepted(n.service("shop"), "<t:Log>5</t:Log>")
	n.asAdmin().awaitQueue("shop", 1, 0)

	ctx, withdraw = offering(t)
	defer withdraw(must(client.Serve(ctx, ad, s)))
	s.expect("é\r1", "2", "3", "", "4", "5")
	n.asAdmin().awaitQueue("shop", 0, 0)
}

func TestTheTransportGoesOnAtAnotherNode(t *testing.T) {
	t.Parallel()
	c, s := startCluster(t, 3), &vendor{t: t, name: "a"}
	client := connect(c.nodes[0].URL)
	ctx, withdraw := offering(t)
	defer withdraw(must(client.Serve(ctx, sdk.Advertisement{Service: "shop", Terms: &sdk.Terms{Idempotent: []string{"*"}}}, s)))
	transport := client.Transport("shop", sdk.WithPolicy("nearest"), sdk.WithScope("cluster"))
	Equal(t, "the answer", []string{askThrough(t, transport, "1")}, "a:1")
	c.nodes[0].signal(syscall.SIGTERM)
	Equal(t, "the answer", []string{askThrough(t, transport, "2")}, "a:2")
}

func TestTheConsoleShowsServices(t *testing.T) {
	t.Parallel()
	n, s := serve(t), openVendor(t, "a")
	b := openTab(t, n.URL+"/")
	b.visit(n.URL + "/#/services")
	b.shows(".empty", "No services yet")
	n.advertise("shop", s.url(), `"attributes": {"note": "`+strings.ReplaceAll(markup, `"`, `\"`)+`"}`)
	n.Accepted(n.service("shop"), "<t:Log/>")
	b.shows("table", "shop", "1 of 1 up")
	b.activate("shop")
	b.shows("main", s.url(), markup, "get, order, log", "calls:shop")
	b.lacks("#planted")
	b.activate("Withdraw")
	b.activate("Withdraw")
	b.shows("main", "None is advertised", "No live instance")
	b.isQuiet()
}
