package soap

import (
	"bytes"
	"context"
	"net/http"
	"strconv"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/buffers"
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
	SetLost(h, lostBefore(e.Body))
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
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(e.Bytes()))
	if err != nil {
		return nil, err
	}
	e.SetRequestHeaders(req.Header)
	return req, nil
}

// Write sends the envelope as a response. It ignores errors, since there is
// nobody left to tell.
func (e *Envelope) Write(w http.ResponseWriter, status int) { e.WritePacked(w, status, false) }

// WritePacked is Write, and compresses a large one if it may.
func (e *Envelope) WritePacked(w http.ResponseWriter, status int, may bool) {
	const worthPacking = 4 << 10
	buffer := buffers.Get(e.Size())
	defer buffer.Free()
	doc := e.Append(buffer.B)
	if may && len(doc) >= worthPacking {
		doc = Gzip(w.Header(), doc)
	}
	SetLost(w.Header(), lostBefore(e.Body))
	w.Header().Set("Content-Type", e.Version.ContentType())
	w.Header().Set("Content-Length", strconv.Itoa(len(doc)))
	w.WriteHeader(status)
	_, _ = w.Write(doc)
}

// FaultIn returns the fault in the body of a reply, or nil if it holds none.
func FaultIn(reply []byte, contentType string) *wsn.Fault {
	env, _ := Read(reply, contentType, Limits{})
	if fault, ok := env.Body.(*Fault); ok {
		return fault.Fault
	}
	return nil
}
