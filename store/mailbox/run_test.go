package mailbox_test

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// applyMany is apply for an entry with several bodies, which stays in the log.
func (r *rig) applyMany(bodies []string, change func(*mailbox.Change, func(int) mailbox.Message)) {
	r.index++
	var entry store.Entry
	for _, body := range bodies {
		entry.Parts = append(entry.Parts, []byte(body))
	}
	store.Must(r.replica.StoreLog(&raft.Log{Index: r.index, Data: entry.Encode().B}))
	r.replica.Apply(r.index, 1, func(txn *store.Txn) {
		r.Change(txn, r.now, func(c *mailbox.Change) {
			change(c, func(i int) mailbox.Message {
				return mailbox.Message{Parts: []*store.Part{{Index: r.index, Ordinal: uint32(i), Size: uint32(len(bodies[i]))}}}
			})
		})
		r.held = txn.HeldBytes()
	})
}

func (r *rig) cutLog() {
	first, _ := r.replica.FirstIndex()
	store.Must(r.replica.DeleteRange(first, r.index))
}

// Entries add many messages and remove any span of them, even those that they have just added.
func TestSpansLeaveRunsAndBundlesWhereverTheyStand(t *testing.T) {
	for seed := range uint64(6) {
		r, random := newRig(t), rand.New(rand.NewPCG(seed, 1))
		r.do(func(c *mailbox.Change) { c.Create(1, nil); c.Create(2, nil) })
		model, next := [3]map[uint64]string{nil, {}, {}}, [3]uint64{0, 1, 1}
		var parts [][]*store.Part
		remove := func(c *mailbox.Change) {
			id := 1 + random.Uint64N(2)
			first, count := random.Uint64N(next[id])*random.Uint64N(2), 1+random.Uint64N(next[id])/(1+random.Uint64N(20))
			c.Acknowledge(id, mailbox.Position{Number: first}, count)
			maps.DeleteFunc(model[id], func(number uint64, _ string) bool { return first <= number && number < first+count })
		}
		for step := range 40 {
			bodies := make([]string, random.IntN(150))
			if seed == 0 && step == 30 { // more than memory keeps of a lane
				bodies = make([]string, 9000)
			}
			for i := range bodies {
				bodies[i] = fmt.Sprint(step, " ", i, strings.Repeat("x", random.IntN(20)))
			}
			r.applyMany(bodies, func(c *mailbox.Change, message func(int) mailbox.Message) {
				for i, body := range bodies {
					ids := [][]mailbox.ID{{1}, {1, 2}, {1, 2}, {2}}[random.IntN(4)]
					c.Append(message(i), ids...)
					parts = append(parts, message(i).Parts)
					for _, id := range ids {
						model[id][next[id]], next[id] = body, next[id]+1
					}
					if random.IntN(len(bodies)) == 0 {
						remove(c)
					}
				}
				remove(c)
			})
			if random.IntN(3) == 0 {
				r.cutLog()
			}
			if random.IntN(8) == 0 {
				r.Load()
			}
			for id := mailbox.ID(1); id <= 2; id++ {
				from := random.Uint64N(next[id]) * random.Uint64N(2)
				want := slices.DeleteFunc(slices.Sorted(maps.Keys(model[id])), func(number uint64) bool { return number < from })
				var got []uint64
				for item, body := range r.Bodies(id, r.List(id, mailbox.Query{From: mailbox.Cursor{0: from}, MaxCount: 1 << 20, MaxBytes: 1 << 30})) {
					if got = append(got, item.Position.Number); string(body) != model[id][item.Position.Number] {
						t.Fatalf("seed %d, step %d: item %v of mailbox %d is %q", seed, step, item.Position, id, body)
					}
				}
				if !slices.Equal(got, want) || r.State(id).Count() != int64(len(model[id])) {
					t.Fatalf("seed %d, step %d: mailbox %d has %v, want %v", seed, step, id, got, want)
				}
			}
		}
		r.applyMany(nil, func(c *mailbox.Change, _ func(int) mailbox.Message) {
			c.Acknowledge(1, firstPosition, next[1])
			c.Acknowledge(2, firstPosition, next[2])
		})
		r.cutLog()
		for key := range r.replica.View().Prefixed([]byte("mi")) {
			t.Fatalf("seed %d: the run %q is left", seed, key)
		}
		if left := r.stored(parts); left > 0 || r.held > 0 {
			t.Errorf("seed %d: %d bodies are left, and %d bytes held", seed, left, r.held)
		}
	}
}

func (r *rig) stored(bodies [][]*store.Part) (count int) {
	reader := r.replica.View().Bodies()
	defer reader.Close()
	for _, parts := range bodies {
		if _, ok := reader.Read(parts); ok {
			count++
		}
	}
	return count
}

func TestAStalledMailboxPinsOnlyItsOwnBodiesOfAnEntry(t *testing.T) {
	for _, cutFirst := range []bool{false, true} {
		r := newRig(t)
		var parts [][]*store.Part
		r.applyMany(slices.Repeat([]string{"body"}, 100), func(c *mailbox.Change, message func(int) mailbox.Message) {
			c.Create(1, nil)
			c.Create(2, nil)
			for i := range 100 {
				c.Append(message(i), 1+mailbox.ID(min(i%10, 1)))
				parts = append(parts, message(i).Parts)
			}
		})
		if cutFirst {
			r.cutLog()
		}
		r.applyMany(nil, func(c *mailbox.Change, _ func(int) mailbox.Message) { c.Acknowledge(2, firstPosition, 90) })
		r.cutLog()
		if _, bodies := r.list(1); len(bodies) != 10 || r.stored(parts) != 10 {
			t.Errorf("the mailbox has %d bodies, and the disk %d", len(bodies), r.stored(parts))
		}
	}
}

func TestAnEmptyMailboxComesBackFromTheDiskAsItWas(t *testing.T) {
	const many = 20_000
	r := newRig(t)
	r.do(func(c *mailbox.Change) { c.Create(2, &mailbox.Policy{QuotaBytes: 70}) })
	r.post("a")
	r.do(func(c *mailbox.Change) {
		c.Acknowledge(2, firstPosition, 1)
		for id := range mailbox.ID(many) {
			c.Create(3+id, nil)
		}
	})
	r.do(func(*mailbox.Change) {})
	if r.InMemory() > 0 || r.State(2).GetTally().GetDelivered() != 1 || r.State(many+3) != nil {
		t.Errorf("%d are in memory, and the first is %v", r.InMemory(), r.State(2))
	}
	r.post("b", "c")
	if items, bodies := r.list(2); !slices.Equal(bodies, []string{"c"}) || items[0].Position.Number != 3 {
		t.Errorf("it holds %v at %v", bodies, items)
	}
}

func TestAReaderSeesNoGapBeforeARemovalBehindTheHeadIsCommitted(t *testing.T) {
	r := newRig(t)
	r.stall(numbered(1))
	r.replica.Apply(r.index+1, 1, func(txn *store.Txn) {
		r.Change(txn, r.now, func(c *mailbox.Change) {
			for range 3 {
				c.Append(mailbox.Message{}, 1)
			}
			c.Acknowledge(1, mailbox.Position{Number: 3}, 1)
		})
		if items := r.List(1, mailbox.Query{MaxCount: 10, MaxBytes: 1 << 20}); len(items) > 1 && items[1].Position.Number != 2 {
			t.Errorf("it has found %v", items)
		}
	})
}

func TestAReaderThatASnapshotOvertakesFindsNothingAndHarmsNothing(t *testing.T) {
	r := newRig(t)
	r.stall(numbered(1))
	items, _ := r.list(1)
	bodies := r.BodiesOf(1)
	defer bodies.Close()
	frozen, err := r.replica.Freeze()
	store.Must(err)
	store.Must(r.replica.Fill(r.index, 1, func(w io.Writer) error {
		defer frozen.Close()
		_, err := frozen.WriteTo(w)
		return err
	}))
	r.Load()
	_, found := bodies.Read(items[0])
	if _, now := r.list(1); found || !slices.Equal(now, []string{"first"}) {
		t.Errorf("found: %v, and a new reader gets %q", found, now)
	}
}
