package bench

import (
	"context"
	"errors"
)

// Broker is what a run loads. It need not speak SOAP, so that others can be measured in the same way.
type Broker interface {
	// Subscribe has each consumer get every message until stop is called, even if it fails.
	Subscribe(ctx context.Context, consumers []*Consumer) (stop func(), err error)
	// Connect returns one publisher's way to the broker.
	Connect() (Sender, error)
}

// Sender publishes for one goroutine.
type Sender interface {
	// Send returns when the broker has stored the payloads, which are only borrowed.
	// It may instead queue them, and leave it to Close to fail.
	Send(payloads [][]byte) error
	Close() error
}

// refusal is the error of a Send that has surely stored nothing.
type refusal struct{ error }

func refused(err error) bool { return errors.As(err, new(refusal)) }
