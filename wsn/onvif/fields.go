package onvif

import (
	"strings"

	"github.com/belfry-mq/belfry/wsn"
)

// Fields is an event in JSON.
type Fields struct {
	// Device is the name of the source that it has come from, if it has.
	Device    string            `json:"device,omitempty"`
	Time      string            `json:"time,omitempty"`
	Operation string            `json:"operation,omitempty"`
	Source    map[string]string `json:"source"`
	Key       map[string]string `json:"key,omitempty"`
	// Data has "true" and "false" as booleans. All else stays text, since a token such as 007 is no number.
	Data map[string]any `json:"data"`
	// XML is the payload, where nothing else has it.
	XML string `json:"xml,omitempty"`
}

// FieldsOf returns nil for a message that is no event.
func FieldsOf(m wsn.Message) *Fields {
	e := EventOf(m.Payload)
	if e == nil {
		return nil
	}
	f := &Fields{Time: e.Time, Operation: e.Operation, Source: byName(e.Source), Key: byName(e.Key), Data: map[string]any{}}
	f.Device, _ = m.Properties[SourceProperty].(string)
	for name, value := range byName(e.Data) {
		if f.Data[name] = value; strings.EqualFold(value, "true") || strings.EqualFold(value, "false") {
			f.Data[name] = strings.EqualFold(value, "true")
		}
	}
	return f
}

func byName(items []Item) map[string]string {
	values := make(map[string]string, len(items))
	for _, item := range items {
		values[item.Name] = item.Value
	}
	return values
}
