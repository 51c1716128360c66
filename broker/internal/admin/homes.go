package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/rest"
)

// homeHandler is a handler that runs at the node that leads a home.
type homeHandler func(*home.Home, *http.Request) (any, error)

// atHome has the home of the resource in the path answer, or else this node's.
func (a api) atHome(f homeHandler) handler {
	return func(r *http.Request) (any, error) {
		name, err := a.Relay.Holder(r.Context(), mux.Vars(r)["id"])
		if err != nil {
			return nil, err
		}
		return a.ask(name, r, f)
	}
}

// ask returns what f does at a home. From another node, that is JSON.
// It reads the request's body, and f gets all of that each time.
func (a api) ask(name string, r *http.Request, f homeHandler) (result any, err error) {
	var body []byte
	if r.Method != http.MethodGet {
		if body, err = readBody(r); err != nil {
			return nil, err
		}
	}
	response, err := a.Relay.Do(r.Context(), name, relay.Work{
		Here: func(h *home.Home) (err error) {
			result, err = f(h, withBody(r, body))
			return err
		},
		There: func() *http.Request { return withBody(a.forwarded(r), body) },
	})
	if response == nil {
		return result, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		p := rest.ProblemIn(response)
		return nil, problem{p, p.Status}
	}
	var doc json.RawMessage
	return &doc, json.NewDecoder(response.Body).Decode(&doc)
}

// askFor is ask for a result that is needed here, and which f gives as a T.
func askFor[T any](a api, name string, r *http.Request, f homeHandler) (typed T, err error) {
	result, err := a.ask(name, r, f)
	if doc, forwarded := result.(*json.RawMessage); forwarded && err == nil {
		return typed, json.Unmarshal(*doc, &typed)
	}
	typed, _ = result.(T)
	return typed, err
}

// askEach is askFor for several homes at once, and a request without a body.
func askEach[T any](a api, r *http.Request, homes []string, f homeHandler) ([]T, []error) {
	parts, errs := make([]T, len(homes)), make([]error, len(homes))
	var asking sync.WaitGroup
	for i, name := range homes {
		asking.Go(func() { parts[i], errs[i] = askFor[T](a, name, withBody(r, nil), f) })
	}
	asking.Wait()
	return parts, errs
}

func (a api) forwarded(r *http.Request) *http.Request {
	return &http.Request{
		Method: r.Method, URL: &url.URL{Host: "peer", Path: r.URL.Path, RawQuery: r.URL.RawQuery},
		Header: http.Header{relay.BaseHeader: {a.Base(r)}, "Content-Type": r.Header["Content-Type"]},
	}
}

func withBody(r *http.Request, body []byte) *http.Request {
	copied := *r
	copied.Body, copied.ContentLength = http.NoBody, int64(len(body))
	if len(body) > 0 {
		copied.Body = io.NopCloser(bytes.NewReader(body))
	}
	return &copied
}

// homesFor returns the homes that a list is to cover, in the order of their resources' ids.
func (a api) homesFor(r *http.Request) (names []string, err error) {
	if err := checkFilters(r); err != nil {
		return nil, err
	}
	only, roster := param(r, "home"), a.Node.Roster()
	for _, g := range roster.Homes() {
		if only == "" || g.Name == only || g.Name == roster.HomeAt(only) {
			names = append(names, g.Name)
		}
	}
	if only != "" && names == nil {
		return nil, problemf(http.StatusNotFound, "there is no home %.80q: see %s/shards", only, root)
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(a+".", b+".") })
	return names, nil
}

// fromAllHomes joins the lists of all homes, which f gives as a rest.Page[T]. Since an id
// begins with the name of its home, that is one home after another.
func fromAllHomes[T any](a api, f homeHandler) handler {
	return func(r *http.Request) (any, error) {
		if relay.Arrived(r.Context()) {
			return a.ask("", r, f)
		}
		limit, badLimit := limitOf(r)
		homes, err := a.homesFor(r)
		if err = cmp.Or(badLimit, err); err != nil {
			return nil, err
		}
		// A request that acts on its items must list all that it has acted on.
		all, acts := rest.Page[T]{Items: []T{}}, r.Method != http.MethodGet
		for _, name := range homes {
			room, start := limit-len(all.Items), name+"." // which comes before all of its ids
			if start < home.Of(param(r, "after"))+"." {
				continue
			} else if room == 0 && acts {
				all.Next = start
				break
			}
			part, err := askFor[rest.Page[T]](a, name, withLimit(r, max(room, 1)), f)
			if err != nil && acts && len(all.Items) > 0 || room == 0 && len(part.Items) > 0 {
				all.Next = start
				break
			} else if err != nil {
				return nil, blame(name, err)
			}
			if all.Items, all.Next = append(all.Items, part.Items...), part.Next; all.Next != "" {
				break
			}
		}
		return all, nil
	}
}

func withLimit(r *http.Request, limit int) *http.Request {
	r, query := withBody(r.Clone(r.Context()), nil), r.URL.Query()
	query.Set("limit", strconv.Itoa(limit))
	r.URL.RawQuery = query.Encode()
	return r
}

// blame names the home in an error that is no fault of the request's.
func blame(name string, err error) error {
	if statusOf(err) < http.StatusInternalServerError {
		return err
	}
	return fmt.Errorf("the home %s: %w", name, err)
}

// pieceTogether joins the parts of the homes that have one. It does without those that are down, since that is when it is needed.
func pieceTogether[T any](a api, r *http.Request, f homeHandler, join func(parts []T, unreached []string) (any, error)) (any, error) {
	if relay.Arrived(r.Context()) {
		return a.ask("", r, f)
	}
	homes, err := a.homesFor(r)
	if err != nil {
		return nil, err
	}
	var found []T
	var unreached []string
	parts, errs := askEach[T](a, r, homes, f)
	for i, part := range parts {
		switch {
		case errs[i] == nil:
			found = append(found, part)
		case statusOf(errs[i]) >= http.StatusInternalServerError:
			unreached = append(unreached, homes[i])
		default:
			err = errs[i]
		}
	}
	if found == nil {
		return nil, cmp.Or(err, errors.Join(errs...), errors.New("no home answers"))
	}
	return join(found, unreached)
}

// with makes a homeHandler of one for a part of that home.
func with[F any](partOf func(*home.Home) (F, error), f func(F, *http.Request) (any, error)) homeHandler {
	return func(h *home.Home, r *http.Request) (any, error) {
		part, err := partOf(h)
		if err != nil {
			return nil, err
		}
		return f(part, r)
	}
}
