package producer

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/secret"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// What a RefusalError may be.
var (
	// ErrRefused is any but a sign of overload.
	ErrRefused = errors.New("refused")
	// ErrGone says that nothing is at that address.
	ErrGone = errors.New("gone")
	// ErrMute is that of a success which is not the response, such as an empty one.
	ErrMute = errors.New("mute")
	// ErrDenied says that the credentials are wrong or missing.
	ErrDenied = errors.New("denied")
)

// RefusalError is a reply that is not the response.
type RefusalError struct {
	operation string
	*Reply
	secret string
}

// Fault returns nil unless the reply is one.
func (r *Reply) Fault() *soap.Fault {
	fault, _ := r.Envelope.Body.(*soap.Fault)
	return fault
}

// denial has the words for it, since few devices keep to ONVIF's code.
var denial = regexp.MustCompile(`(?i)not ?authori[sz]ed|unauthori[sz]ed|FailedAuthentication|InvalidSecurity`)

func (r *Reply) denies() bool {
	return r.StatusCode == http.StatusUnauthorized || r.StatusCode == http.StatusForbidden || r.Fault() != nil && denial.Match(r.Doc)
}

// Is implements errors.Is.
func (e *RefusalError) Is(target error) bool {
	switch target {
	case ErrRefused:
		return !slices.Contains([]int{
			http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
		}, e.StatusCode)
	case ErrGone:
		return e.StatusCode == http.StatusNotFound || e.StatusCode == http.StatusGone || e.Is(wsn.ResourceUnknown)
	case ErrMute:
		return e.StatusCode/100 == 2 && e.Fault() == nil
	case ErrDenied:
		return e.denies()
	}
	return e.Fault() != nil && e.Fault().Is(target)
}

func (e *RefusalError) Error() string {
	text := fmt.Sprintf("%s: HTTP %d", e.operation, e.StatusCode)
	switch location := e.Response.Header.Get("Location"); {
	case e.Fault() != nil:
		text += fmt.Sprintf(": %.300v", e.Fault().Fault)
	case location != "":
		text += fmt.Sprintf(", which points to %.200q", access.WithoutSecrets(location))
	case e.StatusCode/100 != 2:
		text += " " + http.StatusText(e.StatusCode)
	case len(bytes.TrimSpace(e.Doc)) == 0:
		text += ", but the reply is empty"
	case e.unreadable != nil:
		text += fmt.Sprintf(", but the reply is unreadable: %.300v", e.unreadable)
	default:
		text += ", but the reply is not its response"
	}
	const leastToHide = 6 // a shorter one may be any word, and its place would give it away
	if len(e.secret) >= leastToHide {
		text = strings.ReplaceAll(text, e.secret, secret.Mask)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// MayHelpToRephrase reports whether an error may be about how a request was put, and has surely had no effect.
func MayHelpToRephrase(err error) bool {
	e, ok := errors.AsType[*RefusalError](err)
	return ok && e.Is(ErrRefused) && !e.Is(ErrDenied) && !e.Is(ErrGone) && (e.Fault() != nil || e.StatusCode >= http.StatusBadRequest)
}
