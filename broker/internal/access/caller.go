// Package access says on whose behalf a request is made, and what that account may do.
package access

import "context"

// Owner names an account. A resource, a name, a session and an idempotency key each exist only for their owner.
type Owner string

// Anonymous is who everybody is while there are no accounts.
const Anonymous Owner = "anonymous"

type (
	accountKey  struct{}
	overseerKey struct{}
)

// As returns a context for requests that an account makes, on its own resources.
func As(ctx context.Context, a *Account) context.Context {
	if Oversees(ctx) {
		ctx = context.WithValue(ctx, overseerKey{}, false)
	}
	return context.WithValue(ctx, accountKey{}, a)
}

// WithOwner is As for an owner who may do anything.
func WithOwner(ctx context.Context, owner Owner) context.Context { return As(ctx, unrestricted(owner)) }

// Of returns who makes the request that ctx belongs to. It panics if nobody
// has said, so that no route can forget to.
func Of(ctx context.Context) *Account { return ctx.Value(accountKey{}).(*Account) }

// OwnerOf returns the name of that account.
func OwnerOf(ctx context.Context) Owner { return Of(ctx).Name }

// Overseeing returns a context in which all owners' resources count as the caller's.
func Overseeing(ctx context.Context) context.Context {
	return context.WithValue(ctx, overseerKey{}, true)
}

// Oversees reports whether ctx is from Overseeing.
func Oversees(ctx context.Context) bool { return ctx.Value(overseerKey{}) == true }

// Owns reports whether the caller may act on a resource of that owner.
func Owns(ctx context.Context, owner string) bool {
	return string(OwnerOf(ctx)) == owner || Oversees(ctx)
}
