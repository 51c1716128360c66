package store_test

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"reflect"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/belfry-mq/belfry/store"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, disk vfs.FS) (replica *store.Replica, stop func()) {
	t.Helper()
	s, err := store.Open(disk, "a/b", slog.New(slog.DiscardHandler))
	check(t, err)
	stop = sync.OnceFunc(func() { check(t, s.Close()) })
	t.Cleanup(stop)
	replica, err = s.Replica("r")
	check(t, err)
	return replica, stop
}

func entry(index uint64, parts ...string) *raft.Log {
	e := store.Entry{Command: []byte("command")}
	for _, part := range parts {
		e.Parts = append(e.Parts, []byte(part))
	}
	return &raft.Log{Index: index, Term: 1, Data: e.Encode().B}
}

func body(r *store.Replica, index uint64, ordinal uint32) string {
	bodies := r.View().Bodies()
	defer bodies.Close()
	data, _ := bodies.Read([]*store.Part{{Index: index, Ordinal: ordinal}})
	return string(data)
}

func wantBounds(t *testing.T, r *store.Replica, first, last uint64) {
	t.Helper()
	gotFirst, _ := r.FirstIndex()
	if gotLast, _ := r.LastIndex(); gotFirst != first || gotLast != last {
		t.Fatalf("the log runs from %d to %d, want %d to %d", gotFirst, gotLast, first, last)
	}
}

func TestTheLogKeepsRaftsContractThroughAPowerCut(t *testing.T) {
	disk := vfs.NewCrashableMem()
	r, _ := open(t, disk)
	wantBounds(t, r, 0, 0)
	if value, err := r.GetUint64([]byte("term")); value != 0 || err != nil {
		t.Errorf("a missing value is %d, %v", value, err)
	}
	check(t, r.StoreLogs([]*raft.Log{entry(1), entry(2, "a", "b"), entry(3, "old", "old"), entry(4)}))
	check(t, errors.Join(r.DeleteRange(1, 1), r.DeleteRange(3, 4)))
	wantBounds(t, r, 2, 2)
	check(t, errors.Join(r.SetUint64([]byte("term"), 7), r.StoreLog(entry(3, "new"))))

	r, _ = open(t, disk.CrashClone(vfs.CrashCloneCfg{}))
	wantBounds(t, r, 2, 3)
	for _, want := range []*raft.Log{entry(2, "a", "b"), entry(3, "new")} {
		got := new(raft.Log)
		if check(t, r.GetLog(want.Index, got)); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	term, _ := r.GetUint64([]byte("term"))
	if err := r.GetLog(4, new(raft.Log)); !errors.Is(err, raft.ErrLogNotFound) || term != 7 || body(r, 3, 1) != "" {
		t.Errorf("got %v, term %d, and the part %q", err, term, body(r, 3, 1))
	}
}

func TestAPartIsFreedWhenNeitherTheLogNorTheStateNamesIt(t *testing.T) {
	r, _ := open(t, vfs.NewMem())
	want := func(parts string) {
		t.Helper()
		if got := body(r, 1, 0) + body(r, 1, 1) + body(r, 1, 2); got != parts {
			t.Fatalf("got %q, want %q", got, parts)
		}
	}
	a, b := &store.Part{Index: 1, Size: 1}, &store.Part{Index: 1, Ordinal: 1, Size: 1}
	check(t, r.StoreLogs([]*raft.Log{entry(1, "a", "b", "c"), entry(2), entry(3), entry(4)}))
	r.Apply(1, 1, func(txn *store.Txn) { txn.Hold(a); txn.Hold(a); txn.Hold(b) })
	r.Apply(2, 1, func(txn *store.Txn) { txn.Release(b) })
	r.Apply(2, 1, func(*store.Txn) { t.Error("an entry was applied twice") })
	want("abc")
	check(t, r.DeleteRange(1, 2))
	want("a")
	r.Apply(3, 1, func(txn *store.Txn) { txn.Release(a) })
	want("a")
	r.Apply(4, 1, func(txn *store.Txn) { txn.Release(a) })
	want("")
}

func TestASnapshotReplacesTheStateOnlyWhenItIsInstalled(t *testing.T) {
	members := raft.Configuration{Servers: []raft.Server{{ID: "a"}}}
	from, _ := open(t, vfs.NewMem())
	large := string(bytes.Repeat([]byte("x"), 3<<20))
	check(t, from.StoreLog(entry(5, large, "unheld")))
	from.Apply(5, 2, func(txn *store.Txn) {
		txn.SetConfiguration(members)
		txn.Hold(&store.Part{Index: 5})
		txn.Set([]byte("k"), []byte("new"))
	})
	listed, err := from.List()
	check(t, err)
	from.Apply(6, 2, func(*store.Txn) {})

	transfer := func(to *store.Replica) {
		meta, stream, err := from.Open(listed[0].ID)
		check(t, err)
		defer stream.Close()
		sink, err := to.Create(meta.Version, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, nil)
		check(t, err)
		size, err := io.Copy(sink, stream)
		if check(t, errors.Join(err, sink.Close())); size != meta.Size || meta.Index != 6 {
			t.Fatalf("%d bytes for %+v", size, meta)
		}
	}
	disk := vfs.NewMem()
	to, stop := open(t, disk)
	to.Apply(1, 1, func(txn *store.Txn) { txn.Set([]byte("k"), []byte("old")); txn.Set([]byte("stale"), []byte("old")) })
	state := func() string { return string(to.View().Get([]byte("k"))) + string(to.View().Get([]byte("stale"))) }
	transfer(to)
	stop()
	if to, stop = open(t, disk); state() != "oldold" || to.Install() == nil {
		t.Fatalf("before it is installed: %q", state())
	}
	transfer(to)
	check(t, to.Install())
	stop()
	if to, _ = open(t, disk); state() != "new" || to.Applied() != 6 || body(to, 5, 0) != large || body(to, 5, 1) != "" {
		t.Errorf("got %q at %d", state(), to.Applied())
	}
}

func FuzzDecodeEntry(f *testing.F) {
	f.Add(entry(1, "a", "").Data)
	f.Add([]byte{0x12, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := store.DecodeEntry(data)
		if err != nil {
			return
		}
		again, err := store.DecodeEntry(e.Encode().B)
		if err != nil || !bytes.Equal(again.Command, e.Command) || !reflect.DeepEqual(again.Parts, e.Parts) {
			t.Errorf("%v became %v, %v", e, again, err)
		}
	})
}

func TestAnEntryThatIsReadBackAtOnceIsNeverStale(t *testing.T) {
	r, _ := open(t, vfs.NewMem())
	reads := func(index uint64, want *raft.Log) {
		t.Helper()
		got := new(raft.Log)
		if err := r.GetLog(index, got); want == nil && !errors.Is(err, raft.ErrLogNotFound) || want != nil && !reflect.DeepEqual(got, want) {
			t.Errorf("entry %d is %+v, %v", index, got, err)
		}
	}
	reads(1, nil)
	reused := entry(2, "old")
	check(t, r.StoreLogs([]*raft.Log{entry(1, "a"), reused, entry(3)}))
	clear(reused.Data)
	reads(2, entry(2, "old"))
	check(t, errors.Join(r.DeleteRange(2, 3), r.StoreLog(entry(2, "new")), r.DeleteRange(1, 1)))
	reads(1, nil)
	reads(2, entry(2, "new"))
	reads(3, nil)
}
