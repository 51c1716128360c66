// Package relay lets any node serve any request: it has the home that the request
// is for carry it out, here if this node leads that home, and else at the node that does.
package relay

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// Relay is a node's way to all homes.
type Relay struct {
	Node *overlay.Node
	// Leading returns a home that this node leads, or nil.
	Leading   func(name string) *home.Home
	Forwarded prometheus.Counter

	// owned is the last home that the node has had.
	owned atomic.Pointer[string]
}

// Work is a request, in two forms.
type Work struct {
	// Here carries it out. It may be called again after a cluster.ErrNotLeader.
	Here func(*home.Home) error
	// There returns it as it is sent to another node.
	There func() *http.Request
}

// Do has a home carry out work, and waits a few seconds for it to have a leader.
// If that is another node, it returns the response, whose body the caller must close.
// Work is tried again only if it surely has not been done.
func (r *Relay) Do(ctx context.Context, name string, work Work) (*http.Response, error) {
	if arrival := arrivalOf(ctx); arrival != nil {
		err := r.here(arrival.home, work)
		if errors.Is(err, cluster.ErrNotLeader) {
			arrival.reply.Set(movedHeader, "true")
		}
		return nil, err
	}
	var giveUp time.Time
	for {
		err := r.here(name, work)
		if err == errElsewhere { //nolint:errorlint // It is returned bare.
			var response *http.Response
			if response, err = r.there(ctx, name, work); err == nil {
				return response, nil
			}
		}
		if !errors.Is(err, cluster.ErrNotLeader) {
			return nil, err
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(r.Node.Patience())
		}
		if time.Now().After(giveUp) || retry.Wait(ctx, overlay.SearchEvery/2) != nil {
			return nil, err
		}
	}
}

var errElsewhere = fmt.Errorf("the home is being handed over: %w", cluster.ErrNotLeader)

func (r *Relay) here(name string, work Work) error {
	h := r.Leading(name)
	if h == nil {
		return errElsewhere
	}
	err := work.Here(h)
	if errors.Is(err, wsn.ResourceUnknown) && !h.StillLeads() { // clients take that fault as final
		return errElsewhere
	}
	return err
}

// Leader returns the id of the node that leads a home.
func (r *Relay) Leader(ctx context.Context, name string) (string, error) {
	if r.Leading(name) != nil {
		return r.Node.Network.ID, nil
	}
	s, err := r.Node.Open(ctx, name, peer.Control, service)
	if err != nil {
		return "", err
	}
	_ = s.Close()
	return s.Node, nil
}
