package admin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
)

type notesKey struct{}

// audited returns a request whose handler can add notes, and what writes its line.
func (a api) audited(r *http.Request, route route) (*http.Request, func(error)) {
	var notes []any
	var body bytes.Buffer
	r = r.WithContext(context.WithValue(r.Context(), notesKey{}, &notes))
	if r.URL.RawQuery != "" {
		note(r, "query", r.URL.RawQuery)
	}
	if slices.Contains([]string{"/settings", "/aggregates"}, route.path) { // whose bodies hold no secret
		r.Body = io.NopCloser(io.TeeReader(r.Body, &body))
	}
	return r, func(err error) {
		if body.Len() > 0 {
			note(r, "change", body.String())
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
