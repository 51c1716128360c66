package admin

import (
	"iter"
	"net/http"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/priority"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/broker/rest"
)

func (a api) pullPointRoutes() []route {
	routes := []route{{
		method: http.MethodGet, path: "/pullpoints", needs: access.Client, handle: listing(a, a.findPullPoints),
		about: "List PullPoints.", query: selecting(map[string]string{"trouble": aboutTrouble, "sort": aboutSort}), gives: rest.Page[resource.PullPoint]{},
	}, {
		method: http.MethodPost, path: "/pullpoints", needs: access.Client, handle: a.createPullPoint,
		about: "Make a PullPoint, or renew the one of the same name.", takes: resource.PullPointSpec{}, gives: resource.PullPoint{},
	}, {
		method: http.MethodPost, path: "/pullpoints/expire", needs: access.Client, handle: fromAllHomes[resource.PullPoint](a, a.expirePullPoints),
		about: "End the PullPoints from which nothing has long been taken, and list them.", gives: rest.Page[resource.PullPoint]{},
		query: selecting(map[string]string{"idle": aboutIdle, "dry_run": aboutDryRun}),
	}, {
		method: http.MethodGet, path: "/pullpoints/{id}", needs: access.Client, handle: a.atHome(a.pullPoint),
		about: "Show a PullPoint.", gives: resource.PullPoint{},
	}, {
		method: http.MethodDelete, path: "/pullpoints/{id}", needs: access.Client, handle: a.atHome(destroyPullPoint),
		about: "End a PullPoint and the subscriptions that fill it, and discard what waits.", gives: struct{}{},
	}, {
		method: http.MethodGet, path: "/pullpoints/{id}/load", needs: access.Client, handle: a.atHome(pullPointLoad),
		about: "Watch what comes for a PullPoint.", query: watchQuery, gives: priority.Load{},
	}}
	return append(routes, a.mailboxRoutes("/pullpoints/{id}", func(h *home.Home, r *http.Request) (record, error) { return pullPointOf(h, r) })...)
}

func pullPointOf(h *home.Home, r *http.Request) (*home.PullPoint, error) {
	return h.PullPoint(r.Context(), mux.Vars(r)["id"])
}

func (a api) findPullPoints(h *home.Home, r *http.Request) (iter.Seq[resource.PullPoint], error) {
	records := where(h.PullPoints(r.Context(), param(r, "after")), asked[*home.PullPoint](r))
	return described(records, func(p *home.PullPoint) resource.PullPoint { return a.describePullPoint(h, r, p) }), nil
}

func (a api) pullPoint(h *home.Home, r *http.Request) (any, error) {
	p, err := pullPointOf(h, r)
	if err != nil {
		return nil, err
	}
	return a.describePullPoint(h, r, p), nil
}

func destroyPullPoint(h *home.Home, r *http.Request) (any, error) {
	return struct{}{}, h.DestroyPullPoint(r.Context(), mux.Vars(r)["id"])
}
