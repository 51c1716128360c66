package outbound

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// world is a made-up network. Whatever is dialled in it, the connection goes to one test server.
type world struct {
	t *testing.T
	*Client

	mu       sync.Mutex
	names    map[string][]string
	dead     map[string]chan struct{} // a dial fails once its channel is closed
	dialled  []string
	requests []*http.Request
}

func newWorld(t *testing.T, config Config, answer http.HandlerFunc) *world {
	w := &world{t: t, names: map[string][]string{}, dead: map[string]chan struct{}{}}
	var server *httptest.Server
	server = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		w.requests = append(w.requests, r)
		w.mu.Unlock()
		if r.Method == http.MethodConnect {
			tunnel(t, out, server.Listener.Addr().String())
		} else if answer != nil {
			answer(out, r)
		}
	}))
	config.Timeout, config.Log = 10*time.Second, slog.New(slog.DiscardHandler)
	config.LookupHost = func(_ context.Context, name string) ([]string, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.names[strings.TrimSuffix(name, ".")], nil
	}
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		w.mu.Lock()
		w.dialled = append(w.dialled, address)
		dead := w.dead[address]
		w.mu.Unlock()
		if dead == nil {
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		}
		select {
		case <-dead:
		case <-ctx.Done():
		}
		return nil, errors.New("no route")
	}
	if config.Doors == nil {
		config.Doors = func() []*url.URL { return nil }
	}
	if config.Proxy == "" {
		config.Proxy = noProxy
	}
	var err error
	if w.Client, err = New(config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.Close(); server.Close() })
	return w
}

func tunnel(t *testing.T, w http.ResponseWriter, to string) {
	far, err := new(net.Dialer).DialContext(t.Context(), "tcp", to)
	if err != nil {
		return
	}
	near, _, _ := http.NewResponseController(w).Hijack()
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(far, near); far.Close() }()
	go func() { _, _ = io.Copy(near, far); near.Close() }()
}

func (w *world) name(name string, addresses ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.names[name] = addresses
}

// call returns what was dialled and asked for one request.
func (w *world) call(address string) (dialled []string, requests []*http.Request, err error) {
	_, _, err = w.Send(w.t.Context(), address, http.Header{}, nil)
	w.mu.Lock()
	defer w.mu.Unlock()
	dialled, requests, w.dialled, w.requests = w.dialled, w.requests, nil, nil
	return dialled, requests, err
}

func (w *world) reaches(addresses ...string) (last *http.Request) {
	w.t.Helper()
	for _, address := range addresses {
		_, requests, err := w.call(address)
		if err = errors.Join(err, w.Allows(w.t.Context(), address)); err != nil {
			w.t.Fatalf("%s: %v", address, err)
		}
		last = requests[len(requests)-1]
	}
	return last
}

func (w *world) dials(address string, want ...string) {
	w.t.Helper()
	if dialled, _, err := w.call(address); err != nil || !slices.Equal(dialled, want) {
		w.t.Errorf("%s: dialled %v, want %v: %v", address, dialled, want, err)
	}
}

func (w *world) denies(why string, addresses ...string) {
	w.t.Helper()
	for _, address := range addresses {
		if dialled, requests, err := w.call(address); err == nil || !strings.Contains(err.Error(), why) || len(dialled)+len(requests) > 0 {
			w.t.Errorf("%s: dialled %v, and got %v; want %q", address, dialled, err, why)
		}
	}
}

// refuses is denies, for what is known at Subscribe.
func (w *world) refuses(why string, addresses ...string) {
	w.t.Helper()
	w.denies(why, addresses...)
	for _, address := range addresses {
		if err := w.Allows(w.t.Context(), address); err == nil || !strings.Contains(err.Error(), why) {
			w.t.Errorf("Allows(%s) = %v, want %q", address, err, why)
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	w := newWorld(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://192.0.2.2/", http.StatusTemporaryRedirect)
	})
	w.dials("http://192.0.2.1/", "192.0.2.1:80")
}

func TestTheNextAddressIsTriedIfOneFailsOrHangs(t *testing.T) {
	w := newWorld(t, Config{}, nil)
	w.dead["[2001:db8::1]:80"], w.dead["192.0.2.1:80"] = make(chan struct{}), make(chan struct{})
	close(w.dead["192.0.2.1:80"])
	w.name("a.test", "2001:db8::1", "192.0.2.1", "192.0.2.2")
	dialled, _, err := w.call("http://a.test/")
	if err != nil || len(dialled) != 3 {
		t.Errorf("dialled %v: %v", dialled, err)
	}
}
