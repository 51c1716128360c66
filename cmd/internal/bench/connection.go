package bench

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/belfry-mq/belfry/wsn/http1"
)

const (
	requestTimeout = 30 * time.Second
	maxReplyBytes  = 1 << 20
)

// connection POSTs to one URL over one kept connection. net/http's client costs
// three times the processor time, which it would take from a broker on the same machine.
type connection struct {
	url  *url.URL
	tls  *tls.Config
	head []byte
	conn *http1.Conn
}

// newConnection takes a URL that the SDK has accepted.
func newConnection(endpoint string, header http.Header, config *tls.Config) *connection {
	u, _ := url.Parse(endpoint)
	if password, _ := u.User.Password(); u.User != nil {
		(&http.Request{Header: header}).SetBasicAuth(u.User.Username(), password)
	}
	return &connection{url: u, tls: config, head: http1.AppendHead(nil, http.MethodPost, u.RequestURI(), u.Host, header)}
}

func (c *connection) open() error {
	if c.conn != nil {
		return nil
	}
	dialer := &net.Dialer{Timeout: requestTimeout}
	dial := dialer.Dial
	if c.url.Scheme == "https" {
		dial = (&tls.Dialer{NetDialer: dialer, Config: c.tls}).Dial
	}
	conn, err := dial("tcp", net.JoinHostPort(c.url.Hostname(), cmp.Or(c.url.Port(), c.url.Scheme)))
	if err == nil {
		c.conn = http1.NewConn(conn)
	}
	return err
}

func (c *connection) close() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

func (c *connection) post(body []byte) (*http.Response, []byte, error) {
	_ = c.conn.SetDeadline(time.Now().Add(requestTimeout)) // or the request fails too
	response, reply, err := c.conn.Exchange(c.head, body, http1.UpTo(maxReplyBytes))
	if !c.conn.Reusable() {
		c.close()
	}
	return response, reply, err
}
