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

// Do sends a request as its context says. Only that limits its time.
func Do(request *http.Request) (*http.Response, error) {
	transport, ok := request.Context().Value(transportKey{}).(http.RoundTripper)
	if !ok {
		transport = plain
	}
	return (&http.Client{Transport: transport}).Do(request)
}
