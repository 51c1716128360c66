package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig/camera"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/waittest"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// pullSamples replays o01, n01 and o02, and returns what makes the third pull with another Timeout.
func pullSamples(t *testing.T) (third func(timeout time.Duration)) {
	t.Helper()
	n := serve(t)
	n.Version = soap.V12
	times := func(reply Reply, space string) {
		found := XPath(t, reply.Doc, "/*/*/*/*[contains(local-name(), 'Time')][namespace-uri() = '"+space+"'][substring(., string-length()) = 'Z']")
		if reply.Status != http.StatusOK || len(found) != 2 {
			t.Fatalf("the two times are not in %s and UTC: %s", space, reply.Doc)
		}
	}
	created := n.PostDoc(n.URL+"/onvif/event_service", string(sample("o01")))
	times(created, soap.Prefixes["wsnt"])
	address := XPath(t, created.Doc, "//*[local-name() = 'SubscriptionReference'][namespace-uri() = '"+soap.ONVIFEvents+"']/wsa:Address")[0]
	Equal(t, "the action", []string{created.Header.Action}, soap.ONVIFEvents+"/EventPortType/CreatePullPointSubscriptionResponse")
	n.replay("n01", "")
	pull := func(timeout string) []string {
		reply := n.PostDoc(address, strings.NewReplacer("http://127.0.0.1:0/subscription", address, "PT1M", timeout).Replace(string(sample("o02"))))
		times(reply, soap.ONVIFEvents)
		return marker.FindAllString(string(reply.Doc), -1)
	}
	Equal(t, "the first pull", pull("PT1M"), "FS-N01A", "FS-N01B")
	Equal(t, "the second pull", pull("PT1M"), "FS-N01C")
	return func(timeout time.Duration) {
		began := time.Now()
		if Equal(t, "the third pull", pull(xsd.DurationOf(timeout).String())); time.Since(began) < timeout {
			t.Errorf("it was answered after %v", time.Since(began))
		}
	}
}

// "make interop" waits the whole minute.
func TestTheFieldSamplesOfONVIFPull(t *testing.T) {
	t.Parallel()
	pullSamples(t)(time.Second)
}

func TestStateIsReplayedToEachNewSubscriberAndOnRequest(t *testing.T) {
	t.Parallel()
	n := serve(t)
	gate, yard := n.addCamera("gate", 0), n.addCamera("yard", 0)
	changes := n.view("", Element("SubscriptionPolicy", "<ChangedOnly/>"))
	gate.Set("window", "true")
	gate.Set("window", "")
	gate.Set("door", "true")
	changes.expect("gate Changed door=true")
	n.replay("n04", "") // by a device that is no source

	all, one := n.view(""), n.view("yard")
	Equal(t, "the state of all", all.pull("PT0S")[1:], "gate Initialized door=true", "yard Initialized door=false")
	one.expect("yard Initialized door=false")
	gate.Set("door", "false")
	all.expect("gate Changed door=false")
	yard.Set("door", "true")
	one.expect("yard Changed door=true")
	n.Select(one.address, tev("SetSynchronizationPoint"), "/*")
	one.expect("yard Initialized door=true")

	topic := Element(`wsnt:TopicExpression xmlns:tns1="http://www.onvif.org/ver10/topics" Dialect="`+topics.ConcreteSet.URI()+`"`, "tns1:Device//.")
	spelled := n.Select(n.view("", Element("Filter", topic)).address, pullMessages("PT0S"), "//wsnt:Topic")
	Equal(t, "a vendor's step", spelled, strings.TrimSpace(XPath(t, sample("n04"), "//wsnt:Topic")[0]))
	moving := Element(`wsnt:MessageContent Dialect="`+soap.ItemFilterDialect+`"`, `boolean(//SimpleItem[@Name="IsMotion" and @Value="true"])`)
	n.view("", Element("Filter", moving)).expect("yard Initialized door=true")

	consumer := NewConsumer(t, nil)
	made := Ask[*soap.SubscribeResponse](n.Client, n.eventService("gate"), Subscribe(consumer.URL, ""))
	n.Select(made.Subscription.Address, tev("SetSynchronizationPoint"), "/*")
	for _, m := range consumer.Await(2) {
		contains(t, "what is pushed", string(m.Payload.XML)+m.Subscription.Address, `PropertyOperation="Initialized"`, `Value="false"`, made.Subscription.Address)
	}
	if made.TerminationTime.IsZero() {
		t.Error("an ONVIF subscription has no end")
	}
}

func TestTheLastEventOfAPropertyIsRightHoweverAReplayFalls(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, steady...)
	gate, v := c.nodes[0].addCamera("gate", 0), c.nodes[1].view("")
	for round := range 30 {
		var changing sync.WaitGroup
		changing.Go(func() {
			for i := range 5 {
				gate.Set(fmt.Sprint("rule", round), fmt.Sprint(i))
			}
		})
		v.Select(v.address, tev("SetSynchronizationPoint"), "/*")
		changing.Wait()
		gate.Set("door", fmt.Sprint(round))
		waittest.For(t, "the round's last event", func() bool { return slices.Contains(v.pull("PT1S"), fmt.Sprint("gate Changed door=", round)) })
		if v.pull("PT0S"); !maps.Equal(v.state["gate"], gate.State()) {
			t.Fatalf("the client has %v, and the camera %v", v.state["gate"], gate.State())
		}
	}
}

func TestAHomeThatWasDownGivesItsStateOnceItIsBack(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, append([]string{"--backups", "0"}, steady...)...)
	c.nodes[1].replay("n01", "")
	c.nodes[1].kill()
	v := c.nodes[0].view("")
	Equal(t, "the state meanwhile", v.pull("PT0S"))
	c.nodes[1].begin()
	v.expect(" Initialized FS-N01A=true", " Initialized FS-N01B=false", " Initialized FS-N01C=true")
}

func TestAPullPointSubscriptionKeepsToONVIF(t *testing.T) {
	t.Parallel()
	n := serve(t)
	v, brief := n.view("", Element("InitialTerminationTime", "PT2S")), n.view("", Element("InitialTerminationTime", "PT1S"))
	waiting := make(chan []string)
	go func() { waiting <- v.pull("PT1M") }()
	waittest.For(t, "the one that is not pulled to end", func() bool { return len(api[page[resource]](n, "/pullpoints").Items) == 1 })
	brief.Refused(brief.address, pullMessages("PT0S"), wsn.ResourceUnknown, "")
	reply := v.With(Element("wsa:MessageID", "urn:m")).Post(v.address, pullMessages("PT0S"))
	if f := reply.Fault(); reply.Status != http.StatusInternalServerError || f.Kind != wsn.UnableToGetMessages || f.Code != wsn.Receiver || reply.Header.Action != soap.ONVIFFaultAction {
		t.Errorf("a second pull: %s", reply.Doc)
	}
	answers(v.Client, v.address, pullMessages("PT6M"), http.StatusInternalServerError, "<tev:MaxTimeout>PT5M<")
	n.replay("n01", "")
	Equal(t, "the pull that has kept it alive", []int{len(waittest.Receive(t, "the pull", waiting))}, 3)

	renewed := Ask[*soap.RenewResponse](v.Client, v.address, Renew("PT1H"))
	Equal(t, "its lifetime", []time.Duration{renewed.TerminationTime.Sub(renewed.CurrentTime)}, time.Hour)
	n.replay("n01", "")
	n.crash()
	Equal(t, "after a crash", v.Select(v.address, tev("PullMessages", Element("Timeout", "PT1S"), Element("MessageLimit", "99999999999")), "count(//wsnt:Message)"), "3")
	Ask[*soap.UnsubscribeResponse](v.Client, v.address, "<wsnt:Unsubscribe/>")
	v.Refused(v.address, pullMessages("PT0S"), wsn.ResourceUnknown, "")
	answers(v.Client, n.eventService("none"), tev("GetEventProperties"), http.StatusNotFound, `there is no source "none"`)
	answers(v.Client, n.eventService(""), tev("GetServiceCapabilities"), http.StatusOK, `MaxPullPoints="100000"`)
}

func TestOtherCallsReachTheDeviceOnlyForThoseWhoMay(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, steady...)
	gate, n := c.nodes[0].addCamera("gate", camera.Digest), c.nodes[1].node
	n.plainly(http.StatusOK, "", http.MethodPost, "/accounts", `{"name": "admin", "role": "admin", "add_token": "`+adminToken+`"}`)
	guard, watcher := n.addAccount("guard", `"control": ["gate"]`), n.addAccount("watcher", `"subscribe": ["tns1:RuleEngine//."]`)
	device, profiles := n.URL+"/onvif/gate/device_service", `<GetProfiles xmlns="http://www.onvif.org/ver10/media/wsdl"/>`

	answers(n.Client, device, tds("GetSystemDateAndTime"), http.StatusOK, "UTCDateTime")
	v := watcher.view("gate")
	for _, request := range []string{tds("GetServices"), tds("SystemReboot"), tev("CreatePullPointSubscription"), Subscribe(gate.URL, "")} {
		answers(n.Client, device, request, http.StatusUnauthorized, "NotAuthorized")
	}
	answers(n.Client, v.address, pullMessages("PT0S"), http.StatusUnauthorized)
	guard.Refused(v.address, pullMessages("PT0S"), wsn.ResourceUnknown, "")
	guard.Refused(v.address, tev("SetSynchronizationPoint"), wsn.ResourceUnknown, "")
	answers(guard.Client, device, tev("CreatePullPointSubscription"), http.StatusForbidden)
	v.expect("gate Initialized door=false")

	Equal(t, "the addresses", watcher.Select(device, tds("GetCapabilities"), "//*[local-name() = 'XAddr']"), device, n.eventService("gate"))
	Equal(t, "with control", guard.Select(device, tds("GetServices"), "//*[local-name() = 'XAddr']"), device, n.eventService("gate"), device)
	described := "//wstop:TopicSet/*/CellMotionDetector/Motion[@wstop:topic = 'true']//@Name"
	Equal(t, "its topics", watcher.Select(device, tev("GetEventProperties"), described), "Rule", "IsMotion")
	Equal(t, "without the right", guard.Select(device, tev("GetEventProperties"), described))

	answers(watcher.Client, device, tds("GetDeviceInformation"), http.StatusOK, ">Belfry<")
	answers(watcher.Client, device, profiles, http.StatusOK, "GetProfilesResponse")
	answers(watcher.Client, device, tds("SystemReboot"), http.StatusForbidden, "the right control")
	Equal(t, "the calls that have reached it", []int{gate.Calls("SystemReboot") + gate.Calls("GetProfiles") + gate.Calls("GetDeviceInformation")}, 0)
	answers(guard.Client, device, tds("GetDeviceInformation"), http.StatusOK, ">Simulated<")
	answers(guard.Client, device, profiles, http.StatusOK, `token="main"`)
	answers(guard.Client, device, tds("SystemReboot"), http.StatusInternalServerError, "ter:ActionNotSupported")
	answers(guard.Client, n.eventService(""), tds("SystemReboot"), http.StatusInternalServerError, "/onvif/NAME/device_service")
	c.nodes[1].says(`account=guard.*operation=SystemReboot`)
}

func TestTheItemsOfAnEventAreFieldsInJSON(t *testing.T) {
	t.Parallel()
	n, hooked := serve(t), make(chan string, 10)
	gate, yard := n.addCamera("gate", 0), n.addCamera("yard", 0)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { hooked <- string(must(io.ReadAll(r.Body))) }))
	defer hook.Close()
	n.plainly(http.StatusOK, "", http.MethodPost, "/subscriptions", `{"consumer": "`+hook.URL+`", "format": "cloudevents", "source": "gate"}`)
	stream, sub := n.followEvents("source=gate").ready(), n.run("", "sub", "--source", "gate", "--json", "-n", "1")
	sub.says("Subscribed")
	yard.Set("door", "true")
	n.awaitMetric("source_events_total", 3)
	gate.Set(`007 "<&>"`, "true")

	type fields struct {
		Device, Operation string
		Source            struct{ Rule string }
		Data              struct{ IsMotion bool }
	}
	var printed struct{ ONVIF fields }
	var streamed, posted fields
	e := cloudEventIn(t, waittest.Receive(t, "the webhook", hooked))
	err := errors.Join(json.Unmarshal([]byte(sub.succeeds()), &printed), cloudEventIn(t, stream.next("", "")).DataAs(&streamed), e.DataAs(&posted))
	if got := fmt.Sprint(printed.ONVIF, streamed, posted, e.Source()); err != nil || got != strings.Repeat(`{gate Initialized {007 "<&>"} {true}} `, 2)+`{gate Initialized {007 "<&>"} {true}}urn:belfry:source:gate` {
		t.Errorf("got %s, %v", got, err)
	}
}
