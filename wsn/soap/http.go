package soap

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
)

// ContentType returns the HTTP content type of an envelope in this version.
func (v Version) ContentType() string {
	if v == V12 {
		return "application/soap+xml; charset=utf-8"
	}
	return "text/xml; charset=utf-8"
}

// Status returns the HTTP status of a response that carries the envelope.
func (e *Envelope) Status() int {
	fault, isFault := e.Body.(*Fault)
	switch {
	case !isFault:
		return http.StatusOK
	case e.Version == V12 && fault.Code == wsn.Sender:
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// SetRequestHeaders sets the HTTP headers of a request that carries the
// envelope. The action is the header's, or else the body's.
func (e *Envelope) SetRequestHeaders(h http.Header) {
	action := e.Header.Action
	if action == "" {
		action = Action(e.Body)
	}
	if e.Version == V12 {
		h.Set("Content-Type", V12.ContentType()+"; action="+strconv.Quote(action))
		return
	}
	h.Set("Content-Type", V11.ContentType())
	h.Set("SOAPAction", strconv.Quote(action))
}

// NewRequest returns a POST of the envelope. It has a Content-Length, as some
// devices cannot read chunks.
func (e *Envelope) NewRequest(ctx context.Context, url string) (*http.Request, error) {
	body := e.Append(make([]byte, 0, e.sizeHint()))
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	e.SetRequestHeaders(req.Header)
	return req, nil
}

// sizeHint guesses the envelope's length, to spare a batch from being copied as it grows.
func (e *Envelope) sizeHint() int {
	const frame, perMessage = 1024, 512
	size := frame
	if notify, ok := e.Body.(*Notify); ok {
		for i := range notify.Messages {
			size += perMessage + len(notify.Messages[i].Payload.XML)
		}
	}
	return size
}

// parseContentType is more lenient than package mime, which gives up on the
// unquoted action that many clients send.
func parseContentType(contentType string) (version Version, charset string) {
	mediaType, parameters, _ := strings.Cut(contentType, ";")
	for parameter := range strings.SplitSeq(parameters, ";") {
		if name, value, _ := strings.Cut(parameter, "="); strings.EqualFold(trim(name), "charset") {
			charset = strings.Trim(trim(value), `"'`)
		}
	}
	if strings.EqualFold(trim(mediaType), "application/soap+xml") {
		return V12, charset
	}
	return V11, charset
}
