package mailbox_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belfry-mq/belfry/store/mailbox"
)

func numbered(count int) (ids []mailbox.ID) {
	for id := range mailbox.ID(count) {
		ids = append(ids, id+1)
	}
	return ids
}

// tidy does a leader's chore.
func (r *rig) tidy() {
	for untidy := r.Untidy(r.now, 100); len(untidy) > 0; untidy = r.Untidy(r.now, 100) {
		r.do(func(c *mailbox.Change) {
			for _, id := range untidy {
				c.Tidy(id)
			}
		})
	}
}

func (r *rig) dump() (keys []string) {
	for key, value := range r.replica.View().Prefixed([]byte("m")) {
		keys = append(keys, fmt.Sprintf("%q %q", key, value))
	}
	return keys
}

// appearance is all that readers can tell of the mailboxes.
func (r *rig) appearance(ids []mailbox.ID, random *rand.Rand) (lines []string) {
	summary := r.Summary()
	summary.Convoys = 0
	for _, id := range ids {
		state := r.State(id)
		if state == nil {
			continue
		}
		q := mailbox.Query{From: mailbox.Cursor{}, MaxCount: 1 << 20, MaxBytes: 1 << 30}
		for _, lane := range state.Lanes {
			lane.Convoy, lane.Conveyed, lane.ConveyedBytes, lane.JoinedAt = 0, 0, 0, 0
			q.From[lane.Priority] = random.Uint64N(2) * (lane.Next - random.Uint64N(min(lane.Next, 100)))
		}
		lines = append(lines, fmt.Sprint(id, state))
		for item, body := range r.Bodies(id, r.List(id, q)) {
			lines = append(lines, fmt.Sprint(id, item.Position, item.StoredAt, string(body)))
		}
	}
	return append(lines, fmt.Sprint(summary, r.held))
}

// disturb does something to one mailbox, as its reader or an operator might.
func disturb(c *mailbox.Change, id mailbox.ID, state *mailbox.State, random *rand.Rand) {
	lane := new(mailbox.Lane)
	if lanes := state.GetLanes(); len(lanes) > 0 {
		lane = lanes[random.IntN(len(lanes))]
	}
	at, count := mailbox.Position{Priority: lane.Priority, Number: lane.Head + random.Uint64N(2)*random.Uint64N(uint64(lane.Count)+1)}, 1+random.Uint64N(90)
	switch kind := random.IntN(40); {
	case kind == 0:
		c.Drop(id)
	case kind < 3:
		c.Configure(id, &mailbox.Policy{ForwardTo: mailbox.ID(random.IntN(2)) * 99})
	case kind < 6:
		c.Configure(id, &mailbox.Policy{QuotaBytes: 8000})
	case kind < 9:
		c.Reject(id, at, count, "no")
	case kind < 12:
		c.Resend(id, mailbox.Position{Priority: lane.Priority}, count)
	default:
		c.Acknowledge(id, at, count)
	}
}

// One set is given each message for all its mailboxes at once, and another for one at a time, which makes no convoy.
// A third is like the first, but keeps loading itself anew, as a replica may.
func TestConvoysChangeNothingThatAReaderSees(t *testing.T) {
	for seed := range uint64(3) {
		ids, together, apart, loading := numbered(24), newRig(t), newRig(t), newRig(t)
		limits := []*mailbox.Limits{{}, {LifetimeMs: 6000}, {BudgetBytes: 400_000}}[seed%3]
		for step := range uint64(50) {
			for _, r := range []*rig{together, apart, loading} {
				random := rand.New(rand.NewPCG(seed, step))
				r.now += random.Int64N(500)
				bodies, victim := make([]string, random.IntN(3)*random.IntN(25)), ids[random.IntN(len(ids))]
				for i := range bodies {
					bodies[i] = fmt.Sprint(step, " ", i)
				}
				state := r.State(victim)
				r.applyMany(bodies, func(c *mailbox.Change, message func(int) mailbox.Message) {
					if c.SetLimits(limits); step == 0 {
						for _, id := range append(numbered(24), 99) {
							c.Create(id, nil)
						}
					}
					c.Incarnate(uint32(step / 35))
					for i := range bodies {
						m, to := message(i), [][]mailbox.ID{ids[:12], ids[12:], ids[3:], ids}[min(3, random.IntN(150))]
						for batch := range slices.Chunk(to, map[bool]int{true: 1, false: len(to)}[r == apart]) {
							m.Priority = uint32(i % 7 / 6)
							c.Append(m, batch...)
						}
						if random.IntN(len(bodies)) == 0 {
							disturb(c, victim, state, random)
						}
					}
				})
				r.cutLog()
				r.tidy()
			}
			loading.Load()
			got, want := together.appearance(append(numbered(24), 99), rand.New(rand.NewPCG(step, 0))), apart.appearance(append(numbered(24), 99), rand.New(rand.NewPCG(step, 0)))
			for i := range max(len(got), len(want)) {
				if i >= min(len(got), len(want)) || got[i] != want[i] {
					t.Fatalf("seed %d, step %d: got %q, want %q", seed, step, got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
				}
			}
		}
		if !slices.Equal(together.dump(), loading.dump()) || together.Summary().Convoys < 5 {
			t.Errorf("seed %d: the replicas differ, or have had only %d convoys", seed, together.Summary().Convoys)
		}
		for _, id := range append(ids, 99) {
			together.do(func(c *mailbox.Change) { c.Drop(id) })
		}
		together.tidy()
		if left := together.dump(); len(left) != 1 || together.held != 0 {
			t.Errorf("seed %d: %d bytes are held, and beside the summary there is %s", seed, together.held, strings.Join(left, "\n"))
		}
	}
}

// stall gives mailboxes a message each, and lets it wait.
func (r *rig) stall(ids []mailbox.ID) {
	r.applyMany([]string{"first"}, func(c *mailbox.Change, message func(int) mailbox.Message) {
		for _, id := range ids {
			c.Create(id, nil)
		}
		c.Append(message(0), ids...)
	})
	r.now += 1000
}

func TestAMessageForStalledMailboxesWritesNothingForEach(t *testing.T) {
	r, ids := newRig(t), numbered(200)
	send := func() {
		r.applyMany([]string{"next"}, func(c *mailbox.Change, message func(int) mailbox.Message) { c.Append(message(0), ids...) })
	}
	r.stall(ids)
	send()
	before := r.dump()
	send()
	changed := slices.DeleteFunc(r.dump(), func(key string) bool { return slices.Contains(before, key) })
	if _, bodies := r.list(77); len(changed) > 3 || !slices.Equal(bodies, []string{"first", "next", "next"}) {
		t.Errorf("%d keys have changed, and a mailbox has %q", len(changed), bodies)
	}
	r.do(func(c *mailbox.Change) { c.Acknowledge(77, firstPosition, 1) })
	if len(r.events) != 1 || r.events[0] != (mailbox.Event{Mailbox: 77, Filled: 1}) {
		t.Errorf("a reader that has come back is told %+v", r.events)
	}
}

// What a reader lists while entries are applied has no gap, or its cursor would pass messages by.
func TestAReaderSeesNoGapWhileItsLaneJoinsAndLeavesConvoys(t *testing.T) {
	r, ids := newRig(t), numbered(8)
	r.stall(ids)
	done := make(chan struct{})
	var reading sync.WaitGroup
	reading.Go(func() {
		for next := uint64(1); ; {
			for _, item := range r.List(1, mailbox.Query{From: mailbox.Cursor{0: next}, MaxCount: 100, MaxBytes: 1 << 20}) {
				if next++; item.Position.Number != next-1 {
					t.Errorf("item %d has come for %d", item.Position.Number, next-1)
					return
				}
			}
			select {
			case <-done:
				return
			default:
				runtime.Gosched()
			}
		}
	})
	for step := range 240 {
		r.now += 300
		r.applyMany([]string{"a", "b"}, func(c *mailbox.Change, message func(int) mailbox.Message) {
			c.Append(message(0), ids...)
			c.Append(message(1), ids[:8-step%2]...)
			if step%2 == 1 {
				c.Append(message(1), 8)
			}
		})
	}
	close(done)
	if reading.Wait(); r.Summary().Convoys < 100 {
		t.Errorf("there were only %d convoys", r.Summary().Convoys)
	}
}

func TestAReaderGoesOnWhenAConvoyEndsAheadOfIt(t *testing.T) {
	r, ids := newRig(t), numbered(8)
	r.stall(ids)
	r.applyMany([]string{"a", "b", "c"}, func(c *mailbox.Change, message func(int) mailbox.Message) {
		for i := range 3 {
			c.Append(message(i), ids...)
		}
	})
	r.now += 2000
	r.tidy()
	var got []uint64
	for item := range r.Lanes(1, mailbox.Query{})[0] {
		if got = append(got, item.Position.Number); len(got) > 1 {
			continue
		}
		r.do(func(c *mailbox.Change) {
			for _, id := range ids {
				c.Acknowledge(id, mailbox.Position{Number: 3}, 1)
			}
		})
	}
	if !slices.Equal(got, []uint64{1, 2, 4}) {
		t.Errorf("got %v", got)
	}
}
