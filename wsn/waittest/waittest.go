// Package waittest lets tests wait for a condition, and not for a time.
//
// It is Belfry's own, and no part of the offered API.
package waittest

import (
	"testing"
	"time"
)

// Patience is far longer than anything should take, even on a busy machine.
const Patience = 90 * time.Second

// For returns once condition holds, and fails the test if it never does.
func For(t testing.TB, what string, condition func() bool) {
	t.Helper()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(Patience); !condition(); <-ticker.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Receive returns the next value of a channel, and fails the test if none comes.
func Receive[T any](t testing.TB, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}
