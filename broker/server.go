package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/wsn/http1"
)

// requestGrace is how long requests may go on after the node is told to stop.
const requestGrace = 3 * time.Second

// servers has the node's two HTTP servers: for clients, and for what other nodes forward.
type servers struct {
	clients        *http1.Server
	peers          *http.Server
	door, backDoor *door
	peerAddress    string
	// running ends long polls.
	running context.Context
	end     context.CancelFunc
	serving sync.WaitGroup

	// router is set before member is, and before any home is led.
	router   http.Handler
	member   atomic.Bool
	requests meter
}

func (b *Broker) listen() (net.Listener, error) {
	if b.config.Access.CertFile != "" {
		b.tls = &tlsFiles{access: b.config.Access, log: b.config.Log}
		if _, err := b.tls.current(nil); err != nil {
			return nil, err
		}
	}
	clients, err := b.env.Listen("tcp", b.config.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", b.config.Listen, err)
	}
	if b.address = clients.Addr(); b.tls != nil {
		clients = tls.NewListener(clients, &tls.Config{GetConfigForClient: b.tls.current})
	}
	return clients, nil
}

func (b *Broker) serve(clients net.Listener) *servers {
	limits := b.config.Limits
	s := &servers{door: &door{limit: int64(limits.Connections)}, backDoor: &door{limit: math.MaxInt32}}
	s.running, s.end = context.WithCancel(context.Background())
	b.metrics.watchDoor(s.door)
	server := func(door *door) *http.Server {
		return &http.Server{
			Handler:           door.guard(s),
			ReadHeaderTimeout: limits.HeaderTimeout,
			ReadTimeout:       limits.BodyTimeout,
			WriteTimeout:      home.MaxWait + 2*limits.BodyTimeout,
			IdleTimeout:       2 * time.Minute,
			MaxHeaderBytes:    64 << 10,
			BaseContext:       func(net.Listener) context.Context { return s.running },
			ConnContext:       door.enter,
			ConnState:         door.watch,
			ErrorLog:          slog.NewLogLogger(b.config.Log.Handler(), slog.LevelWarn),
		}
	}
	// Nothing waits long at the broker's endpoint, so a client that has gone need not be noticed.
	s.clients = http1.NewServer(server(s.door), b.addresses.IsBroker)
	s.peers = server(s.backDoor) // the others' doors bound what they forward
	relay.Serving(s.peers)
	s.serving.Go(func() {
		if err := s.clients.Serve(clients); !errors.Is(err, http.ErrServerClosed) {
			b.config.Log.Error("stopped taking connections", "error", err)
		}
	})
	return s
}

func (s *servers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case s.member.Load() || relay.Arrived(r.Context()):
		s.requests.add()
		s.router.ServeHTTP(w, r)
	case r.URL.Path == "/healthz":
		healthy(w, r)
	default:
		w.Header().Set("Retry-After", "1")
		http.Error(w, "the node is starting, or waiting to join its overlay, and stored nothing", http.StatusServiceUnavailable)
	}
}

func healthy(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

// servePeers takes forwarded requests until the function that it returns is called.
// Those that are under way go on.
func (s *servers) servePeers(l net.Listener) (stop func()) {
	var serving sync.WaitGroup
	serving.Go(func() { _ = s.peers.Serve(l) }) // it fails only by being closed
	return func() {
		_ = l.Close()
		serving.Wait()
	}
}

func (s *servers) stop() {
	s.end()
	ctx, cancel := context.WithTimeout(context.Background(), requestGrace)
	defer cancel()
	if s.clients.Shutdown(ctx) != nil {
		_ = s.clients.Close() // its listener is closed already
	}
	if s.peers.Shutdown(ctx) != nil {
		_ = s.peers.Close()
	}
	s.serving.Wait()
	s.door.open.Wait() // no handler may outlive the store
	s.backDoor.open.Wait()
}
