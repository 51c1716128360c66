package exchange

import (
	"time"

	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// stillAfter is how long nothing may leave a mailbox before no stream waits for it any more.
const stillAfter = 30 * time.Second

// Lag returns the largest backlog, in bytes, that is moving toward some peers or the subscribers of a topic.
func (e *Exchange) Lag(topic []wsn.Name, peers []*Peer) (bytes int64) {
	var states []*mailbox.State
	for _, p := range peers {
		states = append(states, p.Waiting())
	}
	if e.clients != nil {
		for _, id := range e.clients.Mailboxes(topic) {
			states = append(states, e.shard.Mailboxes.State(id))
		}
	}
	for _, state := range states {
		if e.shard.Now().Sub(time.UnixMilli(state.GetWaitingSince())) < stillAfter {
			bytes = max(bytes, state.GetBytes())
		}
	}
	return bytes
}
