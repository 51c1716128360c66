package home

import (
	"bytes"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Letter is a waiting message, read from its mailbox. It shares with others all that it refers to.
type Letter struct {
	mailbox.Waiting
	soap.Notification
}

// read returns the messages of items, less those that have left since they
// were listed. Each gets label, unless it came with one.
func (h *Home) read(id mailbox.ID, items []mailbox.Waiting, label *Label) []Letter {
	letters, classes := make([]Letter, 0, len(items)), h.Classes()
	bodies := h.shard.Mailboxes.BodiesOf(id)
	defer bodies.Close()
	own := labelOf(label)
	forwarded, forwardedAs := own, []byte(nil)
	for _, item := range items {
		n := h.decoded.find(item.Parts[0])
		if n == nil {
			data, ok := bodies.Read(item)
			if !ok {
				continue
			}
			n = h.decoded.add(item.Parts[0], data)
		}
		letters = append(letters, Letter{item, *n})
		n = &letters[len(letters)-1].Notification
		if n.Class = classes.Of(item.Priority).Name; item.Label == nil {
			own(n)
			continue
		}
		if !bytes.Equal(item.Label, forwardedAs) {
			label := new(Label)
			store.Must(proto.Unmarshal(item.Label, label))
			forwarded, forwardedAs = labelOf(label), item.Label
		}
		forwarded(n)
	}
	return letters
}

// labelOf returns a function that puts a label on messages.
func labelOf(label *Label) func(*soap.Notification) {
	if label == nil {
		return func(*soap.Notification) {}
	}
	subscription := &wsn.Endpoint{Address: label.Address}
	return func(n *soap.Notification) {
		if n.Subscription = subscription; label.Style != nil {
			n.Style = label.Style.style().Over(n.Style)
		}
	}
}

// decoded has some small messages that were lately read, so that many subscribers who keep up have each decoded once.
type decoded [2048]atomic.Pointer[decoding]

const largestDecoded = 4 << 10

type decoding struct {
	index   uint64
	ordinal uint32
	message soap.Notification
}

func (d *decoded) slot(first *store.Part) *atomic.Pointer[decoding] {
	const stride = 97 // so that entries of fewer messages do not meet their neighbours
	return &d[(first.Index*stride+uint64(first.Ordinal))%uint64(len(d))]
}

func (d *decoded) find(first *store.Part) *soap.Notification {
	if found := d.slot(first).Load(); found != nil && found.index == first.Index && found.ordinal == first.Ordinal {
		return &found.message
	}
	return nil
}

func (d *decoded) add(first *store.Part, data []byte) *soap.Notification {
	made := &decoding{first.Index, first.Ordinal, DecodeBody(data).Notification()}
	if len(data) <= largestDecoded {
		d.slot(first).Store(made)
	}
	return &made.message
}

// sign adds this broker to those that a message has passed, so that it is known if it comes round.
func (h *Home) sign(n *soap.Notification) {
	if n.Via != "" {
		n.Via += " "
	}
	n.Via += h.broker()
}
