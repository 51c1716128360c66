package relay

import (
	"context"
	"fmt"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/link"
	"github.com/belfry-mq/belfry/cluster/manager"
)

var errNoHome = fmt.Errorf("no node of the overlay has the role access: %w", home.ErrBusy)

// Own returns the home for the requests that name none: this node's. One that is
// leaving stays with the home that it had, so that its publishers keep their order.
func (r *Relay) Own() (string, error) {
	roster, last := r.Node.Roster(), r.owned.Load()
	switch g := roster.HomeOf(r.Node.Network.ID); {
	case g != nil:
		if last == nil || *last != g.Name {
			r.owned.Store(new(g.Name))
		}
		return g.Name, nil
	case last != nil && !roster.Gone(*last):
		return *last, nil
	}
	return r.First()
}

// First returns the oldest home of this node's cluster. It keeps what must be found
// again from any node, and has no address to be found by: names and sessions.
func (r *Relay) First() (string, error) { return r.FirstOf(r.Node.Self().GetCluster()) }

// FirstOf is First for any cluster.
func (r *Relay) FirstOf(cluster string) (string, error) {
	homes := r.Node.Roster().Homes()
	for _, g := range homes {
		if g.Cluster == cluster {
			return g.Name, nil
		}
	}
	if len(homes) == 0 {
		return "", errNoHome
	}
	return homes[0].Name, nil
}

// Named returns name if there is such a home, and else what otherwise does.
func (r *Relay) Named(ctx context.Context, name string, otherwise func() (string, error)) (string, error) {
	if roster := r.Node.Roster(); roster.Group(name) == nil && !roster.Gone(name) { // it may be new
		if err := r.Node.Refresh(ctx); err != nil {
			return "", fmt.Errorf("the home %.80q is not known here, and the manager does not answer: %w", name, home.ErrBusy)
		}
	}
	if r.Node.Roster().Group(name).GetKind() == manager.Kind_KIND_HOME {
		return name, nil
	}
	return otherwise()
}

// Holder returns the home of a resource, or else one that will say that it is unknown.
func (r *Relay) Holder(ctx context.Context, id string) (string, error) {
	return r.Named(ctx, home.Of(id), r.Own)
}

// Keeper returns the home that has a named resource, or else usual. The clients of a lost
// cluster come back at other nodes, so its names are looked for too while it has none of its own.
func (r *Relay) Keeper(ctx context.Context, usual string, named *home.Question) (string, error) {
	names := []string{usual}
	for _, g := range r.Node.Roster().Homes() {
		if g.Refuge == "" {
			continue
		}
		if first, _ := r.FirstOf(g.Cluster); first == g.Name && first != usual {
			names = append(names, first)
		}
	}
	if len(names) == 1 {
		return usual, nil
	}
	for _, name := range names {
		if answer, err := link.Ask(ctx, r.Node, name, named); err != nil {
			return "", fmt.Errorf("the home %s may have that name, and does not answer: %w", name, home.ErrBusy)
		} else if len(answer.Names) > 0 {
			return name, nil
		}
	}
	return usual, nil
}
