package soap

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

var packers = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // which is a level
	return w
}}

// Gzip returns a body compressed, and says so in its header.
func Gzip(header http.Header, body []byte) []byte {
	packed, w := bytes.NewBuffer(make([]byte, 0, len(body)/4)), packers.Get().(*gzip.Writer)
	defer packers.Put(w)
	w.Reset(packed)
	_, _ = w.Write(body) // a buffer takes all
	_ = w.Close()
	header.Set("Content-Encoding", "gzip")
	return packed.Bytes()
}

// AcceptsGzip reports whether a request names that coding for its reply.
func AcceptsGzip(header http.Header) bool {
	for entry := range strings.SplitSeq(strings.ToLower(header.Get("Accept-Encoding")), ",") {
		if coding, weight, _ := strings.Cut(entry, ";"); strings.TrimSpace(coding) == "gzip" {
			q, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(weight), "q="), 64)
			return err != nil || q > 0
		}
	}
	return false
}
