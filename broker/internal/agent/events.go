package agent

import (
	"fmt"
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// Event returns a message on a topic below a process's. The attributes are names and values in turn.
func Event(process, topic, element, text string, attributes ...string) wsn.Message {
	doc := fmt.Appendf(nil, `<belfry:%s xmlns:belfry="%s" process="%s"`, element, access.SystemSpace, process)
	for pair := range slices.Chunk(attributes, 2) {
		doc = fmt.Appendf(doc, ` %s="%s"`, pair[0], xml.AppendAttr(nil, pair[1]))
	}
	doc = fmt.Appendf(doc, ">%s</belfry:%s>", xml.AppendText(nil, text), element)
	return wsn.Message{Topic: wsn.Topic("{" + access.SystemSpace + "}processes/" + process + "/" + topic), Payload: wsn.Element{XML: doc}}
}
