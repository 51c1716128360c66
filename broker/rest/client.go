package rest

import (
	"context"
	"net/http"
	"time"
)

var plain = &http.Transport{IdleConnTimeout: time.Second}

type transportKey struct{}

// WithTransport returns a context whose requests go through one that signs in.
func WithTransport(ctx context.Context, transport http.RoundTripper) context.Context {
	return context.WithValue(ctx, transportKey{}, transport)
}

// TransportOf returns the one that a context has been given, or else one that does not sign in.
func TransportOf(ctx context.Context) http.RoundTripper {
	if transport, ok := ctx.Value(transportKey{}).(http.RoundTripper); ok {
		return transport
	}
	return plain
}

// Do sends a request as its context says. Only that limits its time.
func Do(request *http.Request) (*http.Response, error) {
	return (&http.Client{Transport: TransportOf(request.Context())}).Do(request)
}
