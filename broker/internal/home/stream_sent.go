package home

import (
	"maps"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// maxKeptBytes bounds what a stream keeps of what it has sent. It is more than the buffers of a connection hold.
const maxKeptBytes = 32 << 20

// mark stands for what a stream has sent within about a second.
type mark struct {
	at     time.Time
	cursor mailbox.Cursor
	bytes  int64
}

// tidy notes the last batch as sent, and removes what need not be kept any
// longer. It does so before that would be counted as expired or evicted.
func (s *Stream) tidy() error {
	if s.sending == 0 && len(s.sent) == 0 {
		return nil
	}
	now, limits, room := s.home.Now(), s.home.Limits(), int64(maxKeptBytes)
	policy := s.home.Mailbox(s.from.mailbox).GetPolicy()
	if quota := limits.Quota(policy); quota > 0 {
		room = min(room, quota/2)
	}
	s.mark(now, room/16)
	excess, done := -room, mailbox.Cursor{}
	for _, m := range s.sent {
		excess += m.bytes
	}
	for _, m := range s.sent {
		age := now.Sub(m.at)
		over := excess > 0 || age >= s.resume
		for lane, next := range m.cursor {
			if lifetime := limits.Lifetime(policy, lane); over || lifetime > 0 && age.Milliseconds() >= lifetime/2 {
				done[lane] = next
			}
		}
		if over {
			s.sent, excess = s.sent[1:], excess-m.bytes
		}
	}
	return s.remove(done)
}

// mark adds the last batch to the latest mark, unless that is of an earlier second or has full bytes.
func (s *Stream) mark(now time.Time, full int64) {
	if s.sending == 0 {
		return
	}
	m := mark{now, maps.Clone(s.at.cursor), s.sending}
	if last := len(s.sent) - 1; last >= 0 && s.sent[last].at.Unix() == now.Unix() && s.sent[last].bytes < full {
		m.bytes += s.sent[last].bytes
		s.sent = s.sent[:last]
	}
	s.sent, s.sending = append(s.sent, m), 0
}

// remove acknowledges all that a cursor has passed.
func (s *Stream) remove(passed mailbox.Cursor) error {
	c := new(shard.Command)
	for _, lane := range s.home.Mailbox(s.from.mailbox).GetLanes() {
		if next := passed[lane.Priority]; next > lane.Head {
			c.Settle = append(c.Settle, &shard.Settle{Mailbox: s.from.mailbox, Priority: lane.Priority, First: lane.Head, Count: next - lane.Head})
		}
	}
	if len(c.Settle) == 0 {
		return nil
	}
	return s.home.shard.Do(c)
}
