package ledger

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
)

// broker answers as it is told to, and keeps every message.
type broker struct {
	answer   error
	messages []wsn.Message
}

func (b *broker) Publish(_ context.Context, messages ...wsn.Message) error {
	for _, m := range messages {
		m.ID = fmt.Sprint("id", len(b.messages))
		b.messages = append(b.messages, m)
	}
	return b.answer
}

func (*broker) WaitConfirmed(context.Context) error { return nil }

func TestEachBrokenPromiseIsCounted(t *testing.T) {
	// Message 0 comes before the subscription, 2 is refused, and 3 is unknown.
	answers := []error{nil, nil, errors.New("no"), sdk.ErrMaybeStored, nil, nil}
	rename := func(m *wsn.Message) { m.ID = "another" }
	garble := func(m *wsn.Message) { m.Payload.XML[len(m.Payload.XML)-10]++ }
	for _, c := range []struct {
		name     string
		arrivals []int
		plain    bool
		last     func(*wsn.Message)
		want     [4]int // lost, repeated, reordered, spurious
	}{
		{name: "what is owed", arrivals: []int{1, 4, 5}},
		{name: "all that may come", arrivals: []int{0, 1, 4, 3, 5}},
		{name: "a gap", arrivals: []int{4, 5}, want: [4]int{1, 0, 0, 0}},
		{name: "no end", arrivals: []int{1}, want: [4]int{2, 0, 0, 0}},
		{name: "a repeat", arrivals: []int{1, 4, 5, 4}, want: [4]int{0, 1, 0, 0}},
		{name: "a repeat at a plain consumer", arrivals: []int{1, 4, 5, 4}, plain: true},
		{name: "one under another id", arrivals: []int{1, 4, 5, 4}, plain: true, last: rename, want: [4]int{0, 1, 0, 0}},
		{name: "disorder", arrivals: []int{1, 5, 4}, want: [4]int{0, 0, 1, 0}},
		{name: "what was refused", arrivals: []int{1, 2, 4, 5}, want: [4]int{0, 0, 0, 1}},
		{name: "another payload", arrivals: []int{1, 4, 5}, last: garble, want: [4]int{1, 0, 0, 1}},
	} {
		l, b := New("test", 1), new(broker)
		s := l.Subscriber("s")
		s.Plain = c.plain
		for number, answer := range answers {
			b.answer = answer
			if _ = l.Publishers[0].Publish(t.Context(), b, 1, 100); number == 0 {
				_ = s.Confirm(t.Context(), b)
			}
		}
		for i, number := range c.arrivals {
			m := b.messages[number]
			if i == len(c.arrivals)-1 && c.last != nil {
				c.last(&m)
			}
			_ = s.Handle(t.Context(), m)
		}
		s.Due()
		tally := l.Tally()
		got := [4]int{tally.Lost, tally.Repeated, tally.Reordered, tally.Spurious}
		if got != c.want || (tally.Err() == nil) != (got == [4]int{}) || tally.Acknowledged != 4 || tally.Refused != 1 || tally.Unknown != 1 {
			t.Errorf("%s: the tally is %+v", c.name, tally)
		}
	}
}
