package admin

import (
	"net/http"
	"slices"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/wsn/services"
)

func (a api) serviceRoutes() []route {
	return []route{{
		method: http.MethodGet, path: "/services", needs: access.Client, handle: a.atHome(with(a.Services, a.services)),
		about: "List the services that the account may call or serve.", query: paged(nil), gives: rest.Page[services.Service]{},
	}, {
		method: http.MethodGet, path: "/services/{name}", needs: access.Client, handle: a.serviceDetails,
		about: "Show a service, the figures of its instances, and the calls that wait.", gives: services.Details{},
	}, {
		method: http.MethodPatch, path: "/services/{name}", needs: access.Client, handle: a.atHome(with(a.Services, a.amendService)),
		about: "Change some of a service's terms.", takes: services.Terms{}, gives: services.Service{},
	}, {
		method: http.MethodDelete, path: "/services/{name}", needs: access.Admin, handle: a.deleteService,
		about: "Remove a service and its instances, and discard the calls that wait.", gives: struct{}{},
	}}
}

func (a api) services(s *service.Services, r *http.Request) (any, error) {
	return firstPage(r, func(yield func(services.Service) bool) {
		for _, name := range s.Names(r.Context()) {
			if name <= param(r, "after") {
				continue
			} else if d, err := s.Service(r.Context(), name, a.Base(r)); err == nil && !yield(d) { // or it has just gone
				return
			}
		}
	}, func(d services.Service) string { return d.Name })
}

func (a api) amendService(s *service.Services, r *http.Request) (any, error) {
	var change services.Terms
	if err := readObject(r, &change, `{"policy": "nearest", "idempotent": ["getQuote"]}`); err != nil {
		return nil, err
	} else if err := s.Amend(r.Context(), mux.Vars(r)["name"], &change); err != nil {
		return nil, err
	}
	return s.Service(r.Context(), mux.Vars(r)["name"], a.Base(r))
}

func (a api) serviceDetails(r *http.Request) (any, error) {
	return pieceTogether(a, r, with(a.Services, func(s *service.Services, r *http.Request) (any, error) {
		return s.Details(r.Context(), mux.Vars(r)["name"], a.Base(r))
	}), func(parts []services.Details, unreached []string) (any, error) {
		all, seen := services.Details{Service: parts[0].Service, Instances: []services.Instance{}, Mailboxes: []services.Mailbox{}, Unreached: unreached}, map[string]bool{}
		for _, part := range parts {
			for _, i := range part.Instances {
				if !seen[i.ID] { // since every home names those that cannot be reached
					seen[i.ID], all.Instances = true, append(all.Instances, i)
				}
			}
			all.Mailboxes = append(all.Mailboxes, part.Mailboxes...)
		}
		return all, nil
	})
}

// deleteService can be repeated, for a home that was down.
func (a api) deleteService(r *http.Request) (any, error) {
	name := mux.Vars(r)["name"]
	atHome := with(a.Services, func(s *service.Services, r *http.Request) (any, error) { return s.Delete(r.Context(), name) })
	if relay.Arrived(r.Context()) {
		return a.ask("", r, atHome)
	}
	homes, err := a.homesFor(r)
	if err != nil {
		return nil, err
	}
	found, errs := askEach[bool](a, r, homes, atHome)
	for i, err := range errs {
		if err != nil {
			return nil, blame(homes[i], err)
		}
	}
	if !slices.Contains(found, true) {
		return nil, problemf(http.StatusNotFound, "there is no service %.140q", name)
	}
	return struct{}{}, nil
}
