package health

import (
	"context"
	"crypto/rand"
	"encoding/xml"
	"maps"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Facts is what an event says. Its keys must be XML names, and its values may be any text.
type Facts = map[string]string

// NewEvent returns one on a topic below "system", such as "node/lost".
func NewEvent(topic string, facts Facts) *Event {
	e := &Event{Topic: topic, Facts: Facts{}}
	for name, text := range facts {
		e.Facts[name] = clip(text)
	}
	return e
}

// Publish has a home publish events, for the subscribers of the whole overlay.
func Publish(h *home.Home, events ...*Event) error { return announce(h, home.Everybody, events, nil) }

func announce(h *home.Home, to home.Audience, events []*Event, records []*shard.Record) error {
	messages := make([]soap.Notification, len(events))
	for i, e := range events {
		messages[i].Message = wsn.Message{Topic: systemTopic(e.Topic), Payload: wsn.Element{XML: e.payload()}, Key: e.Key}
	}
	return h.Announce(to, messages, records)
}

func systemTopic(below string) wsn.Topic {
	return wsn.Topic("{" + access.SystemSpace + "}system/" + below)
}

// payload is named after the topic: <NodeLost xmlns="urn:belfry:1" node="n2"/>.
func (x *Event) payload() []byte {
	var b strings.Builder
	b.WriteByte('<')
	for step := range strings.SplitSeq(x.Topic, "/") {
		b.WriteString(strings.ToUpper(step[:1]) + step[1:])
	}
	b.WriteString(` xmlns="` + access.SystemSpace + `"`)
	for _, name := range slices.Sorted(maps.Keys(x.Facts)) {
		if text := x.Facts[name]; text != "" {
			b.WriteString(" " + name + `="`)
			_ = xml.EscapeText(&b, []byte(text)) // a Builder takes all
			b.WriteByte('"')
		}
	}
	return []byte(b.String() + "/>")
}

const eventService = "events"

// Send is Publish for a home that any node may lead. Events that are sent again are published once.
func Send(ctx context.Context, node *overlay.Node, homeName string, events ...*Event) error {
	for _, e := range events {
		if e.Key == "" {
			e.Key = rand.Text()
		}
	}
	return node.Call(ctx, homeName, eventService, &Events{Of: events}, new(Events))
}

// sent is the other end of Send.
func (w *Watch) sent(_ context.Context, _ *peer.Stream, events *Events) (*Events, error) {
	if w.Home.Ended() {
		return nil, cluster.ErrNotLeader
	}
	return new(Events), Publish(w.Home, events.Of...)
}
