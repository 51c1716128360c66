package admin

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/wsn/services"
)

func (a api) instanceRoutes() []route {
	at := func(f func(*service.Services, *http.Request) (any, error)) handler {
		return a.atHome(with(a.Services, f))
	}
	discovering := paged(map[string]string{
		"service":  "Only those of the service with this name.",
		"match":    "A regular expression, for the service's name, the address, an attribute as NAME=VALUE, or the description.",
		"filter":   "An XPath that must be true of the description. Each attribute is a variable, and so is $service.",
		"selector": "An SQL-92 selector that must be true of the attributes, and of service.",
		"ns":       "PREFIX=URI, for a prefix in filter. It may be repeated.",
		"scope":    "node, cluster or overlay: how far from the node that is asked.",
		"node":     "Only those of this node.", "cluster": "Only those of this cluster.", "all": "true: also those that are not up.",
	})
	return []route{{
		method: http.MethodGet, path: "/instances", needs: access.Client, handle: at(a.discover),
		about: "Discover instances of services.", query: discovering, gives: rest.Page[services.Instance]{},
	}, {
		method: http.MethodPost, path: "/instances", needs: access.Client, handle: a.advertise,
		about: "Advertise an instance, or replace the one with the same address at the same home.", takes: services.Advertisement{}, gives: services.Instance{},
		query: map[string]string{"home": "The home that is to have it, unless it names a node."},
	}, {
		method: http.MethodGet, path: "/instances/{id}", needs: access.Client, handle: at(a.instance),
		about: "Show an instance and its figures.", gives: services.Instance{},
	}, {
		method: http.MethodDelete, path: "/instances/{id}", needs: access.Client, handle: at(withdraw),
		about: "Withdraw an instance.", gives: struct{}{},
	}, {
		method: http.MethodPost, path: "/instances/{id}/heartbeat", needs: access.Client, unaudited: true, handle: at(heartbeat),
		about: "Renew an instance's lease, and report its load. After a 404, advertise it again.", takes: services.Usage{}, gives: struct{}{},
	}, {
		method: http.MethodPost, path: "/instances/{id}/answers", needs: access.Client, unaudited: true, handle: at(answer),
		about: "Answer a call that an instance has taken from its mailbox.", takes: services.Answer{}, gives: struct{}{},
	}}
}

func (a api) discover(s *service.Services, r *http.Request) (any, error) {
	q := service.Query{
		Service: param(r, "service"), Match: param(r, "match"), Filter: param(r, "filter"), Selector: param(r, "selector"), Namespaces: map[string]string{},
		Node: param(r, "node"), Cluster: param(r, "cluster"), After: param(r, "after"),
	}
	var badScope, badSwitch, badLimit error
	q.Scope, badScope = service.ParseScope(param(r, "scope"))
	q.All, badSwitch = switchOf(r, "all")
	q.Limit, badLimit = limitOf(r)
	if err := cmp.Or(badScope, badSwitch, badLimit); err != nil {
		return nil, err
	}
	for _, binding := range r.URL.Query()["ns"] {
		prefix, space, _ := strings.Cut(binding, "=")
		if q.Namespaces[prefix] = space; space == "" {
			return nil, problemf(http.StatusBadRequest, "ns is %.80q, and not PREFIX=URI", binding)
		}
	}
	q.Limit++ // to learn whether more follow
	found, err := s.Discover(r.Context(), q, a.Base(r))
	if err != nil {
		return nil, err
	}
	return firstPage(r, slices.Values(found), func(i services.Instance) string { return i.ID })
}

func (a api) advertise(r *http.Request) (any, error) {
	var ad services.Advertisement
	if err := readObject(r, &ad, `{"service": "quotes", "address": "http://10.1.0.7/quotes"}`); err != nil {
		return nil, err
	}
	name, err := a.homeNear(r, ad.Node)
	if err != nil {
		return nil, err
	}
	return a.ask(name, posting(r, "/instances", ad), with(a.Services, func(s *service.Services, r *http.Request) (any, error) {
		id, err := s.Advertise(access.As(r.Context(), access.Of(r.Context())), &ad)
		if err != nil {
			return nil, err
		}
		return s.Instance(r.Context(), id, a.Base(r))
	}))
}

// homeNear returns the home of a node, or with none the one that the request asks for.
func (a api) homeNear(r *http.Request, node string) (string, error) {
	switch home := param(r, "home"); {
	case relay.Arrived(r.Context()): // it has been chosen
		return "", nil
	case node == "" && home == "":
		return a.Relay.Own()
	case node == "":
		return a.Relay.Named(r.Context(), home, a.Relay.Own)
	}
	if home := a.Node.Roster().HomeAt(node); home != "" {
		return home, nil
	}
	return "", problemf(http.StatusBadRequest, "there is no node %.80q with the role access", node)
}

func (a api) instance(s *service.Services, r *http.Request) (any, error) {
	return s.Instance(r.Context(), mux.Vars(r)["id"], a.Base(r))
}

func withdraw(s *service.Services, r *http.Request) (any, error) {
	return struct{}{}, s.Withdraw(r.Context(), mux.Vars(r)["id"])
}

func heartbeat(s *service.Services, r *http.Request) (any, error) {
	var usage services.Usage
	if r.ContentLength != 0 {
		if err := readObject(r, &usage, `{"load": 0.4, "cores": 8}`); err != nil {
			return nil, err
		}
	}
	return struct{}{}, s.Heartbeat(r.Context(), mux.Vars(r)["id"], usage)
}

func answer(s *service.Services, r *http.Request) (any, error) {
	var given services.Answer
	if err := readObject(r, &given, `{"call": "urn:uuid:…", "status": 200, "header": {"Content-Type": ["text/xml"]}, "body": "BASE64"}`); err != nil {
		return nil, err
	}
	return struct{}{}, s.Answer(r.Context(), mux.Vars(r)["id"], &given)
}
