// Package shardtest runs a shard of one voter inside a test.
package shardtest

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// Running is a shard that leads.
type Running struct {
	*shard.Leader
	Replica *store.Replica
	// Stop is also called when the test ends.
	Stop func()
}

// Start starts the shard that is on disk, or a new one in memory if that is nil.
func Start(t testing.TB, disk vfs.FS) Running {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	if disk == nil {
		disk = vfs.NewMem()
	}
	log, leaders := slog.New(slog.DiscardHandler), make(chan *shard.Leader, 1)
	folder, err := store.Open(disk, "data", log)
	check(err)
	replica, err := folder.Replica("shard")
	check(err)
	s, err := shard.Start(shard.Config{
		Config: cluster.Config{Replica: replica, ID: "one", Found: true, Log: log}, Now: time.Now,
		Lead: func(ctx context.Context, leader *shard.Leader) { leaders <- leader; <-ctx.Done() },
	})
	check(err)
	stop := sync.OnceFunc(func() { check(errors.Join(s.Stop(), folder.Close())) })
	t.Cleanup(stop)
	return Running{waittest.Receive(t, "a leader", leaders), replica, stop}
}
