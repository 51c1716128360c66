package ledger

import (
	"context"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
)

// Subscriber records what one subscription delivers.
type Subscriber struct {
	Name string
	// Expression selects the topics that it wants.
	Expression string
	// Plain, set before it subscribes, allows repeats that keep their ids.
	Plain bool

	ledger    *Ledger
	flows     []*flow
	confirmed bool
	// strays are the payloads that it should not have had at all.
	strays []string
}

// flow is what one subscriber has had from one publisher.
type flow struct {
	*Publisher
	// The acknowledged messages are owed from the number from, up to until or
	// reached, whichever is higher. The latter is one more than the highest to come.
	from, until, reached int
	arrivals             []arrival
}

type arrival struct {
	number int
	// renamed says that the message has come before, here or elsewhere, under another id.
	renamed bool
}

// Subscriber returns one more, which wants the messages of some publishers, or else of all.
func (l *Ledger) Subscriber(name string, wanted ...*Publisher) *Subscriber {
	var topics []string
	for _, p := range wanted {
		topics = append(topics, string(p.Topic))
	}
	if len(wanted) == 0 {
		wanted, topics = l.Publishers, []string{l.root + "/*"}
	}
	s := &Subscriber{Name: name, Expression: strings.Join(topics, "|"), ledger: l}
	for _, p := range wanted {
		s.flows = append(s.flows, &flow{Publisher: p})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.subscribers = append(l.subscribers, s)
	return s
}

// Subscribe returns a subscription through the SDK, once it is confirmed.
func (s *Subscriber) Subscribe(ctx context.Context, client *sdk.Client) (*sdk.Subscription, error) {
	subscription, err := client.Subscribe(ctx, s.Expression, s.Handle)
	if err != nil {
		return nil, err
	}
	return subscription, s.Confirm(ctx, subscription)
}

// Confirm waits until a subscription is confirmed. What is published from then on is owed to it.
func (s *Subscriber) Confirm(ctx context.Context, subscription interface{ WaitConfirmed(context.Context) error }) error {
	if err := subscription.WaitConfirmed(ctx); err != nil {
		return err
	}
	s.ledger.mu.Lock()
	defer s.ledger.mu.Unlock()
	for _, f := range s.flows {
		f.from = len(f.sent)
	}
	s.confirmed = true
	return nil
}

// Due makes all that it is owed by now count as lost, until it comes.
func (s *Subscriber) Due() {
	s.ledger.mu.Lock()
	defer s.ledger.mu.Unlock()
	for _, f := range s.flows {
		if s.confirmed && f.acknowledged > f.from {
			f.until = f.acknowledged
		}
	}
}

// Handle is an [sdk.Handler]. It ignores the topics of no publisher in the ledger.
func (s *Subscriber) Handle(_ context.Context, m wsn.Message) error {
	s.ledger.mu.Lock()
	defer s.ledger.mu.Unlock()
	i := slices.IndexFunc(s.flows, func(f *flow) bool { return f.Topic == m.Topic })
	switch {
	case i >= 0 && s.flows[i].take(m):
	case slices.ContainsFunc(s.ledger.Publishers, func(p *Publisher) bool { return p.Topic == m.Topic }):
		s.strays = append(s.strays, string(m.Topic)+" "+string(m.Payload.XML))
	}
	return nil
}

func (f *flow) take(m wsn.Message) bool {
	number, ok := f.numberOf(string(m.Payload.XML))
	if !ok || m.ID == "" {
		return false
	}
	sent := &f.sent[number]
	if sent.id == "" {
		sent.id = m.ID
	}
	f.arrivals, f.reached = append(f.arrivals, arrival{number, sent.id != m.ID}), max(f.reached, number+1)
	return true
}
