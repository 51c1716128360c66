package soap

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/wsn/buffers"
)

// Gzip returns a body compressed, and says so in its header.
func Gzip(header http.Header, body []byte) []byte {
	header.Set("Content-Encoding", "gzip")
	return buffers.GzipFast(body)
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
