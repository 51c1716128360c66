package home

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store"
)

// writeRecord returns a command that writes a resource's record, and sets its timer.
func writeRecord(key string, record proto.Message, endsAt int64) *shard.Command {
	c := new(shard.Command)
	c.Put(key, record)
	c.SetTimer(key, shard.Time(endsAt))
	return c
}

// eraseRecord is the opposite of writeRecord.
func eraseRecord(key string) *shard.Command {
	c := new(shard.Command)
	c.Delete(key)
	c.SetTimer(key, time.Time{})
	return c
}

// records yields the records whose keys are prefix and then something above after.
func records[R any, P interface {
	*R
	proto.Message
}](h *Home, prefix, after string) func(yield func(P) bool) {
	return func(yield func(P) bool) {
		for _, value := range h.shard.Records(prefix, after) {
			record := P(new(R))
			store.Must(proto.Unmarshal(value, record))
			if !yield(record) {
				return
			}
		}
	}
}
