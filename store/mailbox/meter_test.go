package mailbox_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
)

const hour = mailbox.MeterStep

func TestTheMetersAgreeWithASumOverEveryMinute(t *testing.T) {
	const minute, hours = hour / 60, 40
	for seed := range uint64(5) {
		r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
		r.now = hour
		r.do(func(c *mailbox.Change) {
			for id := range mailbox.ID(3) {
				c.Create(id+1, nil)
				c.Bill(id+1, &mailbox.Tenant{Owner: string(rune('a' + id))})
			}
		})
		var want [hours + 1][4]float64 // by hour and mailbox
		for ; r.now < hours*hour; r.now += minute {
			id := 1 + random.Uint64N(3)
			switch items, _ := r.list(id); {
			case r.now == 30*hour+minute:
				r.do(func(c *mailbox.Change) { c.Drop(2) })
			case random.IntN(40) > 0: // so some go for hours without a change
			case len(items) > 0 && random.IntN(4) == 0:
				r.do(func(c *mailbox.Change) { c.Reject(id, items[0].Position, 1, "no") })
			case len(items) > 0 && random.IntN(2) == 0:
				r.do(func(c *mailbox.Change) { c.Acknowledge(id, items[0].Position, 2) })
				r.Load()
			default:
				r.apply(strings.Repeat("x", 1+random.IntN(999)), func(c *mailbox.Change, parts []*store.Part) { c.Append(mailbox.Message{Parts: parts}, id) })
			}
			for id := range mailbox.ID(4) {
				want[r.now/hour][id] += 60 * float64(r.State(id).GetBytes()+r.State(r.State(id).GetDeadLetters()).GetBytes())
			}
		}
		for range 100 {
			from := random.Int64N(hours)
			to := from + 1 + random.Int64N(hours+1-from)
			got := r.Usage(from*hour, to*hour, r.now)
			for id := range mailbox.ID(4) {
				sum := 0.0
				for _, inHour := range want[from:to] {
					sum += inHour[id]
				}
				if math.Abs(got[id].ByteSeconds-sum) > 0.01 || sum > 0 && got[id].Owner != string(rune('a'+id-1)) {
					t.Fatalf("seed %d: mailbox %d from hour %d to %d has %v, want %f", seed, id, from, to, got[id], sum)
				}
			}
		}
	}
}

func TestOldReadingsAreForgottenAndThatIsKnown(t *testing.T) {
	r := newRig(t)
	r.now = hour
	r.apply(strings.Repeat("x", 36), func(c *mailbox.Change, parts []*store.Part) {
		c.Create(1, nil)
		c.Bill(1, &mailbox.Tenant{Owner: "a"})
		c.Append(mailbox.Message{Parts: parts}, 1)
	})
	for _, r.now = range []int64{2 * hour, 3 * hour, hour, (400*24 + 3) * hour} { // one clock is behind
		r.do(func(c *mailbox.Change) { c.Tidy(1) })
	}
	if got, s := r.Usage(0, 4*hour, r.now)[1].ByteSeconds, r.Summary(); got != 2*100*3600 || s.MeteredFrom != 2*hour || s.Readings != 2 {
		t.Errorf("%f byte-seconds are left, and %v", got, s)
	}
}

func TestEachCopyIsScoredOnceByItsClass(t *testing.T) {
	r := newRig(t)
	r.apply("x", func(c *mailbox.Change, parts []*store.Part) {
		c.SetLimits(&mailbox.Limits{LifetimeMs: 5000, Classes: []*mailbox.Class{{DeadlineMs: 100, LifetimeMs: 1000}}})
		c.Create(1, nil)
		c.Create(2, &mailbox.Policy{Transit: true})
		for _, published := range []int64{1000, 999, 1000, 1000} {
			c.Append(mailbox.Message{Parts: parts, PublishedAt: published}, 1)
		}
		c.Append(mailbox.Message{Parts: parts}, 2)
	})
	r.now += 100
	r.do(func(c *mailbox.Change) {
		c.Acknowledge(1, mailbox.Position{Number: 1}, 2)
		c.Reject(1, mailbox.Position{Number: 3}, 1, "no")
		c.Acknowledge(2, mailbox.Position{Number: 1}, 1)
	})
	for _, want := range []int64{1, 0} { // the dead letter outlives its class
		r.now += 3000
		dead := r.State(1).DeadLetters
		r.do(func(c *mailbox.Change) { c.Tidy(1); c.Tidy(dead) })
		if s := r.Summary(); s.Count != want || s.Scores[0].OnTime != 1 || s.Scores[0].Late != 1 || s.Scores[0].Lost != 2 || s.Scores[0].Waiting != 0 {
			t.Errorf("at %d: %v", r.now, s)
		}
	}
}
