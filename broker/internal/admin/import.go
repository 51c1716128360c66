package admin

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// wish is an entry of a file, and what has become of it.
type wish struct {
	resource.Imported
	spec resource.SubscriptionSpec
	// named says that the file gives the name in spec.
	named           bool
	owner, likeness string
}

// importSubscriptions has the homes check all that are missing, before it makes any.
func (a api) importSubscriptions(r *http.Request) (any, error) {
	dryRun, badSwitch := switchOf(r, "dry_run")
	most, badMost := mostOf(r)
	wishes, err := a.readWishes(r)
	if err = cmp.Or(badSwitch, badMost, err); err != nil {
		return nil, err
	}
	if err := a.findExisting(r, wishes); err != nil {
		return nil, err
	}
	missing := slices.DeleteFunc(slices.Clone(wishes), func(w *wish) bool { return w.Outcome != resource.Missing })
	if err := a.grant(r, missing, true); err != nil {
		return nil, err
	}
	if !dryRun {
		if err := a.grant(r, missing[:min(most, len(missing))], false); err != nil {
			return nil, fmt.Errorf("%w (made so far: %d; to import the file again makes only the rest)", err, summary(wishes).Created)
		}
	}
	return summary(wishes), nil
}

// mostOf reads the bound that lets a client do long work in steps.
func mostOf(r *http.Request) (int, error) {
	most, err := strconv.Atoi(cmp.Or(param(r, "most"), strconv.Itoa(math.MaxInt)))
	if err != nil || most < 1 {
		return 0, problemf(http.StatusBadRequest, "most is %.20q, and not a number from 1 up", param(r, "most"))
	}
	return most, nil
}

// YAML can take a hundred times its size to parse, so one file is parsed at a time.
var parsing sync.Mutex

const maxClientImportBytes = 256 << 10

func (a api) readWishes(r *http.Request) (wishes []*wish, err error) {
	doc, err := readBody(r)
	if err != nil {
		return nil, err
	}
	if len(doc) > maxClientImportBytes && !access.Oversees(r.Context()) {
		return nil, problemf(http.StatusRequestEntityTooLarge, "only an admin may import more than %d KiB at a time", maxClientImportBytes>>10)
	}
	var entries []resource.Entry
	if doc, err = xml.PlainText(doc, "utf-8"); err == nil {
		parsing.Lock()
		entries, err = resource.ReadFile(doc)
		parsing.Unlock()
	}
	if err != nil {
		return nil, problem{err, http.StatusBadRequest}
	}
	byName, byLikeness := map[[2]string]*wish{}, map[[2]string]*wish{}
	for _, entry := range entries {
		w := a.wishOf(r, entry)
		name, likeness := [2]string{w.owner, w.spec.Name}, [2]string{w.owner, w.likeness}
		if earlier := byName[name]; earlier != nil && w.named && earlier.likeness != w.likeness {
			return nil, problemf(http.StatusBadRequest, "line %d: line %d has the name %.80q too, and asks for something else", w.Line, earlier.Line, w.spec.Name)
		}
		first := cmp.Or(byLikeness[likeness], w)
		if w.named && first.spec.Name != w.spec.Name {
			return nil, problemf(http.StatusBadRequest, "line %d: line %d asks for the same, but not by the name %.80q, and only one would be made", w.Line, first.Line, w.spec.Name)
		} else if first != w {
			w.Outcome = resource.Repeated
		}
		byName[name], byLikeness[likeness], wishes = w, first, append(wishes, w)
	}
	return wishes, nil
}

func (a api) wishOf(r *http.Request, entry resource.Entry) *wish {
	sketch := entry.Sketch(a.Rules().IncludeSubtopics)
	if id, ok := home.PullPointAt(entry.Consumer, a.Node.Roster().Overlay); ok {
		sketch.PullPoint = id
	}
	w := &wish{
		Imported: resource.Imported{Line: entry.Line, Outcome: resource.Missing, Consumer: entry.Consumer, Topics: string(entry.Topics)},
		spec:     entry.SubscriptionSpec, named: entry.Name != "",
		owner: cmp.Or(entry.Owner, string(access.OwnerOf(r.Context()))), likeness: sketch.Likeness(),
	}
	w.spec.Name = cmp.Or(entry.Name, entry.ImportName())
	return w
}

// findExisting goes through the subscriptions of all homes, a page at a time. An entry
// that names no owner is satisfied by that of anybody whom the caller oversees.
func (a api) findExisting(r *http.Request, wishes []*wish) error {
	byName, byLikeness := map[[2]string]*wish{}, map[string][]*wish{}
	for _, w := range wishes {
		if w.Outcome == resource.Missing {
			byName[[2]string{w.owner, w.spec.Name}], byLikeness[w.likeness] = w, append(byLikeness[w.likeness], w)
		}
	}
	for after, more := "", true; more; more = after != "" {
		result, err := listing(a, a.findSubscriptions)(onward(r, http.MethodGet, fmt.Sprintf("/subscriptions?limit=%d&after=%s", maxLimit, url.QueryEscape(after))))
		if err != nil {
			return err
		}
		found := result.(rest.Page[resource.Subscription])
		for _, s := range found.Items {
			likeness := s.Likeness()
			if w := byName[[2]string{s.Owner, s.Name}]; w != nil && w.named && w.likeness != likeness {
				return problemf(http.StatusConflict, "line %d: the subscription named %.80q exists with another consumer, topics or filter: see %s", w.Line, s.Name, s.ID)
			} else if w != nil {
				w.Outcome, w.ID = resource.Existing, s.ID
			}
			for _, w := range byLikeness[likeness] {
				if w.spec.Owner == "" || w.owner == s.Owner {
					w.Outcome, w.ID = resource.Existing, s.ID
				}
			}
		}
		after = found.Next
	}
	return nil
}

// grant makes subscriptions, or only checks them. It returns the error of the first line that has one.
func (a api) grant(r *http.Request, wishes []*wish, dryRun bool) error {
	errs := make([]error, len(wishes))
	granting, ctx := errgroup.WithContext(r.Context())
	granting.SetLimit(changesAtOnce)
	for i, w := range wishes {
		if ctx.Err() != nil {
			break
		}
		granting.Go(func() error {
			if s, err := a.subscribe(r, w.spec, dryRun); err != nil {
				errs[i] = fmt.Errorf("line %d: %w", w.Line, err)
			} else if !dryRun {
				w.Outcome, w.ID = resource.Created, s.ID
			}
			return errs[i]
		})
	}
	_ = granting.Wait() // errs has that too
	return cmp.Or(append(errs, r.Context().Err())...)
}

func summary(wishes []*wish) (result resource.Import) {
	for _, w := range wishes {
		switch result.Entries = append(result.Entries, w.Imported); w.Outcome {
		case resource.Created:
			result.Created++
		case resource.Missing:
			result.Missing++
		default:
			result.Existing++
		}
	}
	return result
}
