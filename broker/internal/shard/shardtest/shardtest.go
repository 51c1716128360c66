// Package shardtest runs a shard of one voter inside a test.
package shardtest

import (
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/peer"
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
	check(cluster.Found(replica, "one.1"))
	_, key, err := ed25519.GenerateKey(nil)
	check(err)
	network, err := peer.Start(peer.Config{Key: key, Log: log})
	check(err)
	group, err := cluster.Start(cluster.Config{Replica: replica, ID: "one.1", Network: network, Log: log}, shard.New(shard.Config{
		Replica: replica, Now: time.Now,
		Lead: func(ctx context.Context, leader *shard.Leader) { leaders <- leader; <-ctx.Done() },
	}).Machine())
	check(err)
	stop := sync.OnceFunc(func() {
		defer network.Close()
		check(errors.Join(group.Stop(), folder.Close()))
	})
	t.Cleanup(stop)
	return Running{waittest.Receive(t, "a leader", leaders), replica, stop}
}
