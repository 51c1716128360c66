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

// publish stores some messages. It fails only if that may yet work, or the source has gone.
func (f *follower) publish(messages []soap.Notification, dropped []error) error {
	f.publishing.Lock()
	defer f.publishing.Unlock()
	f.mu.Lock()
	gone, isDevice := f.wanted == nil, f.device != nil
	f.mu.Unlock()
	if gone { // and its properties may have been deleted
		return errNoSource()
	}
	f.mark(messages, isDevice)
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
	f.tellings.hear(messages)
	f.count(messages, stored, dropped)
	return err
}

func isFault(err error) bool {
	_, ok := errors.AsType[*wsn.Fault](err)
	return ok
}

// mark records the source in its messages. What a device says of itself is often what its neighbours say.
func (f *follower) mark(messages []soap.Notification, isDevice bool) {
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
	if len(dropped) > 0 {
		f.note(fmt.Errorf("an event was dropped: %w", dropped[0]))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.status.Events += int64(stored); stored > 0 {
		f.status.LastEventAt, f.status.LastEventTopic = f.home.Now(), fmt.Sprintf("%.400s", messages[len(messages)-1].Topic)
	}
	if len(dropped) > 0 && f.status.Dropped == 0 {
		f.config.Log.Warn("dropping an event that cannot be published", "source", f.name, "cause", dropped[0])
	}
	f.status.Dropped += int64(len(dropped))
}
