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
	"github.com/belfry-mq/belfry/wsn"
)

func (a api) subscriptionRoutes() []route {
	const aboutTopic = "Only those whose topic expressions select this topic."
	routes := []route{{
		method: http.MethodGet, path: "/subscriptions", needs: access.Client, handle: listing(a, a.findSubscriptions),
		about: "List subscriptions.", gives: rest.Page[resource.Subscription]{},
		query: selecting(map[string]string{"topic": aboutTopic, "trouble": aboutTrouble, "sort": aboutSort}),
	}, {
		method: http.MethodPost, path: "/subscriptions", needs: access.Client, handle: a.createSubscription,
		about: "Make a subscription, or renew the one of the same name.", takes: resource.SubscriptionSpec{}, gives: resource.Subscription{},
		query: map[string]string{"dry_run": "true: only check it, and give what was asked for."},
	}, {
		method: http.MethodPost, path: "/subscriptions/import", needs: access.Client, handle: a.importSubscriptions,
		about: "Make those subscriptions of a YAML, JSON or CSV file that do not exist yet.", takes: media("text/plain"), gives: resource.Import{},
		query: map[string]string{"dry_run": aboutDryRun, "most": "Make no more than so many, and count the rest as missing."},
	}, {
		method: http.MethodPost, path: "/subscriptions/expire", needs: access.Client, handle: fromAllHomes[resource.Subscription](a, a.expireSubscriptions),
		about: "End the subscriptions whose consumers have long taken nothing, and list them.", gives: rest.Page[resource.Subscription]{},
		query: selecting(map[string]string{"topic": aboutTopic, "idle": aboutIdle, "dry_run": aboutDryRun, "paused": "true: those that are paused too."}),
	}, {
		method: http.MethodGet, path: "/subscriptions/{id}", needs: access.Client, handle: a.atHome(a.subscription),
		about: "Show a subscription.", gives: resource.Subscription{},
	}, {
		method: http.MethodPatch, path: "/subscriptions/{id}", needs: access.Client, handle: a.atHome(a.amendSubscription),
		about: "Pause or resume a subscription, or send its messages to another address.", takes: resource.Amendment{}, gives: resource.Subscription{},
	}, {
		method: http.MethodDelete, path: "/subscriptions/{id}", needs: access.Client, handle: a.atHome(unsubscribe),
		about: "End a subscription, and discard what it has not delivered.", gives: struct{}{},
	}, {
		method: http.MethodPost, path: "/subscriptions/{id}/why", needs: access.Client, unaudited: true, handle: a.atHome(a.why),
		about: "Say why the consumer has not got a message. It changes nothing.", takes: resource.Question{}, gives: resource.Explanation{},
	}, {
		method: http.MethodGet, path: "/subscriptions/{id}/load", needs: access.Client, handle: a.atHome(a.subscriptionLoad),
		about: "Watch what comes for a subscription, and how long pushes take.", query: watchQuery, gives: priority.Load{},
	}}
	return append(routes, a.mailboxRoutes("/subscriptions/{id}", func(h *home.Home, r *http.Request) (record, error) { return subscriptionOf(h, r) })...)
}

func subscriptionOf(h *home.Home, r *http.Request) (*home.Subscription, error) {
	return h.Subscription(r.Context(), mux.Vars(r)["id"])
}

// subscriptionsFor yields those that a request selects.
func subscriptionsFor(h *home.Home, r *http.Request) (iter.Seq[*home.Subscription], error) {
	records := where(h.Subscriptions(r.Context(), param(r, "after")), asked[*home.Subscription](r))
	topic, err := wsn.Topic(param(r, "topic")).Steps()
	if err != nil {
		return nil, problem{err, http.StatusBadRequest}
	} else if topic == nil {
		return records, nil
	}
	ids := h.Selecting(topic)
	return where(records, func(s *home.Subscription) bool { return ids[s.Id] }), nil
}

func (a api) findSubscriptions(h *home.Home, r *http.Request) (iter.Seq[resource.Subscription], error) {
	records, err := subscriptionsFor(h, r)
	return described(records, func(s *home.Subscription) resource.Subscription { return a.describeSubscription(h, s) }), err
}

func (a api) subscription(h *home.Home, r *http.Request) (any, error) {
	s, err := subscriptionOf(h, r)
	if err != nil {
		return nil, err
	}
	return a.describeSubscription(h, s), nil
}

func (a api) amendSubscription(h *home.Home, r *http.Request) (any, error) {
	var change resource.Amendment
	if err := readObject(r, &change, `{"paused": true} or {"consumer": "https://example.com/events"}`); err != nil {
		return nil, err
	}
	s, err := h.Amend(r.Context(), mux.Vars(r)["id"], change.Paused, change.Consumer)
	if err != nil {
		return nil, err
	}
	return a.describeSubscription(h, s), nil
}

func unsubscribe(h *home.Home, r *http.Request) (any, error) {
	return struct{}{}, h.Unsubscribe(r.Context(), mux.Vars(r)["id"])
}
