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
	for began := time.Now(); !condition(); {
		waited := time.Since(began)
		if waited > Patience {
			t.Fatalf("gave up waiting for %s", what)
		}
		// Ever more seldom, or asking would take the processor from what is waited for.
		<-time.After(min(max(waited/10, 5*time.Millisecond), 100*time.Millisecond))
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
