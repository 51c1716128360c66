package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

const (
	// maxStreams bounds those that one node serves or passes on.
	maxStreams  = 1024
	lastEventID = "Last-Event-ID"
)

// events serves streams, each of which takes one of slots.
func (a api) events(slots *semaphore.Weighted) handler {
	return func(r *http.Request) (any, error) {
		if !slots.TryAcquire(1) {
			return nil, fmt.Errorf("the node has reached its limit of %d streams: %w", maxStreams, home.ErrBusy)
		}
		serve, err := a.openStream(r)
		if err != nil {
			slots.Release(1)
			return nil, err
		}
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			defer slots.Release(1)
			serve(&eventWriter{ResponseWriter: w, timeout: a.Messaging.WriteTimeout})
		}), nil
	}
}

// openStream has the leader of a home make a stream, and returns what then sends it.
func (a api) openStream(r *http.Request) (serve func(*eventWriter), err error) {
	ctx := access.As(r.Context(), access.Of(r.Context())) // not even an admin may take another's over
	request, heartbeat, err := readFollow(r, a.Now())
	if err != nil {
		return nil, problem{err, http.StatusBadRequest}
	}
	name, err := a.Relay.Own()
	if request.From != nil {
		name, err = a.Relay.Holder(ctx, request.From.PullPoint)
	}
	if err != nil {
		return nil, err
	}
	var stream *home.Stream
	response, err := a.Relay.Do(ctx, name, relay.Work{
		Here: func(h *home.Home) (err error) {
			stream, err = h.Follow(ctx, home.Caller{Base: a.Base(r), Version: soap.V12}, request)
			return err
		},
		There: func() *http.Request {
			header := http.Header{relay.BaseHeader: {a.Base(r)}}
			header.Set(lastEventID, r.Header.Get(lastEventID))
			return &http.Request{Method: r.Method, URL: &url.URL{Host: "peer", Path: r.URL.Path, RawQuery: r.URL.RawQuery}, Header: header}
		},
	})
	return func(w *eventWriter) {
		if response != nil {
			w.passOn(response)
			return
		}
		defer stream.Close()
		w.follow(ctx, stream, heartbeat, a.Messaging.SOAP.Reserve)
	}, err
}

func readFollow(r *http.Request, now time.Time) (request home.Follow, heartbeat time.Duration, err error) {
	if text := param(r, "topics"); text != "" {
		expression, err := topics.ParseText(text)
		if err != nil {
			return request, 0, err
		}
		request.Topics = []topics.Expression{expression}
	}
	if id := r.Header.Get(lastEventID); id != "" {
		if request.From, err = home.ParsePlace(id); err != nil {
			return request, 0, err
		}
	}
	var filtersErr, resumeErr, sinceErr error
	request.Since, sinceErr = resource.ParseMoment("since", param(r, "since"), now)
	request.Queries, filtersErr = readFilters(r)
	request.Resume, resumeErr = durationOf(r, "resume", time.Minute, 0, time.Hour)
	heartbeat, err = durationOf(r, "heartbeat", 15*time.Second, time.Second, time.Minute)
	return request, heartbeat, cmp.Or(filtersErr, resumeErr, sinceErr, err)
}

func readFilters(r *http.Request) ([]soap.Query, error) {
	filters := resource.Filters{
		Filter: strings.ToValidUTF8(param(r, "filter"), "\uFFFD"), Namespaces: map[string]string{},
		Selector: param(r, "selector"), Tags: param(r, "tags"), TopicRegex: param(r, "topic_regex"), Source: param(r, "source"),
	}
	for _, binding := range r.URL.Query()["ns"] {
		prefix, space, _ := strings.Cut(strings.ToValidUTF8(binding, "\uFFFD"), "=")
		if prefix == "" || space == "" {
			return nil, fmt.Errorf("ns is %.80q, and not PREFIX=URI", binding)
		}
		filters.Namespaces[prefix] = space
	}
	return filters.Queries()
}

func durationOf(r *http.Request, name string, usual, least, most time.Duration) (time.Duration, error) {
	text := cmp.Or(param(r, name), usual.String())
	d, err := time.ParseDuration(text)
	if err != nil || d < least || d > most {
		return 0, fmt.Errorf("%s is %.20q, and not a duration from %v to %v", name, text, least, most)
	}
	return d, nil
}
