package shard

import (
	"slices"

	"github.com/belfry-mq/belfry/store/mailbox"
)

// abbreviate leaves out the lists of mailboxes that repeat. With a thousand subscribers they would be most of an entry.
func (x *Batch) abbreviate() {
	var last []mailbox.ID
	for m := range x.messages {
		if m.Ditto = slices.Equal(m.Mailboxes, last); m.Ditto {
			m.Mailboxes = nil
		} else {
			last = m.Mailboxes
		}
	}
}

// spellOut undoes abbreviate.
func (x *Batch) spellOut() {
	var last []mailbox.ID
	for m := range x.messages {
		if m.Ditto {
			m.Mailboxes = last
		}
		last = m.Mailboxes
	}
}

func (x *Batch) messages(yield func(*Message) bool) {
	for _, c := range x.Commands {
		for _, m := range c.Publish {
			if !yield(m) {
				return
			}
		}
	}
}
