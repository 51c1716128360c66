package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// list is a machine that keeps each command, and holds its part.
type list struct {
	replica   *store.Replica
	transport *raft.InmemTransport
	leader    atomic.Pointer[cluster.Leader]
	loads     atomic.Int32
}

func (l *list) Load() { l.loads.Add(1) }

func (l *list) Apply(txn *store.Txn, command []byte) any {
	part := &store.Part{Index: txn.Index}
	txn.Hold(part)
	txn.Write(command, part)
	return string(command)
}

func (l *list) Lead(ctx context.Context, leader *cluster.Leader) {
	l.leader.Store(leader)
	<-ctx.Done()
	l.leader.Store(nil)
}

// bodies returns the start of each part, in the order of the commands' names.
func (l *list) bodies() (bodies []string) {
	view := l.replica.View()
	for key := range view.Prefixed([]byte("c")) {
		part := new(store.Part)
		view.Read(key, part)
		body, _ := view.AppendBody(nil, []*store.Part{part})
		bodies = append(bodies, fmt.Sprintf("%.4s", body))
	}
	return bodies
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startThree(t *testing.T) (lists []*list) {
	t.Helper()
	var members raft.Configuration
	for _, name := range []string{"a", "b", "c"} {
		address, transport := raft.NewInmemTransportWithTimeout(raft.ServerAddress(name), 5*time.Second)
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(name), Address: address})
		lists = append(lists, &list{transport: transport})
	}
	connect(lists)
	for _, l := range lists {
		log := slog.New(slog.DiscardHandler)
		folder, err := store.Open(vfs.NewMem(), "data", log)
		check(t, err)
		l.replica, err = folder.Replica("group")
		check(t, err)
		check(t, l.replica.StoreLog(&raft.Log{Index: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(members)}))
		group, err := cluster.Start(cluster.Config{Replica: l.replica, ID: string(l.transport.LocalAddr()), Transport: l.transport, Log: log}, l)
		check(t, err)
		t.Cleanup(func() { check(t, errors.Join(group.Stop(), folder.Close())) })
	}
	// This runs first. A call to a replica that has stopped would last until its time-out.
	t.Cleanup(func() {
		for _, l := range lists {
			l.transport.DisconnectAll()
		}
	})
	return lists
}

func connect(lists []*list) {
	for _, from := range lists {
		for _, to := range lists {
			from.transport.Connect(to.transport.LocalAddr(), to.transport)
		}
	}
}

// propose keeps at it until a leader among lists commits, and returns that leader.
func propose(t *testing.T, lists []*list, name string, size int) (by *list, leader *cluster.Leader) {
	t.Helper()
	waittest.For(t, "a commit", func() bool {
		for _, by = range lists {
			if leader = by.leader.Load(); leader != nil {
				_, result, err := leader.Propose([]byte(name), [][]byte{append([]byte(name), make([]byte, size)...)})
				return err == nil && result == name
			}
		}
		return false
	})
	return by, leader
}

func TestADeposedLeaderCommitsNothingAndCatchesUpFromASnapshot(t *testing.T) {
	lists := startThree(t)
	old, oldLeader := propose(t, lists, "c000", 0)
	others := slices.DeleteFunc(slices.Clone(lists), func(l *list) bool { return l == old })
	old.transport.DisconnectAll()
	for _, l := range others {
		l.transport.Disconnect(old.transport.LocalAddr())
	}
	if _, _, err := oldLeader.Propose([]byte("cut off"), [][]byte{{1}}); !errors.Is(err, cluster.ErrOutcomeUnknown) && !errors.Is(err, cluster.ErrNotLeader) {
		t.Fatalf("a leader without a quorum: %v", err)
	}

	want, behind := []string{"c000"}, old.replica.Applied()
	waittest.For(t, "the others to cut their logs", func() bool {
		want = append(want, fmt.Sprintf("c%03d", len(want)))
		propose(t, others, want[len(want)-1], 400<<10)
		return !slices.ContainsFunc(others, func(l *list) bool { first, _ := l.replica.FirstIndex(); return first <= behind+5 })
	})
	connect(lists)
	want = append(want, "c999")
	propose(t, others, "c999", 0)
	waittest.For(t, "the old leader to catch up", func() bool { return slices.Equal(old.bodies(), want) })
	if _, _, err := oldLeader.Propose([]byte("cut off"), [][]byte{{1}}); !errors.Is(err, cluster.ErrNotLeader) || old.loads.Load() < 2 {
		t.Errorf("a leader of an earlier term: %v, after %d loads", err, old.loads.Load())
	}
}
