package outbound

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/wsn/http1"
)

const consumer = "http://consumer.test/"

func worldWithConsumer(t *testing.T, answer http.HandlerFunc) *world {
	w := newWorld(t, Config{}, answer)
	w.name("consumer.test", "192.0.2.1")
	return w
}

func TestOnlyAKeptConnectionThatFailsIsReplaced(t *testing.T) {
	var drops atomic.Int64
	w := worldWithConsumer(t, func(http.ResponseWriter, *http.Request) {
		if drops.Add(-1) >= 0 {
			panic(http.ErrAbortHandler)
		}
	})
	w.dials(consumer, "192.0.2.1:80")
	w.dials(consumer)
	drops.Store(1)
	w.dials(consumer, "192.0.2.1:80")
	drops.Store(3)
	if _, requests, err := w.call(consumer); err == nil || len(requests) != 2 {
		t.Errorf("%d requests, and %v", len(requests), err)
	}
}

func TestACallEndsWithItsContextOrItsTime(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	w := worldWithConsumer(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, _, err := w.Send(ctx, consumer, http.Header{}, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	w.Timeout = 20 * time.Millisecond
	if _, _, err := w.call(consumer); !errors.Is(err, ErrNoReply) {
		t.Errorf("with no reply: %v", err)
	}
	w.dead["192.0.2.1:80"] = make(chan struct{})
	if _, _, err := w.call(consumer); !errors.Is(err, ErrNoReply) {
		t.Errorf("with no connection: %v", err)
	}
}

func TestTheHeadOfARequest(t *testing.T) {
	w := worldWithConsumer(t, nil)
	w.name("xn--bcher-kva.test", "192.0.2.1")
	for address, want := range map[string]string{
		"http://bücher.test:81/a b?c#d": "xn--bcher-kva.test:81 /a%20b?c",
		"http://consumer.test:":         "consumer.test /",
		"http://[2001:db8::1%25z]:81/":  "[2001:db8::1]:81 /",
	} {
		if r := w.reaches(address); r.Host+" "+r.RequestURI != want || r.UserAgent() != "Belfry" {
			t.Errorf("%s: got %s %s %v", address, r.Host, r.RequestURI, r.Header)
		}
	}
	w.denies("not an http or https URL", "ftp://consumer.test:21/")
	if _, _, err := w.Send(t.Context(), consumer, http.Header{"A": {"b\r\nC: d"}}, nil); err == nil || !strings.Contains(err.Error(), "cannot be sent") {
		t.Errorf("with a line break in a header: %v", err)
	}
}

type counted struct {
	net.Conn
	closed *int
}

func (c counted) Close() error {
	*c.closed++
	return nil
}

func TestIdleConnectionsAreBoundedInNumberAndAge(t *testing.T) {
	var p idle
	closed := 0
	keep := func(port, n int) {
		for range n {
			p.keep(line{target: target{port: uint16(port)}}, http1.NewConn(counted{closed: &closed}))
		}
	}
	expect := func(when string, want int) {
		t.Helper()
		if closed != want {
			t.Errorf("%s: %d were closed, want %d", when, closed, want)
		}
		closed = 0
	}
	began := time.Now().Add(-time.Second)
	keep(0, maxIdlePerLine+1)
	expect("on one line", 1)
	for port := range maxIdle / maxIdlePerLine {
		keep(1+port, maxIdlePerLine)
	}
	expect("on many", maxIdlePerLine)
	p.sweep(began)
	expect("while they are young", 0)
	p.close()
	keep(0, 1)
	expect("at the end", maxIdle+1)
}

func BenchmarkSend(b *testing.B) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	take := func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }
	server := http1.NewServer(&http.Server{Handler: http.HandlerFunc(take)}, func(string) bool { return true })
	go func() { _ = server.Serve(l) }()
	defer server.Close()
	c, err := New(Config{Proxy: noProxy, Timeout: time.Minute, Dial: new(net.Dialer).DialContext})
	if err != nil {
		b.Fatal(err)
	}
	defer c.Close()
	address, body := "http://"+l.Addr().String()+"/notify", make([]byte, 2000)
	b.ReportAllocs()
	for b.Loop() {
		if _, _, err := c.Send(b.Context(), address, http.Header{"Content-Type": {"text/xml"}}, body); err != nil {
			b.Fatal(err)
		}
	}
}
