package broker

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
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
	// sifting says that there are classes, so that the most urgent is served even on the porch.
	sifting atomic.Bool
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

// excess says why a request's connection is one too many, if it is.
func (d *door) excess(ctx context.Context) error {
	if ctx.Value(excessKey{}) == nil {
		return nil
	}
	return fmt.Errorf("the broker has reached its limit of %d connections, and stored nothing", d.limit)
}

// guard turns away the requests of excess connections, but for health, metrics and what may be an alarm.
func (d *door) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		excess := d.excess(r.Context())
		if excess != nil || d.closing.Load() {
			w.Header().Set("Connection", "close")
		}
		switch path := r.URL.Path; {
		case excess == nil, path == "/healthz", path == "/readyz", path == "/metrics",
			r.Method == http.MethodPost && d.sifting.Load() && (!strings.HasPrefix(path, "/api/") || path == "/api/v1/publish"):
			next.ServeHTTP(w, r)
		default:
			w.Header().Set("Retry-After", "1")
			http.Error(w, excess.Error(), http.StatusServiceUnavailable)
		}
	})
}
