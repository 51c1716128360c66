package soapapi

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/belfry-mq/belfry/broker/internal/cloudevents"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Posted is what has become of the messages of a POST.
type Posted struct {
	Published int `json:"published"`
	// Repeats were dropped, since they had been published before.
	Repeats int `json:"repeats"`
}

// Post publishes the body of a request that has no envelope, as if it were a Notify: within the
// same limits, and counted with them. If another node has done so, it returns that one's response.
func (a *API) Post(r *http.Request, topic wsn.Topic) (posted Posted, response *http.Response, err error) {
	c := &call{API: a, ctx: r.Context(), request: r, in: tab{budget: &a.filling}}
	defer c.in.close()
	messages, err := c.readPost(topic)
	if err != nil || len(messages) == 0 {
		return posted, nil, err
	}
	c.Envelope = &soap.Envelope{Body: &soap.Notify{Messages: messages}}
	defer c.weigh()()
	name, err := c.chooseHome()
	if err != nil {
		return posted, nil, err
	}
	response, err = a.config.Relay.Do(c.ctx, name, relay.Work{
		Here: func(h *home.Home) error {
			repeats, err := h.Publish(c.ctx, "", soap.Session{}, messages)
			posted = Posted{len(messages) - repeats, repeats}
			_, err = c.published(repeats, err)
			return err
		},
		There: func() *http.Request { return c.forwardedPost(topic) },
	})
	return posted, response, err
}

func (c *call) readPost(topic wsn.Topic) (messages []soap.Notification, err error) {
	if c.doc, err = c.readBody(c.request, &c.in); err != nil {
		return nil, err
	}
	messages, err = cloudevents.Post{Topic: topic, Header: c.request.Header, Body: c.doc, Limits: c.config.Limits}.Messages()
	if errors.Is(err, cloudevents.ErrMediaType) {
		return nil, httpFault{wsn.Faultf("%v", err), http.StatusUnsupportedMediaType}
	} else if err != nil {
		return nil, wsn.Faultf("%v", err)
	}
	size := int64(0)
	for i := range messages {
		size += int64(len(messages[i].Payload.XML))
	}
	if size > c.config.MaxRequest {
		return nil, httpFault{wsn.Faultf("once it is written as XML, %v", c.tooLarge()), http.StatusRequestEntityTooLarge}
	}
	return messages, c.in.charge(size)
}

func (c *call) forwardedPost(topic wsn.Topic) *http.Request {
	request := c.forwarded(c.request.URL.Path)
	request.URL.RawQuery = url.Values{"topic": {string(topic)}}.Encode()
	for name, values := range c.request.Header {
		if cloudevents.Matters(name) {
			request.Header[name] = values
		}
	}
	return request
}

// StatusOf returns the HTTP status of an error from Post, or 0 if it has none of its own.
func StatusOf(err error) int {
	below, _ := errors.AsType[httpFault](err)
	return below.status
}

// Reserve is for replies that are not SOAP's. They draw on the same memory, until release is called.
func (a *API) Reserve(bytes int64) (release func(), err error) {
	charge, release := a.Tab()
	return release, charge(bytes)
}

// Tab is Reserve for a reply that grows.
func (a *API) Tab() (charge func(bytes int64) error, release func()) {
	t := &tab{budget: &a.draining}
	return t.charge, t.close
}
