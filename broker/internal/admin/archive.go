package admin

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/replay"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/routing/policy"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

func (a api) archiveRoutes() []route {
	return []route{{
		method: http.MethodGet, path: "/topic-policies", needs: access.ReadOnly, handle: a.policies,
		about: "Show which topics are archived, are best-effort, or have fields that become properties.", gives: resource.Policies{},
	}, {
		method: http.MethodPut, path: "/topic-policies", needs: access.Admin, handle: a.storePolicies,
		about: "Replace the topics' policies.", takes: media("application/yaml"), gives: resource.Policies{},
	}, {
		method: http.MethodDelete, path: "/topic-policies", needs: access.Admin, handle: func(r *http.Request) (any, error) { return a.changePolicies(r, "") },
		about: "Remove the topics' policies. What is archived stays until its age is over.", gives: resource.Policies{},
	}, {
		method: http.MethodGet, path: "/archive", needs: access.Client, handle: a.atHome(a.searchArchive),
		about: "List the archived messages that the account may read, in the order of time.", gives: rest.Page[resource.Message]{},
		query: paged(map[string]string{
			"id": "Only the message with this id.", "topics": "Only those that this topic expression selects.",
			"since": "From this time on, or from so long ago, such as 1h.", "until": "Only those before this time, or before so long ago.",
			"home": aboutHome,
		}),
	}, {
		method: http.MethodPost, path: "/subscriptions/{id}/replay", needs: access.Client, handle: a.atHome(a.startReplay),
		about: "Deliver the archived messages from a time or after a message, and then go on live.", takes: resource.Start{}, gives: resource.Subscription{},
	}, {
		method: http.MethodDelete, path: "/subscriptions/{id}/replay", needs: access.Client,
		handle: a.atHome(func(h *home.Home, r *http.Request) (any, error) { return a.replay(h, r, soap.Start{}) }),
		about:  "Give up a replay, but for the messages that would have come live.", gives: resource.Subscription{},
	}}
}

func (a api) policies(*http.Request) (any, error) {
	if set := a.Rules().Policies; set != nil {
		return resource.Policies{Document: set.Text}, nil
	}
	return resource.Policies{}, nil
}

func (a api) storePolicies(r *http.Request) (any, error) {
	file, err := readBody(r)
	if err != nil {
		return nil, err
	}
	set, err := policy.Parse(file, a.Rules().Catalog.Expand)
	if err != nil {
		return nil, problem{err, http.StatusBadRequest}
	}
	return a.changePolicies(r, set.Text)
}

func (a api) changePolicies(r *http.Request, text string) (any, error) {
	return resource.Policies{Document: text}, a.change(r, &manager.Command{Definitions: map[string]string{settings.PoliciesKey: text}})
}

func (a api) readSearch(r *http.Request) (s replay.Search, err error) {
	var badSince, badUntil, badAfter error
	s.ID = param(r, "id")
	s.Limit, err = limitOf(r)
	s.Since, badSince = resource.ParseMoment("since", param(r, "since"), a.Now())
	s.Until, badUntil = resource.ParseMoment("until", param(r, "until"), a.Now())
	if after := param(r, "after"); after != "" {
		s.Since, badAfter = resource.ParseMoment("after", after, a.Now())
	}
	if !s.Until.IsZero() && s.Until.Before(s.Since) && !r.URL.Query().Has("after") {
		return s, errors.New("until is before since")
	}
	if text := param(r, "topics"); text != "" && err == nil {
		s.Topics = make([]topics.Expression, 1)
		s.Topics[0], err = topics.ParseText(text)
	}
	return s, cmp.Or(err, badSince, badUntil, badAfter)
}

func (a api) searchArchive(h *home.Home, r *http.Request) (any, error) {
	search, err := a.readSearch(r)
	if err != nil {
		return nil, problem{err, http.StatusBadRequest}
	}
	replays, err := a.Replays(h)
	if err != nil {
		return nil, err
	}
	found, err := replays.Search(r.Context(), search)
	page := rest.Page[resource.Message]{Items: []resource.Message{}, Unreached: found.Unreached}
	for _, body := range found.Messages {
		n := body.Notification()
		n.Class = h.Classes().Of(body.Shelf.GetPriority()).Name
		page.Items = append(page.Items, describeMessage(r.Context(), n))
	}
	if !found.Next.IsZero() {
		page.Next = found.Next.UTC().Format(time.RFC3339Nano)
	}
	return page, err
}

func (a api) startReplay(h *home.Home, r *http.Request) (any, error) {
	var from resource.Start
	if err := readObject(r, &from, `{"since": "1h"} or {"after": "urn:uuid:..."}`); err != nil {
		return nil, err
	} else if from == (resource.Start{}) {
		return nil, problemf(http.StatusBadRequest, "say where to begin, with since or after")
	}
	start, err := from.Request(h.Now())
	if err != nil {
		return nil, problem{err, http.StatusBadRequest}
	}
	return a.replay(h, r, start)
}

func (a api) replay(h *home.Home, r *http.Request, start soap.Start) (any, error) {
	s, err := h.StartReplay(r.Context(), mux.Vars(r)["id"], start)
	if err != nil {
		return nil, err
	}
	return a.describeSubscription(h, s), nil
}

func (a api) describeReplay(h *home.Home, s *home.Subscription) *resource.Replay {
	if s.Replay == nil {
		return nil
	}
	d := &resource.Replay{Since: time.Unix(0, s.Replay.Since).UTC(), Done: !s.Replaying(), Copied: s.Replay.Copied}
	if replays, err := a.Replays(h); err == nil && !d.Done {
		d.WaitingFor = replays.Obstacle(s.Id)
	}
	return d
}
