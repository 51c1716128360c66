package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/belfry-mq/belfry/wsn/xml"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/wsn/services"
)

type notesKey struct{}

// changes has, by path, what writes the body of a request for the log.
var changes = map[string]func(body []byte) string{
	"/settings": verbatim, "/aggregates": verbatim, "/subscriptions": aboutSubscription, "/subscriptions/{id}": aboutSubscription,
	"/instances": aboutInstance,
}

func verbatim(body []byte) string { return string(body) }

func aboutSubscription(body []byte) string {
	var change struct {
		Consumer string `json:"consumer,omitempty"`
		Owner    string `json:"owner,omitempty"`
		Topics   any    `json:"topics,omitempty"`
		Paused   *bool  `json:"paused,omitempty"`
	}
	body, _ = xml.PlainText(body, "utf-8")
	_ = json.Unmarshal(body, &change) // or the request has failed
	change.Consumer = access.WithoutSecrets(change.Consumer)
	text, _ := json.Marshal(change)
	return string(text)
}

func aboutInstance(body []byte) string {
	var ad services.Advertisement
	body, _ = xml.PlainText(body, "utf-8")
	_ = json.Unmarshal(body, &ad) // or the request has failed
	text, _ := json.Marshal(services.Advertisement{Service: ad.Service, Address: access.WithoutSecrets(ad.Address), Mailbox: ad.Mailbox, Node: ad.Node})
	return string(text)
}

// audited returns a request whose handler can add notes, and what writes its line.
func (a api) audited(r *http.Request, route route) (*http.Request, func(error)) {
	var notes []any
	var body bytes.Buffer
	r = r.WithContext(context.WithValue(r.Context(), notesKey{}, &notes))
	if r.URL.RawQuery != "" {
		note(r, "query", r.URL.RawQuery)
	}
	describe := changes[route.path]
	if describe != nil {
		r.Body = io.NopCloser(io.TeeReader(r.Body, &body))
	}
	return r, func(err error) {
		if body.Len() > 0 {
			note(r, "change", describe(body.Bytes()))
		}
		a.Access.Gate.Audit.Done(r, err, notes...)
	}
}

// note adds to a request's line in the audit log.
func note(r *http.Request, key, value string) {
	if notes, ok := r.Context().Value(notesKey{}).(*[]any); ok {
		*notes = append(*notes, key, fmt.Sprintf("%.2000s", value))
	}
}
