package sdk

import (
	"container/list"
	"crypto/sha256"

	"github.com/belfry-mq/belfry/wsn"
)

const memorySize = 100_000

// memory has a value for each of the names that were last asked for. The zero value is ready.
type memory[T any] struct {
	entries map[memoryKey]*list.Element
	order   list.List // the latest first
}

type memoryKey [16]byte

type remembered[T any] struct {
	key   memoryKey
	value T
}

// find tells subscriptions apart, since each is owed its own copy of a message.
func (m *memory[T]) find(name string, subscription *wsn.Endpoint) *T {
	if subscription != nil {
		name += " " + subscription.Address
	}
	sum := sha256.Sum256([]byte(name))
	key := memoryKey(sum[:])
	if m.entries == nil {
		m.entries = map[memoryKey]*list.Element{}
	}
	e := m.entries[key]
	if e == nil {
		if m.order.Len() == memorySize {
			delete(m.entries, m.order.Remove(m.order.Back()).(*remembered[T]).key)
		}
		e = m.order.PushFront(&remembered[T]{key: key})
		m.entries[key] = e
	}
	m.order.MoveToFront(e)
	return &e.Value.(*remembered[T]).value
}
