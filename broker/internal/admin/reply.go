package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/wsn"
)

// problem is an error with its HTTP status.
type problem struct {
	error
	status int
}

func (p problem) Unwrap() error { return p.error }

func problemf(status int, format string, args ...any) error {
	return problem{fmt.Errorf(format, args...), status}
}

func statusOf(err error) int {
	if p, ok := errors.AsType[problem](err); ok {
		return p.status
	}
	switch fault, isFault := errors.AsType[*wsn.Fault](err); {
	case errors.Is(err, wsn.ResourceUnknown):
		return http.StatusNotFound
	case isFault && fault.Code != wsn.Receiver:
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

// reply sends a result as JSON, or else an error as a problem.
func reply(w http.ResponseWriter, result any, err error) {
	status, mediaType := http.StatusOK, "application/json"
	if err != nil {
		status, mediaType = statusOf(err), rest.ProblemType
		result = rest.Problem{Title: http.StatusText(status), Status: status, Detail: detailOf(err)}
	}
	var doc bytes.Buffer
	encoder := json.NewEncoder(&doc)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(result); err != nil {
		reply(w, nil, problem{err, http.StatusInternalServerError})
		return
	}
	if status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", cmp.Or(w.Header().Get("Retry-After"), "1"))
	}
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = doc.WriteTo(w) // it fails only if the client has gone
}

// detailOf leaves out the name of a SOAP fault, which means nothing here.
func detailOf(err error) string {
	if fault, ok := errors.AsType[*wsn.Fault](err); ok {
		return strings.Replace(err.Error(), fault.Error(), fault.Reason, 1)
	}
	return err.Error()
}
