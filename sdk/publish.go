package sdk

import (
	"context"
	"crypto/rand"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Publish sends messages in one request, and returns nil once the broker has
// stored them all. It stores all or none.
//
// Its own retries add no duplicate. To be able to call it again after
// [ErrMaybeStored], or after a crash, give each message a Key.
func (c *Client) Publish(ctx context.Context, messages ...wsn.Message) error {
	batch := make([]soap.Notification, len(messages))
	for i, m := range messages {
		var err error
		if batch[i], err = prepare(m); err != nil {
			return err
		}
	}
	return c.notify(ctx, batch)
}

func (c *Client) notify(ctx context.Context, batch []soap.Notification) error {
	if len(batch) == 0 {
		return nil
	}
	session := c.takeSession()
	defer c.returnSession(session)
	session.Number++
	_, err := c.call(ctx, target{Endpoint: wsn.Endpoint{Address: c.endpoint}, home: ownHome}, &soap.Notify{Messages: batch}, *session)
	return err
}

// takeSession returns a session for one request: the broker takes a number
// below the last for a repeat, so a session cannot have two under way.
func (c *Client) takeSession() *soap.Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := len(c.idle) - 1
	if n < 0 {
		return &soap.Session{ID: rand.Text()}
	}
	session := c.idle[n]
	c.idle = c.idle[:n]
	return session
}

func (c *Client) returnSession(session *soap.Session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, session)
}
