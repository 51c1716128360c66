package admin

import (
	"net/http"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/broker/rest"
)

func (a api) registrationRoutes() []route {
	return []route{{
		method: http.MethodGet, path: "/registrations", needs: access.Client, handle: fromAllHomes[resource.Registration](a, a.registrations),
		about: "List the publishers' registrations.", gives: rest.Page[resource.Registration]{},
		query: paged(map[string]string{"owner": aboutOwner, "home": aboutHome}),
	}, {
		method: http.MethodGet, path: "/registrations/{id}", needs: access.Client, handle: a.atHome(a.registration),
		about: "Show a registration, and the broker's subscriptions at its publisher.", gives: resource.Registration{},
	}, {
		method: http.MethodDelete, path: "/registrations/{id}", needs: access.Client, handle: a.atHome(destroyRegistration),
		about: "End a registration.", gives: struct{}{},
	}}
}

func (a api) describeRegistration(r *home.Registration) resource.Registration {
	result := resource.Registration{
		ID: r.Id, Address: r.Address, Owner: r.Owner, CreatedAt: shard.Time(r.CreatedAt), EndsAt: shard.Time(r.EndsAt),
		Publisher: r.Publisher.GetAddress(), Topics: r.Topics, Demand: r.Demand,
	}
	for _, status := range a.Upstreams(r) {
		result.Upstreams = append(result.Upstreams, resource.Upstream{State: status.State, LastError: status.Cause})
	}
	return result
}

func (a api) registrations(h *home.Home, r *http.Request) (any, error) {
	owner := param(r, "owner")
	records := where(h.Registrations(r.Context(), param(r, "after")), func(found *home.Registration) bool { return owner == "" || owner == found.Owner })
	return firstPage(r, described(records, a.describeRegistration), func(found resource.Registration) string { return found.ID })
}

func (a api) registration(h *home.Home, r *http.Request) (any, error) {
	found, err := h.Registration(r.Context(), mux.Vars(r)["id"])
	if err != nil {
		return nil, err
	}
	return a.describeRegistration(found), nil
}

func destroyRegistration(h *home.Home, r *http.Request) (any, error) {
	return struct{}{}, h.DestroyRegistration(r.Context(), mux.Vars(r)["id"])
}
