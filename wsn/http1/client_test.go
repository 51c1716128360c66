package http1

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/belfry-mq/belfry/wsn/waittest"
)

const accepted202 = "HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n"

var someHead = AppendHead(nil, http.MethodPost, "/", "h", nil)

// scripted is a connection to a server that says what it is told to.
type scripted struct {
	net.Conn
	says io.Reader
}

func (s *scripted) Read(p []byte) (int, error)  { return s.says.Read(p) }
func (s *scripted) Write(p []byte) (int, error) { return len(p), nil }

func outcome(c *Conn, body []byte) string {
	response, reply, err := c.Exchange(someHead, body, UpTo(10))
	if response == nil {
		return fmt.Sprintf("%v, answered %v", err, c.Answered())
	}
	return fmt.Sprintf("%d %q %v, reusable %v", response.StatusCode, reply, err, c.Reusable())
}

func TestReplies(t *testing.T) {
	server := new(scripted)
	conn := NewConn(server)
	for _, c := range [][2]string{
		{accepted202, `202 "" <nil>, reusable true`},
		{accepted202 + "stray", `202 "" <nil>, reusable false`},
		{"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n", `204 "" <nil>, reusable true`},
		{"HTTP/1.1 101 Switching Protocols\r\n\r\n", `101 "" <nil>, reusable false`},
		{"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\nA: b\r\n\r\n", `200 "ab" <nil>, reusable true`},
		{"HTTP/1.1 500 No\r\nContent-Length: 2\r\nConnection: close\r\n\r\nab", `500 "ab" <nil>, reusable false`},
		{"HTTP/1.0 200 OK\r\n\r\nab", `200 "ab" <nil>, reusable false`},
		{"HTTP/1.1 200 OK\r\nContent-Length: 11\r\n\r\n0123456789x", `200 "0123456789" the reply is too long, reusable false`},
		{"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nab", `200 "ab" unexpected EOF, reusable false`},
		{strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 3000), errLongHead.Error() + ", answered true"},
		{"HTTP/1.1 200 OK\r\n", "unexpected EOF, answered true"},
		{"", "EOF, answered false"},
	} {
		for range 2 { // since a reply may be remembered
			server.says = strings.NewReader(c[0])
			if got := outcome(conn, nil); got != c[1] {
				t.Errorf("%.80q: got %s, want %s", c[0], got, c[1])
			}
			if !conn.Reusable() {
				conn = NewConn(server)
			}
		}
	}
}

// However the reply before it came, a reply is read as on a new connection.
func FuzzReply(f *testing.F) {
	f.Add(accepted202, accepted202, false)
	f.Add(accepted202, "H", true)
	f.Fuzz(func(t *testing.T, first, second string, slowly bool) {
		server := &scripted{says: strings.NewReader(first)}
		if slowly {
			server.says = iotest.OneByteReader(server.says)
		}
		used := NewConn(server)
		if outcome(used, nil); !used.Reusable() {
			return
		}
		server.says = strings.NewReader(second)
		if got, want := outcome(used, nil), outcome(NewConn(&scripted{says: strings.NewReader(second)}), nil); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func pair(t *testing.T) (client, server net.Conn) {
	l := listen(t)
	client = dial(t, l)
	server, err := l.Accept()
	check(t, err)
	t.Cleanup(func() { server.Close() })
	return client, server
}

func TestAnEarlyReplyEndsALargeRequest(t *testing.T) {
	client, server := pair(t)
	_, _ = io.WriteString(server, "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
	if got := outcome(NewConn(client), make([]byte, 32<<20)); got != `413 "" <nil>, reusable false` {
		t.Error(got)
	}
}

func TestAConnectionIsQuietUntilTheServerSpeaksOrCloses(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	trust := certified.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	trust.ServerName = "example.com"
	for _, kind := range []string{"socket", "TLS", "other"} {
		for _, disturb := range []func(net.Conn){
			func(c net.Conn) { _, _ = io.WriteString(c, accepted202) },
			func(c net.Conn) { c.Close() },
		} {
			client, server := pair(t)
			switch kind {
			case "TLS":
				client, server = tls.Client(client, trust), tls.Server(server, certified.TLS)
			case "other":
				client = struct{ net.Conn }{client}
			}
			conn, in := NewConn(client), bufio.NewReader(server)
			for _, size := range []int{1, 10 * smallRequest} {
				received := make(chan int64, 1)
				go func() {
					defer close(received)
					if r, err := http.ReadRequest(in); err == nil {
						n, _ := io.Copy(io.Discard, r.Body)
						_, _ = io.WriteString(server, accepted202)
						received <- n
					}
				}()
				if got := outcome(conn, make([]byte, size)); <-received != int64(size) || !conn.Reusable() || !conn.Quiet() {
					t.Fatalf("%s, %d bytes: %s", kind, size, got)
				}
			}
			disturb(server)
			waittest.For(t, "the disturbance to be noticed", func() bool { return !conn.Quiet() })
		}
	}
}
