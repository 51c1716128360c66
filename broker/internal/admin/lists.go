package admin

import (
	"cmp"
	"iter"
	"maps"
	"net/http"
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/broker/rest"
)

// finder yields those of a home's subscriptions or PullPoints that a request selects, in the order of their ids.
type finder[T resource.Holder] func(*home.Home, *http.Request) (iter.Seq[T], error)

// selecting adds the parameters by which a finder selects to a route's own.
func selecting(query map[string]string) map[string]string {
	all := paged(map[string]string{"owner": aboutOwner, "name": "Only those of this name.", "home": aboutHome})
	maps.Copy(all, query)
	return all
}

// asked reports whether a record has the owner and the name that a request asks for, if it does.
func asked[R record](r *http.Request) func(R) bool {
	owner, name := param(r, "owner"), param(r, "name")
	return func(record R) bool {
		return (owner == "" || owner == record.GetOwner()) && (name == "" || name == record.GetName())
	}
}

// checkFilters refuses one that is empty, as from a variable that is not set, since it would select all.
func checkFilters(r *http.Request) error {
	for _, name := range []string{"owner", "name", "topic", "home"} {
		if r.URL.Query().Has(name) && param(r, name) == "" {
			return problemf(http.StatusBadRequest, "%s is empty: leave it out to mean any", name)
		}
	}
	return nil
}

func idOf[T resource.Holder](item T) string { return item.Common().ID }

const (
	aboutOwner   = "Only those of this account."
	aboutHome    = "Only those of this home, or of the home of this node."
	aboutTrouble = "true: only those that have some."
	aboutSort    = "trouble: the worst first, on one page only, which names the homes that do not answer."
)

// listing returns the handler of a list.
func listing[T resource.Holder](a api, find finder[T]) handler {
	atHome := func(h *home.Home, r *http.Request) (any, error) {
		troubled, badSwitch := switchOf(r, "trouble")
		limit, badLimit := limitOf(r)
		items, err := find(h, r)
		if err = cmp.Or(badSwitch, badLimit, err); err != nil {
			return nil, err
		}
		items = where(items, func(item T) bool { return !troubled || item.Common().Trouble != "" })
		if param(r, "sort") != "" {
			return rest.Page[T]{Items: worst(items, limit)}, nil
		}
		return firstPage(r, items, idOf)
	}
	return func(r *http.Request) (any, error) {
		switch sort := param(r, "sort"); {
		case sort == "" || relay.Arrived(r.Context()):
			return fromAllHomes[T](a, atHome)(r)
		case sort != "trouble" || param(r, "after") != "":
			return nil, problemf(http.StatusBadRequest, `sort can only be "trouble", and that gives one page only`)
		}
		return worstOfAll[T](a, r, atHome)
	}
}

// worst keeps no more than twice the limit in memory.
func worst[T resource.Holder](items iter.Seq[T], limit int) []T {
	kept := []T{}
	cut := func() []T {
		slices.SortFunc(kept, func(a, b T) int { return resource.WorstFirst(a.Common(), b.Common()) })
		return kept[:min(limit, len(kept))]
	}
	for item := range items {
		if kept = append(kept, item); len(kept) == 2*limit {
			kept = cut()
		}
	}
	return cut()
}

// worstOfAll does without the homes that are down, since that is when it is needed.
func worstOfAll[T resource.Holder](a api, r *http.Request, atHome homeHandler) (all rest.Page[T], err error) {
	limit, badLimit := limitOf(r)
	homes, err := a.homesFor(r)
	if err = cmp.Or(badLimit, err); err != nil {
		return all, err
	}
	parts, errs := askEach[rest.Page[T]](a, r, homes, atHome)
	for i, err := range errs {
		if all.Items = append(all.Items, parts[i].Items...); err == nil {
			continue
		}
		if all.Unreached = append(all.Unreached, homes[i]); statusOf(err) < http.StatusInternalServerError || len(all.Unreached) == len(homes) {
			return all, blame(homes[i], err)
		}
	}
	all.Items = worst(slices.Values(all.Items), limit)
	return all, nil
}
