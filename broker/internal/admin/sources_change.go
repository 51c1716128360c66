package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/source"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/cluster/manager"
)

// A change is stored and then tried, and undone if that fails. So what is tried is what runs, from where it runs.

const sourceExample = `{"name": "gate", "url": "http://192.168.1.64", "user": "admin", "password": "..."}`

func (a api) addSource(r *http.Request) (any, error) {
	var change resource.SourceChange
	if err := readObject(r, &change, sourceExample); err != nil {
		return nil, err
	}
	return a.trySource(r, change.Name, func(old *settings.Source) (next settings.Source, err error) {
		if old != nil {
			return next, problemf(http.StatusConflict, "there is a source %q already", change.Name)
		} else if next.Home, err = a.Relay.Own(); err != nil {
			return next, err
		}
		return a.changedSource(r, next, change)
	})
}

func (a api) changeSource(r *http.Request) (any, error) {
	name := mux.Vars(r)["name"]
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	return a.trySource(r, name, func(old *settings.Source) (next settings.Source, err error) {
		if old == nil {
			return next, source.Unknown(name)
		}
		change := resource.SourceChange{Name: name, SourceTerms: old.SourceTerms}
		if err := readObject(withBody(r, body), &change, `{"password": "..."}`); err != nil {
			return next, err
		} else if change.Name != name {
			return next, problemf(http.StatusBadRequest, "a source cannot be renamed")
		}
		return a.changedSource(r, *old, change)
	})
}

func (a api) changedSource(r *http.Request, s settings.Source, change resource.SourceChange) (_ settings.Source, err error) {
	if s.SourceTerms, s.Version = change.SourceTerms, s.Version+1; change.Password != nil {
		s.Password = *change.Password
		note(r, "password", "changed")
	} else if s.User == "" {
		s.Password = ""
	}
	if change.Node != "" {
		err = s.Place(a.Node.Roster(), change.Node)
	}
	if err = cmp.Or(err, s.Complete(change.Name)); err != nil {
		return s, problem{err, http.StatusBadRequest}
	}
	for name, other := range a.Rules().Sources {
		if name != change.Name && other.URL == s.URL && other.Topics == s.Topics && other.Home == s.Home && other.User == s.User {
			return s, problemf(http.StatusConflict, "the source %s has that address already", name)
		}
	}
	note(r, "name", change.Name)
	note(r, "url", access.WithoutSecrets(s.URL))
	return s, nil
}

// storeSource puts in the place of a source, or of nil, what a function makes of that. It returns both, as the manager keeps them.
func (a api) storeSource(r *http.Request, name string, next func(old *settings.Source) (string, error)) (was, is string, err error) {
	a.Access.Changing.Lock()
	defer a.Access.Changing.Unlock()
	if err := a.Node.Refresh(r.Context()); err != nil {
		return "", "", err
	}
	var old *settings.Source
	if stored, known := a.Rules().Sources[name]; known {
		old, was = &stored, stored.Encode()
	}
	if is, err = next(old); err != nil || is == was {
		return was, is, err
	}
	return was, is, a.change(r, &manager.Command{Definitions: map[string]string{settings.SourcePrefix + name: is}})
}

func (a api) trySource(r *http.Request, name string, change func(old *settings.Source) (settings.Source, error)) (any, error) {
	unchecked, err := switchOf(r, "no_check")
	if err != nil {
		return nil, err
	}
	r = r.WithContext(context.WithoutCancel(r.Context())) // or a client that hangs up would leave it unchecked
	var next settings.Source
	was, is, err := a.storeSource(r, name, func(old *settings.Source) (_ string, err error) {
		next, err = change(old)
		return next.Encode(), err
	})
	if err != nil {
		return nil, err
	}
	question := mux.SetURLVars(withBody(r, nil), map[string]string{"name": name})
	question.Method, question.URL = http.MethodGet, &url.URL{Scheme: r.URL.Scheme, Path: root + "/sources/" + name}
	if !unchecked {
		question.URL.RawQuery = fmt.Sprint("await=", next.Version)
	}
	d, err := askFor[resource.Source](a, next.HomeIn(a.Node.Roster()), question, with(a.Sources, a.source))
	switch {
	case err == nil && (unchecked || d.State == resource.Following):
		return d, nil
	case unchecked:
		return a.describeSource(nil, r, name, next), nil
	case err != nil:
	case d.State == resource.Connecting:
		err = problemf(http.StatusUnprocessableEntity, "the source has given no subscription within %v", firstTry)
	default:
		err = problemf(http.StatusUnprocessableEntity, "%s", d.LastError)
	}
	if _, _, undoErr := a.storeSource(r, name, func(now *settings.Source) (string, error) {
		if now == nil || now.Encode() != is {
			return "", errors.New("it has been changed again")
		}
		return was, nil
	}); undoErr != nil {
		return nil, fmt.Errorf("%w; and that could not be undone: %w", err, undoErr)
	}
	return nil, err
}

func (a api) deleteSource(r *http.Request) (any, error) {
	name := mux.Vars(r)["name"]
	_, _, err := a.storeSource(r, name, func(old *settings.Source) (string, error) {
		if old == nil {
			return "", source.Unknown(name)
		}
		return "", nil
	})
	return struct{}{}, err
}
