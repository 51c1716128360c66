package http1

import (
	"bufio"
	"bytes"
	"net/http"
	"strconv"
	"time"
)

// maxHeld is the longest body whose length is found out by waiting for its end. A longer one goes in chunks.
const maxHeld = 2048

// response is the lane's [http.ResponseWriter]. A connection uses the same for each request.
type response struct {
	conn    *conn
	out     *bufio.Writer
	header  http.Header
	fields  bytes.Buffer // the header as it was when the status was given
	held    []byte       // the body, until the head is sent
	date    []byte
	dateFor int64 // in Unix seconds
	progress
}

// progress is what begins anew with each request.
type progress struct {
	request           *body
	status            int
	declared, written int64 // the first is -1 without a Content-Length
	typed, dated      bool
	sent, chunked     bool
	last              bool // on its connection
}

func (w *response) begin(c *conn, request *body, last bool) {
	if w.conn == nil {
		w.conn, w.out, w.header = c, bufio.NewWriter(c.Conn), http.Header{}
	}
	clear(w.header)
	w.fields.Reset()
	w.held, w.progress = w.held[:0], progress{request: request, declared: -1, last: last}
}

func (w *response) Header() http.Header { return w.header }

// framing has the fields that sendHead writes.
var framing = map[string]bool{"Connection": true, "Content-Length": true, "Transfer-Encoding": true}

func (w *response) WriteHeader(status int) {
	if w.status != 0 || status < http.StatusOK {
		return
	}
	if w.status = status; len(w.header) == 0 {
		return
	}
	if length, err := strconv.ParseUint(w.header.Get("Content-Length"), 10, 63); err == nil {
		w.declared = int64(length)
	}
	_, w.dated = w.header["Date"]
	_, w.typed = w.header["Content-Type"]
	w.typed = w.typed || w.header.Get("Content-Encoding") != ""
	w.last = w.last || w.header.Get("Connection") == "close"
	_ = w.header.WriteSubset(&w.fields, framing) // a Buffer takes everything
}

func (w *response) hasBody() bool {
	return w.status != http.StatusNoContent && w.status != http.StatusNotModified
}

func (w *response) Write(p []byte) (int, error) {
	if w.WriteHeader(http.StatusOK); !w.hasBody() {
		return 0, http.ErrBodyNotAllowed
	}
	if w.written += int64(len(p)); w.declared >= 0 && w.written > w.declared {
		return 0, http.ErrContentLength
	}
	rest := p
	if !w.sent {
		n := min(len(p), maxHeld-len(w.held))
		if w.held, rest = append(w.held, p[:n]...), p[n:]; len(rest) == 0 {
			return len(p), nil
		}
		w.sendHead()
	}
	if err := w.send(rest); err != nil {
		return 0, err
	}
	return len(p), nil
}

// sendHead also sends what is held.
func (w *response) sendHead() {
	w.sent, w.chunked = true, w.hasBody() && w.declared < 0
	w.last = w.last || !w.request.skip() || w.conn.server.stopping.Err() != nil
	b := strconv.AppendInt(append(w.out.AvailableBuffer(), "HTTP/1.1 "...), int64(w.status), 10)
	b = append(append(append(b, ' '), http.StatusText(w.status)...), crlf...)
	b = append(b, w.fields.Bytes()...)
	if !w.dated {
		b = appendField(b, "Date", w.now())
	}
	if !w.typed && len(w.held) > 0 {
		b = appendField(b, "Content-Type", http.DetectContentType(w.held))
	}
	if w.chunked {
		b = appendField(b, "Transfer-Encoding", "chunked")
	} else if w.hasBody() {
		b = appendLength(b, w.declared)
	}
	if w.last {
		b = appendField(b, "Connection", "close")
	}
	_, _ = w.out.Write(append(b, crlf...)) // out keeps its first error, and Flush returns it
	_ = w.send(w.held)
}

func appendField[T string | []byte](b []byte, name string, value T) []byte {
	return append(append(append(append(b, name...), ": "...), value...), crlf...)
}

func appendLength(b []byte, length int64) []byte {
	return append(strconv.AppendInt(append(b, "Content-Length: "...), length, 10), crlf...)
}

func (w *response) now() []byte {
	if now := time.Now(); now.Unix() != w.dateFor {
		w.date, w.dateFor = now.UTC().AppendFormat(w.date[:0], http.TimeFormat), now.Unix()
	}
	return w.date
}

func (w *response) send(p []byte) (err error) {
	if !w.chunked || len(p) == 0 {
		_, err = w.out.Write(p)
		return err
	}
	_, _ = w.out.Write(append(strconv.AppendInt(w.out.AvailableBuffer(), int64(len(p)), 16), crlf...))
	_, _ = w.out.Write(p)
	_, err = w.out.Write(crlf)
	return err
}

// finish reports whether the connection is fit for another request.
func (w *response) finish() bool {
	if w.WriteHeader(http.StatusOK); !w.sent {
		if w.declared < 0 {
			w.declared = w.written
		}
		w.sendHead()
	}
	if w.chunked {
		_, _ = w.out.WriteString("0\r\n\r\n")
	}
	whole := w.chunked || !w.hasBody() || w.written == w.declared
	return w.out.Flush() == nil && whole && !w.last
}

// FlushError is for [http.ResponseController].
func (w *response) FlushError() error {
	if w.WriteHeader(http.StatusOK); !w.sent {
		w.sendHead()
	}
	return w.out.Flush()
}

// SetWriteDeadline is for [http.ResponseController].
func (w *response) SetWriteDeadline(t time.Time) error { return w.conn.SetWriteDeadline(t) }
