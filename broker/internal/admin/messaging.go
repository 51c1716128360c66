package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/internal/soapapi"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/wsn"
)

// Messaging is what publishing and following topics need of the node.
type Messaging struct {
	// SOAP has the limits and the counters that all ways in share.
	SOAP *soapapi.API
	// WriteTimeout is how long a client may take over the next part of a stream.
	WriteTimeout time.Duration
}

func (a api) messagingRoutes() []route {
	return []route{
		{
			method: http.MethodPost, path: "/publish", needs: access.Client, unaudited: true, handle: a.publish,
			about: "Publish the body: XML, JSON or text by its Content-Type, or CloudEvents. An Idempotency-Key header makes it safe to repeat, and Belfry-Properties, as in region=eu,floor=3, gives it properties. " +
				"202 means stored, 504 perhaps stored, and any other status surely not.",
			query: map[string]string{"topic": "The topic, with its namespace in braces. A CloudEvent goes by its type without it."},
			takes: media("*/*"), gives: soapapi.Posted{},
		},
		{
			method: http.MethodGet, path: "/events", needs: access.Client, handle: a.events(semaphore.NewWeighted(maxStreams)),
			about: "Follow topics as server-sent events, whose data are CloudEvents. A Last-Event-ID header resumes a stream.",
			query: map[string]string{
				"topics":      "A topic expression, with namespaces in braces. The default is every topic.",
				"filter":      "An XPath that must be true of the payload.",
				"selector":    "An SQL-92 selector that must be true of the properties.",
				"tags":        "Properties that it must have, as in region=eu,floor=3.",
				"topic_regex": "A regular expression that must find a match in the topic.",
				"source":      "Only the events of the source with this name.",
				"since":       "Begin with what is archived from this time on, or from so long ago, such as 1h.",
				"ns":          "PREFIX=URI, for a prefix in where. It may be repeated.",
				"resume":      "For how long the stream can be resumed, from 0s to 1h. The default is 1m.",
				"heartbeat":   "How often an idle stream has a comment, from 1s to 1m. The default is 15s.",
			},
			gives: media(eventStreamType),
		},
	}
}

func (a api) publish(r *http.Request) (any, error) {
	posted, response, err := a.Messaging.SOAP.Post(r, wsn.Topic(param(r, "topic")))
	switch {
	case errors.Is(err, cluster.ErrOutcomeUnknown):
		return nil, problemf(http.StatusGatewayTimeout, "it may have been stored, so send it again under the same Idempotency-Key: %w", err)
	case soapapi.StatusOf(err) != 0:
		return nil, problemf(soapapi.StatusOf(err), "nothing was stored: %w", err)
	case err != nil:
		return nil, fmt.Errorf("nothing was stored: %w", err)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if response != nil {
			relay.Copy(w, response)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusAccepted)
		_ = json.NewEncoder(w).Encode(posted) // it fails only if the client has gone
	}), nil
}
