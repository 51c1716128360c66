package onvif_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xml"
)

const inherited = ` xmlns:tt="` + soap.ONVIFSchema + `" xmlns:v="urn:vendor" xmlns:tns1="` + topics.ONVIF + `" xmlns:t="http://docs.oasis-open.org/wsn/t-1"`

func element(text string) wsn.Element { return wsn.Element{XML: []byte(text), Namespaces: inherited} }

const (
	first, second = `<tt:SimpleItem Name="Token" Value="007"/>`, `<tt:SimpleItem Name="Rule" Value="true"/>`
	event         = `<tt:Message PropertyOperation='Changed' UtcTime="2026-01-01T00:61:00Z"><tt:Source>` + first + second + `</tt:Source>` +
		`<tt:Key><tt:SimpleItem Name="Id" Value="1"/></tt:Key><tt:Data><tt:SimpleItem Name="On" Value="True"/><tt:SimpleItem Name="Count" Value="1"/>` +
		`<tt:ElementItem Name="Shape"><v:Box/></tt:ElementItem></tt:Data></tt:Message>`
	properties = `<R><t:TopicSet><tns1:Device><v:IO><Port t:topic="true"><tt:MessageDescription/></Port></v:IO><Fan t:topic="1"><Speed t:topic="false"/></Fan></tns1:Device></t:TopicSet></R>`
)

func TestFields(t *testing.T) {
	got, _ := json.Marshal(onvif.FieldsOf(wsn.Message{Payload: element(event), Properties: map[string]any{"source": "gate"}}))
	want := `{"device":"gate","time":"2026-01-01T00:61:00Z","operation":"Changed","source":{"Rule":"true","Token":"007"},"key":{"Id":"1"},` +
		`"data":{"Count":"1","On":true,"Shape":"\u003cv:Box xmlns:v=\"urn:vendor\"/\u003e"}}`
	if string(got) != want || onvif.FieldsOf(wsn.Message{Payload: element(`<v:Message/>`)}) != nil {
		t.Errorf("got %s", got)
	}
}

func TestAPropertyIsItsTopicAndItsSourceAndKeyItems(t *testing.T) {
	property := func(topic wsn.Topic, from, to string) string {
		return string(onvif.EventOf(element(strings.Replace(event, from, to, 1))).Property(topic))
	}
	usual := property("a", "", "")
	if usual != property("a", first+second, second+first) || usual != property("a", "True", "False") {
		t.Error("the order of the items, or the data, make another property")
	}
	if usual == property("b", "", "") || usual == property("a", "007", "7") || usual == property("a", `"Id" Value="1"`, `"Id" Value="2"`) {
		t.Error("two properties are one")
	}
}

func TestTopicSet(t *testing.T) {
	const device = "{" + topics.ONVIF + "}Device/"
	want := onvif.TopicSet{device + "{urn:vendor}IO/Port": `<tt:MessageDescription xmlns:tt="` + soap.ONVIFSchema + `"/>`, device + "Fan": ""}
	if got := onvif.TopicSetIn(element(properties)); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzDocuments(f *testing.F) {
	services := onvif.Services{soap.ONVIFEvents: "http://a/"}
	for _, seed := range []string{event, properties, string(services.List().Payload.XML), string(services.Capabilities().Payload.XML), string(onvif.Time(time.Unix(1e9, 0)).Payload.XML)} {
		f.Add(element(seed).Standalone())
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		root, err := xml.Root(doc)
		if err != nil {
			return
		}
		read := wsn.Element{XML: root}
		set, services := onvif.TopicSetIn(read), onvif.ServicesIn(read)
		written := set.Properties().Payload
		written.Namespaces = ` xmlns:wsnt="` + soap.Prefixes["wsnt"] + `"`
		made := []wsn.Element{written, services.List().Payload, onvif.Time(onvif.TimeIn(read)).Payload}
		if e := onvif.EventOf(read); e != nil && e.Operation != "" {
			for operation, payload := range map[string]wsn.Element{onvif.Initialized: onvif.WithOperation(read, onvif.Initialized), onvif.Deleted: onvif.Deletion(read, time.Unix(0, 0))} {
				if again := onvif.EventOf(payload); again.Operation != operation || !bytes.Equal(again.Property("a"), e.Property("a")) {
					t.Fatalf("%s is not about the property of %s", payload.XML, doc)
				}
				made = append(made, payload)
			}
		}
		for _, e := range made {
			if _, err := xml.Root(e.Standalone()); err != nil {
				t.Fatalf("%v in %s", err, e.XML)
			}
		}
		if again := onvif.TopicSetIn(written); len(again) != len(set) {
			t.Fatalf("%q has become %q", set, again)
		}
	})
}
