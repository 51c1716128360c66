package replay

import (
	"bytes"
	"context"
	"errors"
	"math"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// A subscription's live messages are held from before any state is read until all of it is in the mailbox.
// So whatever has changed since comes after it, and the last event of each property is right.

const (
	// A home has stateWithin for each page. One that has not answered is looked for every so often.
	stateWithin, lookAgain = 2 * time.Second, time.Second
)

var errDown = errors.New("the home is down")

// synchronize gives a subscription the states that it is owed, of the homes that answer.
func (r *Replays) synchronize(s *home.Subscription) error {
	r.home.Confirm(r.term, s.Id) // or a change could fall between the state and the live messages
	select {
	case r.copying <- struct{}{}:
		defer func() { <-r.copying }()
	case <-r.term.Done():
		return r.term.Err()
	}
	var silent []string
	for _, name := range r.home.HomesWithStates(s) {
		for q := (&Question{States: &home.StateCursor{Only: s.Terms.Source}, Topics: r.topicsOf(s)}); q.States != nil; {
			page, err := r.askForStates(name, q)
			if err != nil {
				silent = append(silent, name)
				break
			} else if err := r.copyStates(s, page); err != nil {
				return err
			}
			q.States = page.States
		}
	}
	if silent == nil {
		return r.home.AdvanceSync(s, nil)
	}
	return r.home.AdvanceSync(s, &home.Sync{Number: s.Sync.Number, Homes: silent})
}

func (r *Replays) askForStates(name string, q *Question) (*Page, error) {
	if name != r.config.Name && r.config.Node.Down(name) {
		return nil, errDown
	}
	ctx, cancel := context.WithTimeout(r.term, stateWithin)
	defer cancel()
	return r.ask(ctx, name, q)
}

func (r *Replays) copyStates(s *home.Subscription, page *Page) error {
	c := new(shard.Command)
	for _, e := range page.Entries {
		body := r.home.Initialized(home.DecodeBody(e.Body))
		if message := r.messageFor(s, body); message != nil {
			message.Body, message.Priority = store.Encode(body), e.Priority
			c.Publish = append(c.Publish, message)
		}
	}
	if len(c.Publish) == 0 {
		return nil
	}
	return r.shard.Do(c) // whatever the disk, since live messages wait for it and consumers must drain
}

// catchUp holds the live messages again, once a home answers that has not before.
func (r *Replays) catchUp(s *home.Subscription) error {
	homes := r.home.HomesWithStates(s)
	if homes == nil { // they have been given up
		return r.home.AdvanceSync(s, nil)
	}
	for _, name := range homes {
		if _, err := r.askForStates(name, &Question{Since: math.MaxInt64}); err == nil { // which has nothing
			return r.home.AdvanceSync(s, &home.Sync{Number: s.Sync.Number, Homes: homes, Holding: true})
		}
	}
	return nil
}

func (r *Replays) states(q *Question, selection selection) *Page {
	page := new(Page)
	page.States = r.home.ReadStates(q.States, func(lane mailbox.Priority, stored []byte) {
		if len(selection) == 0 || selection.has(home.DecodeBody(stored)) {
			page.Entries = append(page.Entries, &Entry{Priority: lane, Body: bytes.Clone(stored)})
		}
	})
	return page
}
