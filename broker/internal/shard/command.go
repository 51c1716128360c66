package shard

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// Lane returns that of the command's most urgent message. One without any goes first, since it may make room.
func (x *Command) Lane() (lane sched.Lane) {
	for i, m := range x.Publish {
		if i == 0 || m.Priority < lane {
			lane = m.Priority
		}
	}
	return lane
}

// Put has the command write m, which must not be empty, as the record of key.
func (x *Command) Put(key string, m proto.Message) {
	x.Records = append(x.Records, &Record{Key: key, Value: store.Encode(m)})
}

// Delete has the command remove the record of key.
func (x *Command) Delete(key string) { x.Records = append(x.Records, &Record{Key: key}) }

// SetTimer has the command make key due at a time, or never if that is zero.
func (x *Command) SetTimer(key string, at time.Time) {
	x.Timers = append(x.Timers, &Timer{Key: key, At: Millis(at)})
}

// Acknowledge has the command remove a message as delivered.
func (x *Command) Acknowledge(id mailbox.ID, at mailbox.Position) { x.Transfer(id, at, 0) }

// Transfer has the command move a message to another mailbox, or with 0 to none.
func (x *Command) Transfer(id mailbox.ID, at mailbox.Position, to mailbox.ID) {
	if n := len(x.Settle); n > 0 {
		last := x.Settle[n-1]
		if !last.Rejected && !last.Missed && last.To == to && last.Mailbox == id && last.Priority == at.Priority && last.First+last.Count == at.Number {
			last.Count++
			return
		}
	}
	x.Settle = append(x.Settle, &Settle{Mailbox: id, Priority: at.Priority, First: at.Number, Count: 1, To: to})
}

// maxReasonRunes bounds what a consumer can have stored with a dead letter.
const maxReasonRunes = 500

// Reject has the command move a message to its mailbox's dead letters.
func (x *Command) Reject(id mailbox.ID, at mailbox.Position, reason string) {
	runes := []rune(reason) // which also mends bad UTF-8
	reason = string(runes[:min(len(runes), maxReasonRunes)])
	x.Settle = append(x.Settle, &Settle{Mailbox: id, Priority: at.Priority, First: at.Number, Count: 1, Rejected: true, Reason: reason})
}

// Millis returns a time as it is stored: 0 for the zero time.
func Millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// Time is the inverse of Millis.
func Time(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}
