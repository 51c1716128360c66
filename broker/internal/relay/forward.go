package relay

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
)

// A forwarded request is HTTP, on a stream of its own. A stream opens only at a
// leader, so nothing is sent to a node that has died or handed over.
const service = "http"

// BaseHeader has, in a forwarded request, what begins the addresses that the node it came to hands out.
const BaseHeader = "Belfry-Base"

// movedHeader marks the refusal of a node that has stopped leading since.
const movedHeader = "Belfry-Moved"

func (r *Relay) there(ctx context.Context, name string, work Work) (*http.Response, error) {
	s, err := r.Node.Open(context.WithoutCancel(ctx), name, peer.Data, service)
	if err != nil {
		return nil, err
	}
	if s.Node == r.Node.Network.ID { // it has just begun to lead
		_ = s.Close()
		return nil, errElsewhere
	}
	r.Forwarded.Inc()
	request, answered, sent := work.There(), make(chan struct{}), make(chan struct{})
	request = fromCaller(ctx, request)
	go func() { // beside the reading, since a refusal may come before the end
		defer close(sent)
		_ = request.Write(s) // or the reading fails too
		select {
		case <-ctx.Done(): // which ends a long poll there, and still brings what it has taken
			_ = s.CloseWrite()
		case <-answered:
		}
	}()
	finish := func() error {
		close(answered)
		defer func() { <-sent }()
		return s.Close()
	}
	response, err := http.ReadResponse(bufio.NewReader(s), request)
	switch {
	case err != nil:
		err = fmt.Errorf("the home %s has not answered: %w", name, cluster.ErrOutcomeUnknown)
	case response.Header.Get(movedHeader) != "":
		err = errElsewhere
	default:
		response.Body = body{response.Body, finish}
		return response, nil
	}
	_ = finish()
	return nil, err
}

type body struct {
	io.Reader
	close func() error
}

func (b body) Close() error { return b.close() }

// Copy passes the response to a forwarded request on to the client, and closes it.
func Copy(w http.ResponseWriter, response *http.Response) {
	defer response.Body.Close()
	for name, values := range response.Header {
		if name != "Connection" {
			w.Header()[name] = values
		}
	}
	w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(w, response.Body); err != nil {
		panic(http.ErrAbortHandler) // so that half a reply does not pass for all of it
	}
}

// Listen takes the requests that other nodes forward to a home, for a server from Serving.
func (r *Relay) Listen(name string) net.Listener {
	return listener{r.Node.Network.Listen(overlay.Service(name, service)), name}
}

type listener struct {
	net.Listener
	home string
}

// arrival is what a forwarded request has in its context.
type arrival struct {
	home  string
	reply http.Header
}

type arrivalKey struct{}

func arrivalOf(ctx context.Context) *arrival {
	a, _ := ctx.Value(arrivalKey{}).(*arrival)
	return a
}

// Arrived reports whether another node has forwarded the request that ctx belongs to.
func Arrived(ctx context.Context) bool { return arrivalOf(ctx) != nil }

// Serving fits a server to take forwarded requests.
func Serving(server *http.Server) {
	base, next := server.BaseContext, server.Handler
	server.BaseContext = func(l net.Listener) context.Context {
		return context.WithValue(base(l), arrivalKey{}, &arrival{home: l.(listener).home})
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), arrivalKey{}, &arrival{arrivalOf(r.Context()).home, w.Header()})))
	})
}
