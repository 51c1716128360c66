package relay

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/belfry-mq/belfry/broker/internal/access"
)

// In a forwarded request, these have the account that it is made for, and whether that oversees others' resources.
const callerHeader, overseerHeader = "Belfry-Caller", "Belfry-Oversees"

func fromCaller(ctx context.Context, r *http.Request) *http.Request {
	if r.Header == nil {
		r.Header = http.Header{}
	}
	r.Header.Set(callerHeader, url.PathEscape(string(access.OwnerOf(ctx))))
	r.Header.Set(overseerHeader, strconv.FormatBool(access.Oversees(ctx)))
	return r
}

// AsCaller returns a request that has Arrived, with its account.
func AsCaller(r *http.Request, accounts *access.Directory) *http.Request {
	name, _ := url.PathUnescape(r.Header.Get(callerHeader))
	ctx := access.As(r.Context(), accounts.Account(access.Owner(name)))
	if r.Header.Get(overseerHeader) == "true" {
		ctx = access.Overseeing(ctx)
	}
	return r.WithContext(ctx)
}
