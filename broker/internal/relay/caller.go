package relay

import (
	"context"
	"net/http"
	"net/url"

	"github.com/belfry-mq/belfry/broker/internal/access"
)

// callerHeader has, in a forwarded request, the account that it is made for.
const callerHeader = "Belfry-Caller"

func fromCaller(ctx context.Context, r *http.Request) *http.Request {
	if r.Header == nil {
		r.Header = http.Header{}
	}
	r.Header.Set(callerHeader, url.PathEscape(string(access.OwnerOf(ctx))))
	return r
}

// AsCaller returns a request that has Arrived, with its account.
func AsCaller(r *http.Request, accounts *access.Directory) *http.Request {
	name, _ := url.PathUnescape(r.Header.Get(callerHeader))
	caller := access.System
	if access.Owner(name) != caller.Name {
		caller = accounts.Account(access.Owner(name))
	}
	return r.WithContext(access.As(r.Context(), caller))
}
