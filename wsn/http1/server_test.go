package http1

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/wsn/waittest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t testing.TB) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func dial(t testing.TB, l net.Listener) *net.TCPConn {
	c, err := net.Dial("tcp", l.Addr().String())
	check(t, err)
	check(t, c.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() { c.Close() })
	return c.(*net.TCPConn)
}

type server interface {
	Serve(net.Listener) error
	Close() error
}

func run(t testing.TB, s server, l net.Listener) net.Listener {
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := s.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			t.Error(err)
		}
	})
	t.Cleanup(func() { s.Close(); serving.Wait() })
	return l
}

func withLane(full *http.Server) *Server {
	full.ErrorLog = log.New(io.Discard, "", 0)
	return NewServer(full, func(path string) bool { return path != "/full" })
}

func onLane(w http.ResponseWriter) bool {
	_, ok := w.(*response)
	return ok
}

func post(path, body string, fields ...string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n%s\r\n%s", path, len(body), strings.Join(append(fields, ""), "\r\n"), body)
}

func manners(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/unread":
		http.Error(w, "no", http.StatusForbidden)
	case "/none":
		w.WriteHeader(http.StatusNoContent)
		fmt.Fprint(w, "dropped")
	case "/long":
		fmt.Fprint(w, "<html>", strings.Repeat("x", 3000))
		fmt.Fprint(w, strings.Repeat("y", 9000))
	case "/flush":
		w.Header().Set("Early", "1")
		w.WriteHeader(http.StatusAccepted)
		w.Header().Set("Late", "1")
		fmt.Fprint(w, http.NewResponseController(w).Flush())
	case "/short", "/over":
		w.Header().Set("Content-Length", "3")
		fmt.Fprint(w, "ab")
		fmt.Fprint(w, strings.TrimPrefix(r.URL.Path, "/short"))
	case "/close":
		w.Header().Set("Connection", "close")
	case "/late":
		_ = http.NewResponseController(w).SetWriteDeadline(time.Unix(1, 0))
	case "/panic":
		panic("oops")
	default:
		body, err := io.ReadAll(r.Body)
		if err != nil { // the lane says so by itself, and net/http closes without a word
			w.Header().Set("Connection", "close")
		}
		header := r.Header.Clone()
		header.Del("Content-Length")
		fmt.Fprintf(w, "%s %s %s %v %d %q %v", r.Method, r.Host, r.URL, header, r.ContentLength, body, err)
		r.URL.Path, r.Host = "/changed", "changed"
	}
}

// replies sends all of requests, and describes what comes back until the connection ends.
func replies(t *testing.T, l net.Listener, requests string) (all []string) {
	c := dial(t, l)
	_, err := io.WriteString(c, requests)
	check(t, errors.Join(err, c.CloseWrite()))
	for in := bufio.NewReader(c); ; {
		r, err := http.ReadResponse(in, nil)
		if err != nil {
			return all
		}
		body, err := io.ReadAll(r.Body)
		_, dated := r.Header["Date"]
		r.Header.Del("Date")
		all = append(all, fmt.Sprintln(r.Status, r.Header, dated, r.Close, r.TransferEncoding, string(body), err))
	}
}

func TestTheLaneAnswersAsNetHTTPDoes(t *testing.T) {
	var served atomic.Int64
	lane := run(t, withLane(&http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if onLane(w) {
			served.Add(1)
		}
		manners(w, r)
	})}), listen(t))
	full := run(t, &http.Server{Handler: http.HandlerFunc(manners), ErrorLog: log.New(io.Discard, "", 0)}, listen(t))
	plain := post("/", "one")
	for _, c := range []struct {
		requests string
		onLane   int64
	}{
		{plain + post("/", "a longer one") + post("/", "") + post("/?q", "x", "A: b", "a: c") + plain, 5},
		{plain + "\r\n" + plain, 2},
		{"\r\n" + plain, 0},
		{post("/", strings.Repeat("x", 9000)), 1},
		{post("/unread", plain) + plain, 2},
		{post("/none", "") + post("/long", "") + post("/flush", "") + plain, 4},
		{post("/short", "") + plain, 1},
		{post("/over", "") + plain, 1},
		{post("/close", "x") + plain, 1},
		{post("/", "x", "Connection: close") + plain, 1},
		{post("/late", "") + plain, 1},
		{plain + post("/panic", "") + plain, 2},
		{plain[:len(plain)-1], 1},
		{"POST /unread HTTP/1.1\r\nHost: h\r\nContent-Length: 1000000\r\n\r\n", 1},
		{plain + post("/full", "x") + plain, 1},
		{plain + "GET / HTTP/1.1\r\nHost: h\r\n\r\n" + plain, 1},
		{plain + post("/", "x", "Expect: 100-continue") + plain, 1},
		{plain + post("/", "1\r\nx\r\n0\r\n\r\n", "Transfer-Encoding: chunked") + plain, 1},
		{plain + post("/", "x", "Content-Length: 2"), 1},
		{plain + post("/", "x", "Bad name: x"), 1},
		{plain + post("/", "x", "Long: "+strings.Repeat("x", 5000)), 1},
		{strings.ReplaceAll(plain, "\r", ""), 0},
		{strings.Replace(plain, "1.1", "1.0", 1), 0},
		{strings.Replace(plain, "Host: h\r\n", "", 1), 0},
	} {
		if got, want := replies(t, lane, c.requests), replies(t, full, c.requests); !reflect.DeepEqual(got, want) {
			t.Errorf("%.200q:\n got %.300q\nwant %.300q", c.requests, got, want)
		}
		if n := served.Swap(0); n != c.onLane {
			t.Errorf("%.200q: the lane served %d, want %d", c.requests, n, c.onLane)
		}
	}
}

// Whatever is taken for a known head, net/http reads as the same request, with the same end.
func FuzzHead(f *testing.F) {
	f.Add([]byte(post("/a?b", "x", "A: b")), []byte(post("/a?b", "0123456789", "A: b")))
	for _, field := range []string{"content-length:1", " 1", "A: b\nContent-Length: 1", "Transfer-Encoding: chunked", "É: \xff"} {
		f.Add([]byte(post("/", "x", field)), []byte(post("/", "xy", field)))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		h := parseHead(first)
		for _, data := range [][]byte{first, second} {
			size, length, ok := h.match(data)
			if !ok {
				continue
			}
			in := bufio.NewReader(bytes.NewReader(data))
			want, err := http.ReadRequest(in)
			check(t, err)
			got := *h.request
			got.ContentLength, want.Body = length, nil
			want.Header.Del("Content-Length")
			if rest, _ := io.ReadAll(in); !reflect.DeepEqual(&got, want) || size != len(data)-len(rest) {
				t.Errorf("got %+v in %d bytes, want %+v in %d", got, size, want, len(data)-len(rest))
			}
		}
	})
}

func TestBothLanesHaveTLSAndTheContextOfTheirConnection(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	type key struct{}
	var entered atomic.Int64
	ended, closed := make(chan bool), make(chan bool, 2)
	l := run(t, withLane(&http.Server{
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
			return context.WithValue(ctx, key{}, entered.Add(1))
		},
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				closed <- true
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			context.AfterFunc(r.Context(), func() { ended <- true })
			fmt.Fprint(w, onLane(w), r.TLS.HandshakeComplete, r.Context().Value(key{}), r.Context().Err())
		}),
	}), tls.NewListener(listen(t), certified.TLS))
	for _, c := range [][2]string{{"/", "true true 1 <nil>"}, {"/full", "false true 1 <nil>"}} {
		r, err := certified.Client().Post("https://"+l.Addr().String()+c[0], "", strings.NewReader("x"))
		check(t, err)
		if body, _ := io.ReadAll(r.Body); string(body) != c[1] {
			t.Errorf("got %s, want %s", body, c[1])
		}
		waittest.Receive(t, "the end of the context", ended)
	}
	certified.Client().CloseIdleConnections()
	waittest.Receive(t, "the end of the connection", closed)
	if got := replies(t, l, post("/", "")); len(got) != 1 || !strings.Contains(got[0], "to an HTTPS server") {
		t.Errorf("without TLS: %q", got)
	}
	waittest.Receive(t, "the end of the connection", closed)
}

func TestTimeOutsEndAConnection(t *testing.T) {
	const soon, never = 20 * time.Millisecond, time.Hour
	plain := post("/", "body")
	for _, c := range []struct {
		head, body, idle time.Duration
		sent, want       string
	}{
		{soon, never, never, "", ""},
		{soon, never, never, plain[:17], ""},
		{soon, never, never, plain + plain[:17], ""},
		{never, soon, never, plain[:len(plain)-1], os.ErrDeadlineExceeded.Error()},
		{never, never, soon, plain, "200 OK"},
	} {
		full := &http.Server{Handler: http.HandlerFunc(manners), ReadHeaderTimeout: c.head, ReadTimeout: c.body, IdleTimeout: c.idle}
		conn := dial(t, run(t, withLane(full), listen(t)))
		_, _ = io.WriteString(conn, c.sent)
		if got, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) || !strings.Contains(string(got), c.want) {
			t.Errorf("%+v: %q, %v", c, got, err)
		}
	}
}

// timedListener reports the read deadlines of its connections.
type timedListener struct {
	net.Listener
	deadlines chan time.Time
}

type timedConn struct {
	net.Conn
	deadlines chan time.Time
}

func (l timedListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return timedConn{c, l.deadlines}, err
}

func (c timedConn) SetReadDeadline(t time.Time) error {
	c.deadlines <- t
	return c.Conn.SetReadDeadline(t)
}

func TestAHandoverGivesAHeadNoMoreTime(t *testing.T) {
	l := timedListener{listen(t), make(chan time.Time, 100)}
	run(t, withLane(&http.Server{Handler: http.HandlerFunc(manners), ReadHeaderTimeout: time.Hour}), l)
	replies(t, l, post("/full", ""))
	if forHead, forBody := <-l.deadlines, <-l.deadlines; forHead.IsZero() || !forBody.IsZero() {
		t.Errorf("the deadlines are %v and %v", forHead, forBody)
	}
}

func TestShutdownClosesTheIdleAndWaitsForTheBusy(t *testing.T) {
	entered, release := make(chan bool), make(chan bool)
	s := withLane(&http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		entered <- true
		<-release
	})})
	l := run(t, s, listen(t))
	idle, busy := dial(t, l), dial(t, l)
	_, _ = io.WriteString(busy, post("/", ""))
	waittest.Receive(t, "the request", entered)
	over, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Shutdown(over); !errors.Is(err, context.Canceled) {
		t.Errorf("with a request under way: %v", err)
	}
	_, err := io.ReadAll(idle)
	check(t, err)
	close(release)
	check(t, s.Shutdown(t.Context()))
	if got, err := io.ReadAll(busy); err != nil || !strings.Contains(string(got), "Connection: close") {
		t.Errorf("got %q, %v", got, err)
	}
}
