package source

import (
	"errors"
	"fmt"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/selector"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// addressPrefix, and then a source's name, is the producer of its events.
const addressPrefix = "urn:belfry:source:"

// publish stores some messages. It fails only if that may yet work.
func (f *follower) publish(messages []soap.Notification, dropped []error) error {
	f.properties.publishing.Lock()
	defer f.properties.publishing.Unlock()
	f.mark(messages)
	stored, err := len(messages), error(nil)
	if stored > 0 {
		_, err = f.home.PublishFrom(f.name, messages)
	}
	if isFault(err) { // one of them may not be published, which must not cost the others
		err = nil
		for i := 0; i < len(messages) && err == nil; i++ {
			if _, err = f.home.PublishFrom(f.name, messages[i:i+1]); isFault(err) {
				stored, dropped, err = stored-1, append(dropped, err), nil
			}
		}
	}
	if err != nil {
		messages, stored = nil, 0
	}
	f.properties.hear(messages)
	f.count(messages, stored, dropped)
	return err
}

func isFault(err error) bool {
	_, ok := errors.AsType[*wsn.Fault](err)
	return ok
}

// mark records the source in its messages. What a device says of itself is often what its neighbours say.
func (f *follower) mark(messages []soap.Notification) {
	f.mu.Lock()
	isDevice := f.device != nil
	f.mu.Unlock()
	origin := &wsn.Endpoint{Address: addressPrefix + f.name}
	for i := range messages {
		n := &messages[i]
		if isDevice || n.Producer == nil {
			n.Producer = origin
		}
		if n.Properties == nil {
			n.Properties = selector.Properties{}
		}
		if n.Key != "" { // or two sources would share their keys
			n.Key = f.name + " " + strings.TrimPrefix(n.Key, f.name+" ")
		}
		n.Properties[onvif.SourceProperty], n.Payload.Namespaces = f.name, xml.Mentioned(n.Payload.XML, n.Payload.Namespaces)
	}
}

func (f *follower) count(messages []soap.Notification, stored int, dropped []error) {
	f.config.Metrics.events.Add(float64(stored))
	f.config.Metrics.dropped.Add(float64(len(dropped)))
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.status.Events += int64(stored); stored > 0 {
		f.status.LastEventAt, f.status.LastEventTopic = f.home.Now(), fmt.Sprintf("%.400s", messages[len(messages)-1].Topic)
	}
	if len(dropped) == 0 {
		return
	} else if f.status.Dropped == 0 {
		f.config.Log.Warn("dropping an event that cannot be published", "source", f.name, "cause", dropped[0])
	}
	f.status.Dropped += int64(len(dropped))
	f.status.LastErrorAt, f.status.LastError = f.home.Now(), clip("an event was dropped: "+dropped[0].Error())
}
