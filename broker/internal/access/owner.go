// Package access says on whose behalf a request is made.
package access

import (
	"context"
	"net/http"
)

// Owner names who made a request or a resource. A resource, a name, a session
// and an idempotency key each exist only for their owner.
type Owner string

// Anonymous is the owner of a request that nobody has signed.
const Anonymous Owner = "anonymous"

type ownerKey struct{}

// WithOwner returns a context for requests that owner makes.
func WithOwner(ctx context.Context, owner Owner) context.Context {
	return context.WithValue(ctx, ownerKey{}, owner)
}

// OwnerOf returns who makes the request that ctx belongs to. It panics if
// nobody has said, so that no route can forget to.
func OwnerOf(ctx context.Context) Owner { return ctx.Value(ownerKey{}).(Owner) }

// Identify gives every request its owner. The broker has no accounts, so that
// is Anonymous.
func Identify(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(WithOwner(r.Context(), Anonymous)))
	})
}
