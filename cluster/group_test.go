package cluster_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// list is a machine that keeps each command, and holds its part.
type list struct {
	replica *store.Replica
	network *peer.Network
	group   *cluster.Group
	leader  atomic.Pointer[cluster.Leader]
	loads   atomic.Int32
	// disk is locked to hold up its syncs.
	disk sync.RWMutex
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
	reader := view.Bodies()
	defer reader.Close()
	for key := range view.Prefixed([]byte("c")) {
		part := new(store.Part)
		view.Read(key, part)
		body, _ := reader.Read([]*store.Part{part})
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

// trio is a group of three, whose connections a test can cut.
type trio struct {
	lists []*list
	plan  atomic.Pointer[[]cluster.Member]

	mu       sync.Mutex
	isolated *list
	conns    []net.Conn
}

// startTrio returns with only the first replica in the plan.
func startTrio(t *testing.T) *trio {
	t.Helper()
	tr, log, addresses := &trio{lists: []*list{{}, {}, {}}}, slog.New(slog.DiscardHandler), map[string]*list{}
	authority, err := peer.NewAuthority("test", make([]byte, ed25519.SeedSize))
	check(t, err)
	for _, l := range tr.lists {
		public, key, err1 := ed25519.GenerateKey(nil)
		listener, err2 := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		credentials, err3 := authority.Sign(public, time.Hour)
		check(t, errors.Join(err1, err2, err3))
		addresses[listener.Addr().String()] = l
		l.network, err = peer.Start(peer.Config{Key: key, Listener: listener, Patience: time.Minute, Log: log,
			Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
				return tr.dial(ctx, l, addresses[address], address)
			}})
		check(t, errors.Join(err, l.network.SetCredentials(credentials)))
		t.Cleanup(l.network.Close)
	}
	tr.planFor(1)
	for i, l := range tr.lists {
		for address, other := range addresses {
			l.network.Tell(other.network.ID, address)
		}
		folder, err := store.Open(errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(l.awaitDisk)), "data", log)
		check(t, err)
		l.replica, err = folder.Replica("group")
		check(t, err)
		if i == 0 {
			check(t, cluster.Found(l.replica, l.id()))
		}
		l.group, err = cluster.Start(cluster.Config{Replica: l.replica, ID: l.id(), Network: l.network, Plan: func() []cluster.Member { return *tr.plan.Load() }, Log: log}, l)
		check(t, err)
		t.Cleanup(func() { check(t, errors.Join(l.group.Stop(), folder.Close())) })
	}
	return tr
}

func (l *list) awaitDisk(op errorfs.Op) error {
	if op.Kind == errorfs.OpFileSyncData {
		l.disk.RLock()
		defer l.disk.RUnlock()
	}
	return nil
}

func (l *list) id() string { return l.network.ID + ".1" }

func (tr *trio) planFor(count int) {
	var plan []cluster.Member
	for _, l := range tr.lists[:count] {
		plan = append(plan, cluster.Member{ID: l.id(), Voter: true})
	}
	tr.plan.Store(&plan)
}

func (tr *trio) settle(t *testing.T) {
	t.Helper()
	waittest.For(t, "the plan", func() bool {
		return slices.ContainsFunc(tr.lists, func(l *list) bool { return l.group.Status().Settled(*tr.plan.Load()) })
	})
}

func (tr *trio) dial(ctx context.Context, from, to *list, address string) (net.Conn, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if from == tr.isolated || to == tr.isolated {
		return nil, errors.New("cut off")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		tr.conns = append(tr.conns, conn)
	}
	return conn, err
}

// isolate breaks all connections, and lets only those of the others come back. Nil isolates none.
func (tr *trio) isolate(l *list) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.isolated = l
	for _, conn := range tr.conns {
		conn.Close()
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

// fill commits until done says so, and returns want with the names of those commands.
func fill(t *testing.T, lists []*list, want []string, done func(count int) bool) []string {
	t.Helper()
	for count := 0; !done(count); count++ {
		want = append(want, fmt.Sprintf("c%03d", len(want)))
		propose(t, lists, want[len(want)-1], 400<<10)
	}
	return want
}

func TestNewReplicasAreFilledFromASnapshot(t *testing.T) {
	tr := startTrio(t)
	want := fill(t, tr.lists, nil, func(count int) bool { first, _ := tr.lists[0].replica.FirstIndex(); return count > 0 && first != 1 })
	tr.planFor(3)
	want = fill(t, tr.lists, want, func(count int) bool { return count == 10 })
	tr.settle(t)
	for _, l := range tr.lists[1:] {
		waittest.For(t, "all bodies", func() bool { return slices.Equal(l.bodies(), want) })
		if l.loads.Load() < 2 {
			t.Error("a replica has had no snapshot")
		}
	}
}

func TestADeposedLeaderCommitsNothingAndCatchesUpFromTheLog(t *testing.T) {
	tr := startTrio(t)
	tr.planFor(3)
	tr.settle(t)
	old, oldLeader := propose(t, tr.lists, "c000", 0)
	others := slices.DeleteFunc(slices.Clone(tr.lists), func(l *list) bool { return l == old })
	tr.isolate(old)
	if _, _, err := oldLeader.Propose([]byte("cut off"), [][]byte{{1}}); !errors.Is(err, cluster.ErrOutcomeUnknown) && !errors.Is(err, cluster.ErrNotLeader) {
		t.Fatalf("a leader without a quorum: %v", err)
	}
	want := fill(t, others, []string{"c000"}, func(count int) bool { return count == 70 }) // several rounds of compaction
	leader, _ := propose(t, others, want[len(want)-1], 0)
	if first, _ := leader.replica.FirstIndex(); first > old.replica.Applied() && leader.group.Status().GetTerm() == oldLeader.Term()+1 {
		t.Errorf("the log begins at %d, and an absent replica is at %d", first, old.replica.Applied())
	}
	tr.isolate(nil)
	waittest.For(t, "the old leader to catch up", func() bool { return slices.Equal(old.bodies(), want) })
	if _, _, err := oldLeader.Propose([]byte("cut off"), [][]byte{{1}}); !errors.Is(err, cluster.ErrNotLeader) {
		t.Errorf("a leader of an earlier term: %v", err)
	}
	waittest.For(t, "the log to be cut", func() bool { return leader.replica.LogBytes() < 1<<20 })
}

func TestALeaderSyncsBesideItsFollowersAndCommitsNothingBeforeThat(t *testing.T) {
	tr := startTrio(t)
	tr.planFor(3)
	tr.settle(t)
	by, leader := propose(t, tr.lists, "c000", 0)
	before, done := by.replica.Applied(), make(chan error, 1)
	by.disk.Lock()
	release := sync.OnceFunc(by.disk.Unlock)
	defer release()
	go func() {
		_, _, err := leader.Propose([]byte("c001"), [][]byte{[]byte("c001")})
		done <- err
	}()
	for _, l := range tr.lists {
		waittest.For(t, "the entry at each replica", func() bool { last, _ := l.replica.LastIndex(); return last > before })
	}
	select {
	case err := <-done:
		t.Fatalf("the proposal has ended before the leader's sync, with %v", err)
	case <-time.After(200 * time.Millisecond): // many times what the followers' answers take
	}
	release()
	check(t, waittest.Receive(t, "the commit", done))
}
