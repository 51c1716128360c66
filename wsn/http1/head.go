package http1

import (
	"bufio"
	"bytes"
	"net/http"
	"slices"

	"golang.org/x/net/http/httpguts"
)

// head is that of a plain request. A client's next has the same bytes, as a rule, but for the length.
type head struct {
	// These surround the digits of the Content-Length.
	before, after []byte
	request       *http.Request
}

const (
	lengthField = "\r\ncontent-length: "
	// maxDigits keeps a length within an int64.
	maxDigits = 18
)

var crlf = []byte("\r\n")

// parseHead returns the head with which data begins, or nil unless that is whole and plain:
// a POST in HTTP/1.1 with one Content-Length, that asks for nothing but a reply.
func parseHead(data []byte) *head {
	end := bytes.Index(data, []byte("\r\n\r\n"))
	if end < 0 || !bytes.HasPrefix(data, []byte("POST /")) {
		return nil
	}
	text := slices.Clone(data[:end+4])
	lower := lowerASCII(text)
	folded := bytes.Contains(text, []byte("\n ")) || bytes.Contains(text, []byte("\n\t"))
	if folded || bytes.Count(text, []byte("\n")) != bytes.Count(text, crlf) || bytes.Count(lower, []byte(lengthField)) != 1 {
		return nil
	}
	at := bytes.Index(lower, []byte(lengthField)) + len(lengthField)
	_, digits := leadingNumber(text[at:])
	r, err := http.ReadRequest(bufio.NewReaderSize(bytes.NewReader(text), len(text)))
	if err != nil || !isPlain(r) || !bytes.HasPrefix(text[at+digits:], crlf) || bytes.Count(lower, []byte("\ncontent-length")) != 1 {
		return nil
	}
	r.Body = nil
	delete(r.Header, "Content-Length")
	return &head{before: text[:at], after: text[at+digits:], request: r}
}

// isPlain also makes the checks that net/http's server adds to those of ReadRequest.
func isPlain(r *http.Request) bool {
	for name, values := range r.Header {
		invalid := slices.ContainsFunc(values, func(v string) bool { return !httpguts.ValidHeaderFieldValue(v) })
		if invalid || !httpguts.ValidHeaderFieldName(name) || name == "Expect" || name == "Upgrade" {
			return false
		}
	}
	return r.Proto == "HTTP/1.1" && r.TransferEncoding == nil && r.Host != "" && httpguts.ValidHostHeader(r.Host)
}

// match reports whether data begins with this head, how long that is there, and the length that it gives.
func (h *head) match(data []byte) (size int, length int64, ok bool) {
	if h == nil || !bytes.HasPrefix(data, h.before) {
		return 0, 0, false
	}
	rest := data[len(h.before):]
	length, digits := leadingNumber(rest)
	return len(h.before) + digits + len(h.after), length, digits > 0 && bytes.HasPrefix(rest[digits:], h.after)
}

func leadingNumber(data []byte) (n int64, digits int) {
	for ; digits < min(len(data), maxDigits) && '0' <= data[digits] && data[digits] <= '9'; digits++ {
		n = 10*n + int64(data[digits]-'0')
	}
	return n, digits
}

// lowerASCII, unlike bytes.ToLower, leaves each byte in its place.
func lowerASCII(text []byte) []byte {
	lower := slices.Clone(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return lower
}
