package sdk

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/belfry-mq/belfry/wsn/services"
)

// A CallOption narrows the choice of an instance.
type CallOption func(*transport)

// WithPolicy takes the place of the service's own: see [Terms].
func WithPolicy(policy string) CallOption {
	return func(t *transport) { t.query.Set("policy", policy) }
}

// WithScope keeps calls within the client's "node" or its "cluster".
func WithScope(scope string) CallOption { return func(t *transport) { t.query.Set("scope", scope) } }

// WithInstance sends all calls to the [Offer] with that ID.
func WithInstance(id string) CallOption { return func(t *transport) { t.query.Set("instance", id) } }

// reachWithin is how long a call looks for a node that takes it, since SOAP clients often set no deadline.
const reachWithin = 30 * time.Second

// Transport returns one that sends every request to a service through the overlay, whatever
// its URL is but for the query. Give it to the [http.Client] of any SOAP client.
//
// It goes on at another node when its own fails, but never repeats a request that may have arrived.
func (c *Client) Transport(service string, options ...CallOption) http.RoundTripper {
	t := &transport{client: c, service: service, query: url.Values{}}
	for _, option := range options {
		option(t)
	}
	return t
}

type transport struct {
	client  *Client
	service string
	query   url.Values
}

func (t *transport) RoundTrip(request *http.Request) (response *http.Response, err error) {
	var body []byte
	if request.Body != nil {
		defer request.Body.Close()
		if body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	query := request.URL.Query()
	maps.Copy(query, t.query)
	build := func(ctx context.Context, b *bearing) (*http.Request, error) {
		onward, err := http.NewRequestWithContext(ctx, request.Method, b.root+services.Path+url.PathEscape(t.service)+"?"+query.Encode(), bytes.NewReader(body))
		if err == nil {
			maps.Copy(onward.Header, request.Header.Clone())
			onward.GetBody = nil // or net/http might repeat it
		}
		return onward, err
	}
	read := func(r *http.Response, reply []byte) attempt {
		if r.StatusCode == http.StatusServiceUnavailable && r.Header.Get(services.InstanceHeader) == "" { // the node's own word
			if a := interpret(r, reply); !a.maybeStored {
				return a
			}
		}
		response = new(*r)
		response.Body, response.ContentLength, response.Request = io.NopCloser(bytes.NewReader(reply)), int64(len(reply)), request
		return attempt{}
	}
	reaching, cancel := context.WithTimeout(request.Context(), reachWithin)
	defer cancel()
	a := t.client.persist(reaching, func(int) attempt {
		a := t.client.attempt(request.Context(), 0, build, read)
		a.temporary = a.temporary && !a.maybeStored
		return a
	})
	return response, a.err
}
