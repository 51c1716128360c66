package shard_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/internal/shard/shardtest"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func do(t *testing.T, s shardtest.Running, c *shard.Command) {
	t.Helper()
	if err := s.Do(c); err != nil {
		t.Error(err)
	}
}

func create(t *testing.T, s shardtest.Running) mailbox.ID {
	t.Helper()
	id := s.NewMailbox()
	do(t, s, &shard.Command{Create: []*shard.Setup{{Mailbox: id}}})
	return id
}

func publish(body []byte, to ...mailbox.ID) *shard.Command {
	return &shard.Command{Publish: []*shard.Message{{Body: body, Mailboxes: to}}}
}

func bodies(s shardtest.Running, id mailbox.ID) (list []string) {
	for _, body := range s.Mailboxes.Bodies(id, s.Mailboxes.List(id, mailbox.Query{MaxCount: 1000, MaxBytes: 1 << 30})) {
		list = append(list, string(body))
	}
	return list
}

// dueKeys is a shard.Handler that clears each timer that fires.
type dueKeys struct {
	*shard.Leader
	due chan string
}

func (dueKeys) Changed([]mailbox.Event) {}

func (d dueKeys) Due(key string) {
	c := new(shard.Command)
	if c.SetTimer(key, time.Time{}); d.Do(c) == nil {
		d.due <- key
	}
}

func TestOneCommandAcknowledgesWritesSetsATimerAndPublishesOnce(t *testing.T) {
	disk := vfs.NewCrashableMem()
	s := shardtest.Start(t, disk)
	in, out := create(t, s), create(t, s)
	do(t, s, publish([]byte("question"), in))
	for _, answer := range []string{"answer", "repeat"} {
		c := publish([]byte(answer), out)
		c.Once = &shard.Once{Key: []byte("agent"), Number: 1}
		c.Acknowledge(in, mailbox.Position{Number: 1})
		c.Put("state", &shard.Record{Key: answer})
		c.SetTimer(answer, time.Now())
		c.SetTimer("later", time.Now().Add(time.Hour))
		do(t, s, c)
	}

	s = shardtest.Start(t, disk.CrashClone(vfs.CrashCloneCfg{}))
	state := new(shard.Record)
	if s.Record("state", state); state.Key != "answer" || bodies(s, in) != nil || !slices.Equal(bodies(s, out), []string{"answer"}) {
		t.Errorf("record %v, in %q, out %q", state, bodies(s, in), bodies(s, out))
	}
	handler := dueKeys{s.Leader, make(chan string, 9)}
	stop := s.Watch(handler)
	key := waittest.Receive(t, "the timer", handler.due)
	if stop(); key != "answer" || len(handler.due) > 0 {
		t.Errorf("%q fired, and %d more", key, len(handler.due))
	}
}

func TestAMailboxIDIsNeverUsedAgainAndAMissingOneIsSkipped(t *testing.T) {
	disk := vfs.NewMem()
	s := shardtest.Start(t, disk)
	kept, dropped := create(t, s), create(t, s)
	do(t, s, &shard.Command{Drop: []mailbox.ID{dropped}})
	s.Stop()
	if err := s.Do(publish([]byte("late"), kept)); !errors.Is(err, cluster.ErrNotLeader) {
		t.Errorf("after its term: %v", err)
	}
	s = shardtest.Start(t, disk)
	do(t, s, publish([]byte("m"), dropped, kept))
	if id := s.NewMailbox(); id <= dropped || !slices.Equal(bodies(s, kept), []string{"m"}) || s.Mailboxes.State(dropped) != nil {
		t.Errorf("new id %d, bodies %q", id, bodies(s, kept))
	}
}

func TestALargeBodyAppearsWholeOrNotAtAll(t *testing.T) {
	disk := vfs.NewCrashableMem()
	var mu sync.Mutex
	var crashes []*vfs.MemFS
	watching := false
	s := shardtest.Start(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if watching && op.Kind == errorfs.OpFileSyncData {
			crashes = append(crashes, disk.CrashClone(vfs.CrashCloneCfg{}))
		}
		return nil
	})))
	id, body := create(t, s), bytes.Repeat([]byte("0123456789"), 250_000)
	watch := func(on bool) { mu.Lock(); watching = on; mu.Unlock() }
	watch(true)
	do(t, s, publish(body, id))
	watch(false)
	if len(crashes) < 5 || !slices.Equal(bodies(s, id), []string{string(body)}) {
		t.Fatalf("%d syncs, %d bodies", len(crashes), len(bodies(s, id)))
	}
	for i, crashed := range crashes {
		s := shardtest.Start(t, crashed)
		do(t, s, new(shard.Command))
		if got := bodies(s, id); got != nil && got[0] != string(body) {
			t.Errorf("crash %d left %d bytes", i, len(got[0]))
		}
		for range s.Replica.View().Prefixed([]byte("s")) {
			t.Errorf("crash %d left a staged part", i)
		}
	}
}

func TestCommandsThatWaitShareAnEntry(t *testing.T) {
	s := shardtest.Start(t, errorfs.Wrap(vfs.NewMem(), errorfs.RandomLatency(nil, time.Millisecond, 1, 0)))
	id := create(t, s)
	before := s.Replica.Applied()
	var want []string
	var last *shard.Pending
	for i := range 200 {
		want = append(want, string(rune('A'+i)))
		last = s.Submit(publish([]byte(want[i]), id))
	}
	if _, err := last.Wait(); err != nil || !slices.Equal(bodies(s, id), want) {
		t.Fatalf("got %q, %v", bodies(s, id), err)
	}
	if entries := s.Replica.Applied() - before; entries > 50 {
		t.Errorf("%d entries for 200 commands", entries)
	}
}

func TestAnIdleCommandGoesWithTheNextOrElseAlone(t *testing.T) {
	s := shardtest.Start(t, nil)
	id := create(t, s)
	idle := s.SubmitIdly(new(shard.Command))
	do(t, s, publish([]byte("next"), id))
	select {
	case <-idle.Done():
	default:
		t.Error("it was left behind")
	}
	waittest.Receive(t, "one that has no company", s.SubmitIdly(new(shard.Command)).Done())
}

func TestWhenMoreWaitsThanAnEntryTakesTheUrgentGoFirst(t *testing.T) {
	var holding sync.RWMutex
	held := make(chan struct{}, 1)
	s := shardtest.Start(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData && strings.HasSuffix(op.Path, ".log") {
			if !holding.TryRLock() {
				held <- struct{}{}
				holding.RLock()
			}
			holding.RUnlock()
		}
		return nil
	})))
	classes, id := sched.DefaultClasses(), create(t, s)
	s.SetWeights(classes.Weights())
	submit := func(class int) *shard.Pending {
		c := publish(make([]byte, 200<<10), id)
		c.Publish[0].Priority = classes.Lane(class)
		return s.Submit(c)
	}
	holding.Lock()
	last := submit(3)
	waittest.Receive(t, "the first entry to be under way", held)
	for range 10 {
		last = submit(3)
	}
	submit(0)
	holding.Unlock()
	if _, err := last.Wait(); err != nil {
		t.Fatal(err)
	}
	items := s.Mailboxes.List(id, mailbox.Query{MaxCount: 2, MaxBytes: 1 << 30})
	if critical, first := items[0].Parts[0].Index, items[1].Parts[0].Index; critical != first+1 {
		t.Errorf("it came in entry %d, and entry %d was under way", critical, first)
	}
}

// deaf leaves every timer due.
type deaf struct {
	shard.Handler
	due chan string
}

func (d deaf) Due(key string) {
	if key == "last" {
		d.due <- key
	}
}

func TestTimersThatStayDueHideNoOther(t *testing.T) {
	s, c := shardtest.Start(t, vfs.NewMem()), new(shard.Command)
	for i := range 3000 {
		c.SetTimer(fmt.Sprint(i), time.Now().Add(-time.Hour))
	}
	c.SetTimer("last", time.Now())
	do(t, s, c)
	handler := deaf{dueKeys{}, make(chan string, 1000)}
	defer s.Watch(handler)()
	waittest.Receive(t, "the last timer", handler.due)
}
