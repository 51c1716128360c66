package main

import (
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"path"
	"strings"
	"testing"

	documents "github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/cmd/internal/rig/camera"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

const cameraPassword = "s3cret <&> word"

// startCamera returns one whose user is admin, and whose property "door" is false.
func startCamera(t testing.TB, habits camera.Habit) *camera.Camera {
	t.Helper()
	c := must(camera.Start(camera.Config{Habits: habits, User: "admin", Password: cameraPassword}))
	t.Cleanup(c.Close)
	c.Set("door", "false")
	return c
}

// sourceOf returns a request to add a camera. Each term is a member of a JSON object.
func sourceOf(name string, c *camera.Camera, terms ...string) string {
	return "{" + strings.Join(append([]string{fmt.Sprintf(`"name": %q, "url": %q, "user": "admin", "password": %q`, name, c.URL, cameraPassword)}, terms...), ", ") + "}"
}

func (n *node) addCamera(name string, habits camera.Habit) *camera.Camera {
	n.T.Helper()
	c := startCamera(n.T, habits)
	n.plainly(http.StatusOK, `"following"`, http.MethodPost, "/sources", sourceOf(name, c))
	return c
}

func (n *node) source(name string) documents.Source {
	return api[documents.Source](n, "/sources/"+name)
}

func (n *node) awaitSource(name, state string) {
	n.T.Helper()
	waittest.For(n.T, "the source "+name+" to be "+state, func() bool { return n.source(name).State == state })
}

func tev(operation string, content ...string) string {
	return Element(operation+` xmlns="`+soap.ONVIFEvents+`"`, content...)
}

func tds(operation string) string { return Element(operation + ` xmlns="` + soap.ONVIFDevice + `"`) }

func pullMessages(timeout string) string {
	return tev("PullMessages", Element("Timeout", timeout), Element("MessageLimit", "1000"))
}

// eventService returns the address of that for a source, or with no name for all.
func (n *node) eventService(source string) string {
	return n.URL + path.Join("/onvif", source, "event_service")
}

// viewer is an ONVIF client that keeps the state of the properties that it is told of.
type viewer struct {
	Client
	address string
	// state has the values by source and rule.
	state map[string]map[string]string
}

func (n *node) view(source string, content ...string) *viewer {
	n.T.Helper()
	v := &viewer{Client: n.Client, state: map[string]map[string]string{}}
	v.Version = soap.V12
	v.address = v.Select(n.eventService(source), tev("CreatePullPointSubscription", content...), "//wsa:Address")[0]
	return v
}

// eventsIn returns those of a document as "SOURCE OPERATION RULE=VALUE".
func eventsIn(t testing.TB, doc []byte) (events []string) {
	t.Helper()
	var envelope struct {
		Body struct {
			Operation struct {
				Messages []struct {
					Producer string `xml:"ProducerReference>Address"`
					Event    struct {
						Operation string `xml:"PropertyOperation,attr"`
						Source    []struct {
							Value string `xml:",attr"`
						} `xml:"Source>SimpleItem"`
						Data struct {
							Value string `xml:",attr"`
						} `xml:"Data>SimpleItem"`
					} `xml:"Message>Message"`
				} `xml:"NotificationMessage"`
			} `xml:",any"`
		}
	}
	if err := xml.Unmarshal(doc, &envelope); err != nil {
		t.Fatalf("%v in %s", err, doc)
	}
	for _, m := range envelope.Body.Operation.Messages {
		rule := m.Event.Source[len(m.Event.Source)-1].Value
		events = append(events, fmt.Sprint(strings.TrimPrefix(m.Producer, "urn:belfry:source:"), " ", m.Event.Operation, " ", rule, "=", m.Event.Data.Value))
	}
	return events
}

// pull returns nothing while the broker is unavailable.
func (v *viewer) pull(timeout string) []string {
	v.T.Helper()
	reply := v.Post(v.address, pullMessages(timeout))
	if reply.Status != http.StatusOK && reply.Status != http.StatusServiceUnavailable {
		v.T.Fatalf("PullMessages: %d %s", reply.Status, reply.Doc)
	}
	events := eventsIn(v.T, reply.Doc)
	for _, event := range events {
		words := strings.SplitN(event, " ", 3)
		rule, value, _ := strings.Cut(words[2], "=")
		if v.state[words[0]] == nil {
			v.state[words[0]] = map[string]string{}
		}
		if v.state[words[0]][rule] = value; words[1] == "Deleted" {
			delete(v.state[words[0]], rule)
		}
	}
	return events
}

// expect wants the next events to be these.
func (v *viewer) expect(want ...string) {
	v.T.Helper()
	var got []string
	waittest.For(v.T, fmt.Sprint(want), func() bool { got = append(got, v.pull("PT1S")...); return len(got) >= len(want) })
	Equal(v.T, "the events", got, want...)
}

// agrees pulls until its state is that of the cameras.
func (v *viewer) agrees(cameras map[string]*camera.Camera) {
	v.T.Helper()
	var differences []string
	defer func() {
		if differences != nil {
			v.T.Logf("the client's state differs: %v", differences)
		}
	}()
	waittest.For(v.T, "the client to have the cameras' state", func() bool {
		differences = nil
		for name, c := range cameras {
			if !maps.Equal(v.state[name], c.State()) {
				differences = append(differences, fmt.Sprint(name, ": ", v.state[name], " for ", c.State()))
			}
		}
		if differences != nil {
			v.pull("PT1S")
		}
		return differences == nil
	})
}
