// Package http1 makes the commonest exchange of HTTP/1.1 cheap: one POST after another on a
// kept connection. For that, net/http spends more on goroutines, contexts and garbage than the
// broker does on the message. It is Belfry's own, and no part of the offered API.
//
// It is written by hand because the faster libraries have handlers and parsers of their own, so
// that there would be two of each to keep alike. Here net/http parses every head, which is then
// known by its bytes when it comes again, and serves all that is out of the ordinary.
package http1

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
)

// Server is a lane in front of an [http.Server], with its handler, time-outs and contexts.
// It serves a connection for as long as the requests are plain POSTs. At the first that is
// not, it hands the connection over for good.
//
// On the lane, a request's context does not end when its client goes. A handler must not change
// the request's Header, which is shared and has no Content-Length, and cannot hijack or send trailers.
// Of a connection's states, ConnState can rely only on being told the last.
type Server struct {
	full  *http.Server
	takes func(path string) bool
	enter func(context.Context, net.Conn) context.Context

	stopping context.Context
	stop     context.CancelFunc
	mu       sync.Mutex
	conns    map[*conn]struct{}
	serving  sync.WaitGroup // not added to once it is stopping
}

// NewServer takes charge of full. The lane serves only the paths that it takes.
func NewServer(full *http.Server, takes func(path string) bool) *Server {
	s := &Server{full: full, takes: takes, enter: full.ConnContext, conns: map[*conn]struct{}{}}
	s.stopping, s.stop = context.WithCancel(context.Background())
	return s
}

// Serve is [http.Server.Serve], for one listener.
func (s *Server) Serve(l net.Listener) error {
	ctx := context.Background()
	if s.full.BaseContext != nil {
		ctx = s.full.BaseContext(l)
	}
	next := newHandover(l)
	s.full.ConnContext = next.connContext
	var accepting sync.WaitGroup
	defer accepting.Wait()
	accepting.Go(func() { s.accept(context.WithValue(ctx, http.ServerContextKey, s.full), l, next) })
	return s.full.Serve(next)
}

func (s *Server) accept(ctx context.Context, l net.Listener, next *handover) {
	for {
		raw, err := l.Accept()
		if err == nil {
			s.start(ctx, raw, next)
		} else if !next.offer(accepted{err: err}) { // for net/http to wait, or to give up
			return
		}
	}
}

func (s *Server) start(ctx context.Context, raw net.Conn, next *handover) {
	if s.enter != nil {
		ctx = s.enter(ctx, raw)
	}
	c := &conn{Conn: raw, server: s}
	c.idle.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Err() != nil {
		c.end()
		return
	}
	s.conns[c] = struct{}{}
	s.serving.Go(func() {
		if rest := c.serve(ctx); rest == nil || !next.offer(accepted{ctx: ctx, conn: rest}) {
			c.end()
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	})
}

// Shutdown is [http.Server.Shutdown].
func (s *Server) Shutdown(ctx context.Context) error {
	s.closeConns(false)
	err := s.full.Shutdown(ctx)
	served := make(chan struct{})
	go func() {
		s.serving.Wait()
		close(served)
	}()
	select {
	case <-served:
		return err
	case <-ctx.Done():
		return errors.Join(err, ctx.Err())
	}
}

// Close is [http.Server.Close].
func (s *Server) Close() error {
	s.closeConns(true)
	return s.full.Close()
}

func (s *Server) closeConns(busyToo bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
	for c := range s.conns {
		if c.idle.Swap(false) || busyToo {
			_ = c.Close()
		}
	}
}
