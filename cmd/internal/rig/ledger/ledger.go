// Package ledger is the checker. It numbers the messages of some publishers,
// records how each was answered and where it arrived, and counts broken promises.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
)

// Ledger is safe for concurrent use, and so are its publishers and subscribers.
type Ledger struct {
	// Publishers never changes.
	Publishers []*Publisher
	root       string

	mu          sync.Mutex
	subscribers []*Subscriber
	excused     span
}

type span struct{ from, until time.Time }

func (s span) has(t time.Time) bool { return t.After(s.from) && t.Before(s.until) }

// Excuse allows the messages that were answered between two times to be lost, or repeated under their ids.
func (l *Ledger) Excuse(from, until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.excused = span{from, until}
}

// New returns a ledger of so many publishers, each with a topic below root.
func New(root string, publishers int) *Ledger {
	l := &Ledger{root: root}
	for i := range publishers {
		l.Publishers = append(l.Publishers, &Publisher{ledger: l, Topic: wsn.Topic(fmt.Sprint(root, "/publisher", i+1))})
	}
	return l
}

// Subscribers returns those so far.
func (l *Ledger) Subscribers() []*Subscriber {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.subscribers)
}

// Publisher sends one request at a time. It numbers its messages from 0.
type Publisher struct {
	Topic wsn.Topic

	ledger *Ledger
	sent   []entry // by number
	// answered and acknowledged are one more than the highest such number.
	answered, acknowledged int
}

type entry struct {
	outcome outcome
	padding int
	// answeredAt is when the publisher heard the outcome.
	answeredAt time.Time
	// id is the broker's, as the first subscriber had it.
	id string
}

type outcome int

const (
	unknown outcome = iota // which includes not answered yet
	acknowledged
	refused
)

// Client publishes messages, all or none. An error says that they are surely not
// stored, unless it is [sdk.ErrMaybeStored].
type Client interface {
	Publish(context.Context, ...wsn.Message) error
}

// Publish sends the next count messages, each with so many bytes of padding, in one request.
func (p *Publisher) Publish(ctx context.Context, client Client, count, padding int) error {
	p.ledger.mu.Lock()
	first := len(p.sent)
	p.sent = append(p.sent, slices.Repeat([]entry{{padding: padding}}, count)...)
	p.ledger.mu.Unlock()

	messages := make([]wsn.Message, count)
	for i := range messages {
		messages[i] = sdk.XML(p.Topic, []byte(p.payload(first+i, padding)))
	}
	err := client.Publish(ctx, messages...)

	p.ledger.mu.Lock()
	defer p.ledger.mu.Unlock()
	result := unknown
	if p.answered = first + count; err == nil {
		result, p.acknowledged = acknowledged, first+count
	} else if !errors.Is(err, sdk.ErrMaybeStored) {
		result = refused
	}
	for i := range count {
		p.sent[first+i].outcome, p.sent[first+i].answeredAt = result, time.Now()
	}
	return err
}

const payloadStart = `<tick number="`

// payload differs all along for each message, so that no mix-up of bodies passes.
func (p *Publisher) payload(number, padding int) string {
	word := fmt.Sprint(p.Topic, "#", number, " ")
	return fmt.Sprint(payloadStart, number, `">`, strings.Repeat(word, padding/len(word)), "</tick>")
}

// numberOf reports false for a payload that the publisher has not sent.
func (p *Publisher) numberOf(payload string) (int, bool) {
	digits, _, _ := strings.Cut(strings.TrimPrefix(payload, payloadStart), `"`)
	number, err := strconv.Atoi(digits)
	return number, err == nil && uint(number) < uint(len(p.sent)) && payload == p.payload(number, p.sent[number].padding)
}
