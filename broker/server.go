package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/gorilla/mux"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/admin"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/push"
	"github.com/belfry-mq/belfry/broker/internal/soapapi"
	"github.com/belfry-mq/belfry/broker/internal/source"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// requestGrace is how long requests may go on after the node is told to stop.
const requestGrace = 3 * time.Second

func (b *Broker) serve() error {
	listener, err := b.env.Listen("tcp", b.config.Listen)
	if err != nil {
		return fmt.Errorf("cannot listen on %s: %w", b.config.Listen, err)
	}
	b.address = listener.Addr()
	limits := b.config.Limits
	door := &door{limit: int64(limits.Connections)}
	b.metrics.watchDoor(door)
	running, endLongPolls := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:           door.guard(access.Identify(b.router(running))),
		ReadHeaderTimeout: limits.HeaderTimeout,
		ReadTimeout:       limits.BodyTimeout,
		WriteTimeout:      home.MaxWait + 2*limits.BodyTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		BaseContext:       func(net.Listener) context.Context { return running },
		ConnContext:       door.enter,
		ConnState:         door.watch,
		ErrorLog:          slog.NewLogLogger(b.config.Log.Handler(), slog.LevelWarn),
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()

	b.undo = append(b.undo, func() error {
		endLongPolls()
		ctx, cancel := context.WithTimeout(context.Background(), requestGrace)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // its listener is closed already
		}
		err := <-served
		door.open.Wait() // no handler may outlive the store
		if errors.Is(err, http.ErrServerClosed) {
			return nil
		}
		return err
	})
	return nil
}

func (b *Broker) router(running context.Context) http.Handler {
	router, limits := mux.NewRouter().SkipClean(true), b.config.Limits
	soapapi.Route(router, soapapi.Config{
		Home: b.currentHome, Now: b.env.Now, Metrics: b.metrics.registerer,
		Addresses: b.addresses, Client: b.client, Running: running, Random: b.random, Log: b.config.Log,
		MaxRequest: limits.RequestBytes, MaxBytesInFlight: limits.BytesInFlight, BodyTimeout: limits.BodyTimeout,
		Limits: soap.Limits{
			XML:        xml.Limits{Depth: limits.Depth, Attributes: limits.Attributes, Namespaces: limits.Namespaces},
			Expression: limits.ExpressionBytes, Messages: limits.Messages, Strict: b.config.Strict,
		},
	})
	admin.Route(router, admin.Config{
		Version: Version(), Home: b.currentHome, Manager: b.manager, Rules: b.currentRules,
		Upstreams: func(r *home.Registration) []source.Status {
			if t := b.term.Load(); t != nil {
				return t.sources.Status(r)
			}
			return nil
		},
		Trouble: func(subscription string) (trouble push.Trouble) {
			if t := b.term.Load(); t != nil {
				trouble = t.pushers.Trouble(subscription)
			}
			return trouble
		},
		Enforce: func() error {
			if t := b.term.Load(); t != nil {
				return b.enforce(t)
			}
			return nil // the next term begins with it
		},
	})
	router.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	router.HandleFunc("/readyz", b.readiness)
	router.Handle("/metrics", promhttp.HandlerFor(b.metrics.registry, promhttp.HandlerOpts{}))
	router.NotFoundHandler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "Nothing is here. Belfry has SOAP at /wsn/NotificationBroker, and its admin API at /api/v1.", http.StatusNotFound)
	})
	return b.addresses.Normalize(router)
}

func (b *Broker) readiness(w http.ResponseWriter, _ *http.Request) {
	if _, err := b.currentHome(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

// Version returns the version of Belfry that the program was built with.
func Version() string {
	const module = "github.com/belfry-mq/belfry"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
