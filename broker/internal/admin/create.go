package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn/soap"
)

func (a api) createSubscription(r *http.Request) (any, error) {
	var spec resource.SubscriptionSpec
	dryRun, badSwitch := switchOf(r, "dry_run")
	if err := cmp.Or(badSwitch, readObject(r, &spec, `{"consumer": "https://example.com/events", "topics": "orders//."}`)); err != nil {
		return nil, err
	}
	made, err := a.subscribe(r, spec, dryRun)
	note(r, "subscription", made.ID)
	return made, err
}

func (a api) subscribe(r *http.Request, spec resource.SubscriptionSpec, dryRun bool) (made resource.Subscription, err error) {
	request, err := spec.Request()
	if err != nil {
		return made, problem{err, http.StatusBadRequest}
	}
	ctx, err := a.asOwner(r.Context(), spec.Owner)
	if err != nil {
		return made, err
	}
	name, err := a.homeToMake(ctx, request, spec.Consumer)
	if err != nil {
		return made, err
	}
	path, caller := "/subscriptions", home.Caller{Base: a.Base(r), Version: spec.Version()}
	if dryRun {
		path += "?dry_run"
	}
	return askFor[resource.Subscription](a, name, posting(r, path, spec), func(h *home.Home, _ *http.Request) (any, error) {
		if dryRun {
			return spec.Sketch(a.Rules().IncludeSubtopics), h.CheckSubscribe(ctx, caller, request)
		}
		s, err := h.Subscribe(ctx, caller, request, h.Now())
		if err != nil {
			return nil, err
		}
		h.Confirm(ctx, s.Id)
		return a.describeSubscription(h, s), nil
	})
}

func (a api) createPullPoint(r *http.Request) (any, error) {
	var spec resource.PullPointSpec
	if err := readObject(r, &spec, `{"name": "billing"} or {}`); err != nil {
		return nil, err
	}
	request, err := spec.Request()
	if err != nil {
		return nil, problem{err, http.StatusBadRequest}
	}
	ctx, err := a.asOwner(r.Context(), spec.Owner)
	if err != nil {
		return nil, err
	}
	name, err := a.homeToMake(ctx, request, "")
	if err != nil {
		return nil, err
	}
	return a.ask(name, posting(r, "/pullpoints", spec), func(h *home.Home, r *http.Request) (any, error) {
		id, err := h.CreatePullPoint(ctx, request)
		if err != nil {
			return nil, err
		}
		p, err := h.PullPoint(ctx, id)
		if err != nil {
			return nil, err
		}
		return a.describePullPoint(h, r, p), nil
	})
}

// asOwner returns the context in which a resource is made: with its owner's rights, and no overseer's.
func (a api) asOwner(ctx context.Context, owner string) (context.Context, error) {
	caller := access.Of(ctx)
	if owner == "" || owner == string(caller.Name) {
		return access.As(ctx, caller), nil
	} else if caller.Role != access.Admin {
		return nil, problemf(http.StatusForbidden, "only an admin may name another owner")
	}
	account := a.Rules().Accounts.Account(access.Owner(owner))
	if account.Role == access.Nobody || account == access.System {
		return nil, problemf(http.StatusBadRequest, "there is no account %.80q to own it", owner)
	}
	return access.As(ctx, account), nil
}

// homeToMake chooses as the SOAP endpoints do, so that a name means the same resource to both.
func (a api) homeToMake(ctx context.Context, request soap.Body, consumer string) (string, error) {
	if relay.Arrived(ctx) { // it has been chosen
		return "", nil
	} else if id, ok := home.PullPointAt(consumer, a.Node.Roster().Overlay); ok {
		return a.Relay.Holder(ctx, id)
	}
	named := home.NameQuestion(ctx, request)
	if named == nil {
		return a.Relay.Own()
	}
	usual, err := a.Relay.First()
	if err != nil {
		return "", err
	}
	return a.Relay.Keeper(ctx, usual, named)
}

// posting is onward for a POST of JSON.
func posting(r *http.Request, path string, v any) *http.Request {
	body, _ := json.Marshal(v) // none of the documents can fail
	r = onward(r, http.MethodPost, path)
	r.Header.Set("Content-Type", "application/json")
	return withBody(r, body)
}

// onward returns a request of the same caller for another path below the root, which may have a query.
func onward(r *http.Request, method, path string) *http.Request {
	r = withBody(r.Clone(r.Context()), nil)
	r.Method = method
	r.URL.Path, r.URL.RawQuery, _ = strings.Cut(root+path, "?")
	return r
}
