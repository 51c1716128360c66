package broker

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

// porch is how many connections past the limit are let in to be told so. Any
// more are closed at once.
const porch = 256

// door bounds the server's connections.
type door struct {
	limit int64
	count atomic.Int64
	open  sync.WaitGroup
	// closing has each reply end its connection, which unlike closing an idle one cannot cross a request.
	closing atomic.Bool
}

type excessKey struct{}

// enter is called for each connection, before watch.
func (d *door) enter(ctx context.Context, conn net.Conn) context.Context {
	d.open.Add(1)
	count := d.count.Add(1)
	if count > d.limit+porch {
		_ = conn.Close() // the server's first read fails, and reports it closed
	}
	if count > d.limit {
		return context.WithValue(ctx, excessKey{}, true)
	}
	return ctx
}

func (d *door) watch(_ net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		d.count.Add(-1)
		d.open.Done()
	}
}

// guard turns away the requests of excess connections, but for health and metrics.
func (d *door) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if d.closing.Load() {
			w.Header().Set("Connection", "close")
		}
		if r.Context().Value(excessKey{}) == nil {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Connection", "close")
		switch r.URL.Path {
		case "/healthz", "/readyz", "/metrics":
			next.ServeHTTP(w, r)
		default:
			w.Header().Set("Retry-After", "1")
			http.Error(w, fmt.Sprintf("the broker has reached its limit of %d connections, and stored nothing", d.limit), http.StatusServiceUnavailable)
		}
	})
}
