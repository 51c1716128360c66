package admin

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/cluster/manager"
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
func (a api) ask(name string, r *http.Request, f homeHandler) (result any, err error) {
	response, err := a.Relay.Do(r.Context(), name, relay.Work{
		Here: func(h *home.Home) (err error) {
			result, err = f(h, r)
			return err
		},
		There: func() *http.Request {
			return &http.Request{Method: r.Method, URL: &url.URL{Host: "peer", Path: r.URL.Path, RawQuery: r.URL.RawQuery}}
		},
	})
	if response == nil {
		return result, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		var doc json.RawMessage
		return &doc, json.NewDecoder(response.Body).Decode(&doc)
	}
	var failure struct{ Error string }
	_ = json.NewDecoder(response.Body).Decode(&failure) // or the status is all that there is to say
	return nil, problem{errors.New(cmp.Or(failure.Error, response.Status)), response.StatusCode}
}

// fromAllHomes joins the lists of all homes. Since an id begins with the name of
// its home, that is one home after another.
func (a api) fromAllHomes(f homeHandler) handler {
	return func(r *http.Request) (any, error) {
		if relay.Arrived(r.Context()) {
			return a.ask("", r, f)
		}
		limit, err := limitOf(r)
		if err != nil {
			return nil, err
		}
		all, after, homes := page{Items: []any{}}, r.FormValue("after"), a.Node.Roster().Homes()
		slices.SortFunc(homes, func(a, b *manager.Group) int { return cmp.Compare(a.Name+".", b.Name+".") })
		for _, g := range homes {
			if g.Name+"." < home.Of(after)+"." {
				continue
			}
			room := limit - len(all.Items)
			part, err := a.listAt(g.Name, r, f, after, max(room, 1))
			if err != nil {
				return nil, err
			}
			if room == 0 && len(part.Items) > 0 {
				all.Next = g.Name + "." // which comes before all of its ids
				break
			}
			if all.Items, all.Next = append(all.Items, part.Items...), part.Next; all.Next != "" {
				break
			}
		}
		return all, nil
	}
}

func (a api) listAt(name string, r *http.Request, f homeHandler, after string, limit int) (page, error) {
	r = r.Clone(r.Context())
	r.Form, r.URL.RawQuery = nil, url.Values{"after": {after}, "limit": {strconv.Itoa(limit)}}.Encode()
	result, err := a.ask(name, r, f)
	doc, forwarded := result.(*json.RawMessage)
	if !forwarded || err != nil {
		part, _ := result.(page)
		return part, err
	}
	var theirs struct {
		Items []json.RawMessage
		Next  string
	}
	err = json.Unmarshal(*doc, &theirs)
	part := page{Next: theirs.Next}
	for _, item := range theirs.Items {
		part.Items = append(part.Items, item)
	}
	return part, err
}
