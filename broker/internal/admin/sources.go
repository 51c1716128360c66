package admin

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/source"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/broker/rest"
)

// firstTry is how long a request waits to hear whether a source works.
const firstTry = 15 * time.Second

func (a api) sourceRoutes() []route {
	one, check := resource.Source{}, map[string]string{"no_check": "true: keep it even if it does not work now, and do not wait to see."}
	return []route{{
		method: http.MethodGet, path: "/sources", needs: access.ReadOnly, handle: a.sources,
		about: "List the sources.", query: paged(nil), gives: rest.Page[resource.Source]{},
	}, {
		method: http.MethodPost, path: "/sources", needs: access.Admin, handle: a.addSource,
		about: "Subscribe to a device or a producer, if that works.", query: check, takes: resource.SourceChange{}, gives: one,
	}, {
		method: http.MethodGet, path: "/sources/{name}", needs: access.ReadOnly, handle: a.atSource(a.source),
		about: "Show a source.", query: map[string]string{"await": "Wait up to 15 s for the first try with this version of it."}, gives: one,
	}, {
		method: http.MethodPatch, path: "/sources/{name}", needs: access.Admin, handle: a.changeSource,
		about: "Change a source, if it works so. With no change, it is tried again at once.", query: check, takes: resource.SourceChange{}, gives: one,
	}, {
		method: http.MethodDelete, path: "/sources/{name}", needs: access.Admin, handle: a.deleteSource,
		about: "Unsubscribe from a source, and delete its properties.", gives: struct{}{},
	}, {
		method: http.MethodGet, path: "/sources/{name}/properties", needs: access.Client, handle: a.atSource(sourceProperties),
		about: "List the state of a source's properties.", query: paged(nil), gives: rest.Page[resource.SourceProperty]{},
	}}
}

func (a api) findSource(r *http.Request) (name string, definition settings.Source, err error) {
	name = mux.Vars(r)["name"]
	definition, known := a.Rules().Sources[name]
	if !known {
		err = source.Unknown(name)
	}
	return name, definition, err
}

// atSource has the home of the source in the path answer.
func (a api) atSource(f func(*source.Sources, *http.Request) (any, error)) handler {
	return func(r *http.Request) (any, error) {
		_, definition, err := a.findSource(r)
		if err != nil {
			return nil, err
		}
		return a.ask(definition.HomeIn(a.Node.Roster()), r, with(a.Sources, f))
	}
}

// describeSource is for one that s holds, or with nil for one whose home does not answer.
func (a api) describeSource(s *source.Sources, r *http.Request, name string, definition settings.Source) resource.Source {
	d := resource.Source{
		Name: name, SourceTerms: definition.SourceTerms, Version: definition.Version,
		Address: a.Base(r) + resource.DevicePath(name), Home: definition.HomeIn(a.Node.Roster()),
	}
	if access.Of(r.Context()).Role < access.Admin {
		d.URL = access.WithoutSecrets(d.URL)
	}
	if d.State = resource.Unknown; s != nil {
		d.SourceStatus, _ = s.Status(name)
		d.Node = a.Node.Self().GetName()
	}
	return d
}

func (a api) source(s *source.Sources, r *http.Request) (any, error) {
	if text := param(r, "await"); text != "" {
		version, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return nil, problemf(http.StatusBadRequest, "await is %.20q, and not the number of a version", text)
		}
		ctx, cancel := context.WithTimeout(r.Context(), firstTry)
		defer cancel()
		if err := s.Await(ctx, mux.Vars(r)["name"], version); err != nil {
			return nil, err
		}
	}
	name, definition, err := a.findSource(r)
	return a.describeSource(s, r, name, definition), err
}

func sourceProperties(s *source.Sources, r *http.Request) (any, error) {
	all, err := s.Properties(r.Context(), mux.Vars(r)["name"])
	if err != nil {
		return nil, err
	}
	return pageOf(r, all, func(p resource.SourceProperty) string { return p.ID })
}

// sources takes the page from the definitions, and has each home describe those on it that it holds.
func (a api) sources(r *http.Request) (any, error) {
	definitions := a.Rules().Sources
	names, err := pageOf(r, slices.Collect(maps.Keys(definitions)), func(name string) string { return name })
	if err != nil {
		return nil, err
	}
	held := func(h *home.Home, r *http.Request) (any, error) {
		s, err := a.Sources(h)
		byName := map[string]resource.Source{}
		for _, name := range names.Items {
			if err == nil && definitions[name].HomeIn(a.Node.Roster()) == h.Exchange.Name {
				byName[name] = a.describeSource(s, r, name, definitions[name])
			}
		}
		return byName, err
	}
	return pieceTogether(a, r, held, func(parts []map[string]resource.Source, _ []string) (any, error) {
		page := rest.Page[resource.Source]{Items: []resource.Source{}, Next: names.Next}
		for _, name := range names.Items {
			d := a.describeSource(nil, r, name, definitions[name])
			if i := slices.IndexFunc(parts, func(part map[string]resource.Source) bool { return part[name].Name != "" }); i >= 0 {
				d = parts[i][name]
			}
			page.Items = append(page.Items, d)
		}
		return page, nil
	})
}
