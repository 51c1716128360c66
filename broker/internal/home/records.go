package home

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/shard"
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
	c.Delete(toldPrefix + key)
	c.SetTimer(key, time.Time{})
	return c
}
