package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

const firstPorts = "/*/*[local-name() = 'service'][1]//@location"

func (n *node) wsdl(path string) []byte {
	n.T.Helper()
	status, doc := n.request(http.MethodGet, path, "")
	if status != http.StatusOK {
		n.T.Fatalf("%s: %d %s", path, status, doc)
	}
	return []byte(doc)
}

func TestTheWSDLStandsAloneAndHasTheAddressThatWasUsed(t *testing.T) {
	t.Parallel()
	n := serve(t, "--broker-path", "services/Broker/", "--broker-path", "/", "--pullpoint-path", "/old/pull&points")
	for _, path := range []string{"/wsn/NotificationBroker", "/wsn/CreatePullPoint", "/services/Broker", "/old/pull&points"} {
		doc := n.wsdl(path + "?WSDL")
		Equal(t, path, XPath(t, doc, firstPorts), n.URL+path, n.URL+path)
		Equal(t, "imports", XPath(t, doc, "//@schemaLocation | //*[local-name() = 'import']/@location"))
		Equal(t, "bindings of SOAP 1.2", XPath(t, doc, "count(//*[@transport][contains(namespace-uri(), 'soap12')])"), "6")
	}
	pullPoint := Ask[*soap.CreatePullPointResponse](n.Client, n.URL+"/old/pull&points", "<wsnt:CreatePullPoint/>").PullPoint.Address
	Ask[*soap.SubscribeResponse](n.Client, n.URL+"/services/Broker/", Subscribe(pullPoint, "t:a"))
	n.Accepted(n.URL, Notify("t:a", "1"))
	Equal(t, "pulled", n.Drain(pullPoint), "1")
	Equal(t, "a resource's own", XPath(t, n.wsdl(strings.TrimPrefix(pullPoint, n.URL)+"?wsdl"), firstPorts), pullPoint, pullPoint)

	launch(t, "", "serve", "--broker-path", "/api/v1/x").fails("is in use")
	launch(t, "", "serve", "--advertise-url", "broker.example").fails("not of the form")
}

func TestTheAdvertisedURLBeginsEveryAddress(t *testing.T) {
	t.Parallel()
	const outside = "https://gate.invalid/wsn/inner"
	n, consumer := serve(t, "--advertise-url", outside+"/"), NewConsumer(t, nil)
	// A proxy may pass the prefix on, or take it off.
	for _, inside := range []string{n.URL, n.URL + "/wsn/inner"} {
		Equal(t, "the WSDL", XPath(t, n.wsdl(strings.TrimPrefix(inside, n.URL)+"/wsn/CreatePullPoint?wsdl"),
			"count(//@location[not(starts-with(., '"+outside+"/wsn/')) or contains(., 'inner/wsn/inner')])"), "0")
		c := Client{T: t, URL: inside}
		pullPoint := c.PullPoint("t:a")
		for _, address := range []string{pullPoint, c.Subscribe(consumer.URL, "t:a"), c.Select(c.Broker(), register(""), registrationAddress)[0]} {
			rest, ok := strings.CutPrefix(address, outside+"/wsn/")
			if c.Select(inside+"/wsn/"+rest, wholeDocument, "/"); !ok {
				t.Errorf("got %s", address)
			}
		}
		c.Publish("t:a", "1")
		Equal(t, "pulled", c.Drain(strings.Replace(pullPoint, outside, inside, 1)), "1")
	}
	contains(t, "a delivery", consumer.Await(1)[0].Subscription.Address, outside)
}
