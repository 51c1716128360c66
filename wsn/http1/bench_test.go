package http1

import (
	"io"
	"net/http"
	"testing"
	"time"
)

// BenchmarkExchange has both ends of a POST of 2 KB, with the lane and without.
func BenchmarkExchange(b *testing.B) {
	take := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusAccepted)
	})
	for _, c := range []struct{ name, path string }{{"lane", "/"}, {"full", "/full"}} {
		b.Run(c.name, func(b *testing.B) {
			full := &http.Server{Handler: take, ReadTimeout: time.Minute, WriteTimeout: time.Minute}
			conn := NewConn(dial(b, run(b, withLane(full), listen(b))))
			head, body := AppendHead(nil, http.MethodPost, c.path, "h", http.Header{"Content-Type": {"text/xml"}, "Soapaction": {`"Notify"`}}), make([]byte, 2000)
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := conn.Exchange(head, body, UpTo(1)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
