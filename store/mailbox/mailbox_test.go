package mailbox_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// rig applies entries to a set, and cuts the log after each.
type rig struct {
	*mailbox.Set
	replica *store.Replica
	index   uint64
	now     int64
	held    int64
	events  []mailbox.Event // of the last apply
}

func newRig(t *testing.T) *rig {
	t.Helper()
	folder, err := store.Open(vfs.NewMem(), "data", slog.New(slog.DiscardHandler))
	store.Must(err)
	t.Cleanup(func() { store.Must(folder.Close()) })
	r := &rig{now: 1000}
	r.replica, err = folder.Replica("r")
	store.Must(err)
	r.Set = mailbox.NewSet(r.replica)
	r.Load()
	return r
}

// apply runs an entry that carries body.
func (r *rig) apply(body string, change func(*mailbox.Change, []*store.Part)) {
	r.index++
	store.Must(r.replica.StoreLog(&raft.Log{Index: r.index, Data: store.Entry{Parts: [][]byte{[]byte(body)}}.Encode().B}))
	r.replica.Apply(r.index, 1, func(txn *store.Txn) {
		r.events = r.Change(txn, r.now, func(c *mailbox.Change) { change(c, []*store.Part{{Index: r.index, Size: uint32(len(body))}}) })
		r.held = txn.HeldBytes()
	})
	store.Must(r.replica.DeleteRange(r.index, r.index))
}

func (r *rig) do(change func(*mailbox.Change)) {
	r.apply("-", func(c *mailbox.Change, _ []*store.Part) { change(c) })
}

func (r *rig) list(id mailbox.ID) (items []mailbox.Waiting, bodies []string) {
	items = r.List(id, mailbox.Query{MaxCount: 1 << 20, MaxBytes: 1 << 30})
	for _, body := range r.Bodies(id, items) {
		bodies = append(bodies, string(body))
	}
	return items, bodies
}

// letter is a message in the model, where a mailbox is a list in the order of delivery.
type letter struct {
	priority mailbox.Priority
	body     string
	at       int64
}

const quota, overhead = 1500, 64

var lifetimes = []int64{200, 100, 30} // by priority

func tidyModel(box []letter, now int64) []letter {
	box = slices.DeleteFunc(box, func(l letter) bool { return l.at <= now-lifetimes[l.priority] })
	slices.SortStableFunc(box, func(a, b letter) int { return int(a.priority) - int(b.priority) })
	for len(box) > 1 {
		size := 0
		for _, l := range box {
			size += len(l.body) + overhead
		}
		if size <= quota {
			break
		}
		oldestOfLeastUrgent := slices.IndexFunc(box, func(l letter) bool { return l.priority == box[len(box)-1].priority })
		box = slices.Delete(box, oldestOfLeastUrgent, oldestOfLeastUrgent+1)
	}
	return box
}

func TestMailboxesBehaveLikeListsAndAccountForEverything(t *testing.T) {
	for seed := range uint64(8) {
		r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
		ids, model, copies := []mailbox.ID{1, 2, 3}, map[mailbox.ID][]letter{}, int64(0)
		r.do(func(c *mailbox.Change) {
			c.SetLimits(&mailbox.Limits{QuotaBytes: quota, LifetimeMs: lifetimes[1], Classes: []*mailbox.Class{{LifetimeMs: lifetimes[0]}, {}, {LifetimeMs: lifetimes[2]}}})
			for _, id := range ids {
				c.Create(id, nil)
			}
		})
		for step := range 300 {
			r.now += random.Int64N(6)
			id := ids[random.IntN(3)]
			switch items, _ := r.list(id); {
			case random.IntN(3) > 0 || len(items) == 0:
				l := letter{random.Uint32N(3), fmt.Sprint(step, strings.Repeat("x", random.IntN(200))), r.now}
				r.apply(l.body, func(c *mailbox.Change, parts []*store.Part) {
					for _, to := range ids {
						if c.Tidy(to); to == id || random.IntN(2) == 0 {
							c.Append(mailbox.Message{Priority: l.priority, Parts: parts}, to)
							model[to], copies = append(model[to], l), copies+1
						}
					}
				})
			default:
				i := random.IntN(len(items))
				model[id] = slices.Delete(model[id], i, i+1)
				r.do(func(c *mailbox.Change) {
					if step%4 == 0 {
						c.Reject(id, items[i].Position, 1, "no")
						copies++
					}
					c.Acknowledge(id, items[i].Position, 1)
					for _, id := range ids {
						c.Tidy(id)
					}
				})
			}
			if step%50 == 0 {
				r.Load()
			}
			for _, id := range ids {
				model[id] = tidyModel(model[id], r.now)
				if _, got := r.list(id); !slices.EqualFunc(got, model[id], func(body string, l letter) bool { return body == l.body }) {
					t.Fatalf("seed %d, step %d: mailbox %d has %.3q, want %v", seed, step, id, got, model[id])
				}
			}
		}
		r.do(func(c *mailbox.Change) { c.Drop(1); c.Drop(2); c.Drop(3) })
		s := r.Summary()
		if left := s.Tally.Delivered + s.Tally.DeadLettered + s.Tally.Expired + s.Tally.Evicted + s.Tally.Discarded; left != copies || s.Count+s.Bytes+r.held != 0 {
			t.Errorf("seed %d: %d copies came, and %v is left with %d bytes held", seed, copies, s, r.held)
		}
	}
}

func TestAKeyedMailboxKeepsTheLatestOfEachKeyAndForgetsTheOldestKeys(t *testing.T) {
	r := newRig(t)
	r.do(func(c *mailbox.Change) { c.Create(1, &mailbox.Policy{Keyed: true, QuotaBytes: 140}) })
	for _, body := range []string{"a1", "b1", "a2", "c1"} {
		r.apply(body, func(c *mailbox.Change, parts []*store.Part) {
			c.Append(mailbox.Message{Parts: parts, Key: []byte(body[:1])}, 1)
		})
	}
	for key, want := range map[string]string{"a": "a2", "b": "", "c": "c1"} {
		if got, _ := r.Latest(1, []byte(key)); string(got) != want || r.held != 4 {
			t.Errorf("%s is %q, with %d bytes held", key, got, r.held)
		}
	}
}

func TestAHugeBacklogIsForwardedInStepsAndInOrder(t *testing.T) {
	r := newRig(t)
	add := func(body string, count int) {
		r.apply(body, func(c *mailbox.Change, parts []*store.Part) {
			for range count {
				c.Append(mailbox.Message{Parts: parts}, 1)
			}
		})
	}
	r.do(func(c *mailbox.Change) { c.Create(1, nil); c.Create(2, nil) })
	add("old", 10_000)
	r.do(func(c *mailbox.Change) { c.Configure(1, &mailbox.Policy{ForwardTo: 2, Label: []byte("from 1")}) })
	if add("new", 1); r.State(1).Count() == 0 {
		t.Fatal("two entries moved it all")
	}
	for len(r.Untidy(r.now, 1)) > 0 {
		r.do(func(c *mailbox.Change) { c.Tidy(1) })
	}
	if items, bodies := r.list(2); len(items) != 10_001 || slices.Index(bodies, "new") != 10_000 || string(items[0].Label) != "from 1" {
		t.Errorf("%d were forwarded, the new one as number %d", len(items), slices.Index(bodies, "new"))
	}
}

func TestAnIncarnationGivesOutNumbersOfItsOwn(t *testing.T) {
	r := newRig(t)
	add := func(body string) {
		r.apply(body, func(c *mailbox.Change, parts []*store.Part) {
			c.Create(1, nil)
			c.Append(mailbox.Message{Parts: parts}, 1)
		})
	}
	at := func(number uint64) mailbox.Position {
		return mailbox.Position{Number: number}
	}
	add("inherited")
	r.do(func(c *mailbox.Change) { c.Incarnate(2) })
	add("new")
	r.do(func(c *mailbox.Change) { c.Acknowledge(1, at(2), 100) }) // which the former self may have given out
	if items, bodies := r.list(1); !slices.Equal(bodies, []string{"inherited", "new"}) || items[1].Position != at(mailbox.Base(2)+1) {
		t.Fatalf("it holds %v at %v", bodies, items)
	}
	state, summary := r.State(1), r.Summary()
	got := []bool{state.HasHad(at(1)), state.HasHad(at(2)), state.HasHad(at(mailbox.Base(1) + 1)), summary.HasHad(1), summary.HasHad(2), summary.HasHad(mailbox.Base(1) + 1)}
	if !slices.Equal(got, []bool{true, false, false, true, false, false}) {
		t.Errorf("what it has had: %v", got)
	}
}
