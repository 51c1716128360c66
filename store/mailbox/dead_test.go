package mailbox_test

import (
	"slices"
	"testing"

	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
)

var firstPosition = mailbox.Position{Number: 1}

// post appends to the mailbox 2.
func (r *rig) post(bodies ...string) {
	for _, body := range bodies {
		r.apply(body, func(c *mailbox.Change, parts []*store.Part) { c.Append(mailbox.Message{Parts: parts}, 2) })
	}
}

func TestDeadLettersGoBackAsFarAsThereIsRoom(t *testing.T) {
	r := newRig(t)
	r.do(func(c *mailbox.Change) { c.Create(2, &mailbox.Policy{QuotaBytes: 3 * 65}) })
	r.post("a", "b", "c")
	r.do(func(c *mailbox.Change) { c.Reject(2, firstPosition, 3, "no") })
	r.post("d")
	var counts []int
	r.do(func(c *mailbox.Change) {
		counts = append(counts, c.Resend(2, firstPosition, 3), c.Resend(2, firstPosition, 3), c.Purge(2, firstPosition, 3), c.Purge(9, firstPosition, 3))
	})
	r.Load()
	_, bodies := r.list(2)
	tally, summary := r.State(2).Tally, r.Summary()
	if !slices.Equal(counts, []int{2, 0, 1, 0}) || !slices.Equal(bodies, []string{"d", "a", "b"}) || r.held != 3 {
		t.Errorf("counts %v, bodies %v, %d bytes held", counts, bodies, r.held)
	}
	if tally.DeadLettered != 3 || tally.Resent != 2 || tally.Purged != 1 || tally.Evicted != 0 || summary.Count != 3 || summary.Scores[0].Waiting != 3 {
		t.Errorf("tally %v, summary %v", tally, summary)
	}
}

func TestOnlyTheReaderEndsAWait(t *testing.T) {
	r := newRig(t)
	r.do(func(c *mailbox.Change) { c.Create(2, &mailbox.Policy{LifetimeMs: 1500}) })
	var since []int64
	for _, step := range []func(){
		func() { r.post("a") },
		func() { r.post("b") },
		func() { r.post("c") }, // as "a" expires
		func() { r.do(func(c *mailbox.Change) { c.Acknowledge(2, firstPosition, 2) }) },
		func() { r.post("d") },
		func() { r.do(func(c *mailbox.Change) { c.Excuse(2) }) },
	} {
		step()
		r.Load()
		since, r.now = append(since, r.State(2).WaitingSince), r.now+1000
	}
	if !slices.Equal(since, []int64{1000, 1000, 1000, 4000, 4000, 6000}) {
		t.Error(since)
	}
}
