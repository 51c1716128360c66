package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	requestTimeout = 30 * time.Second
	maxReplyBytes  = 1 << 20
)

// connection POSTs to one URL over one kept connection. net/http's client costs
// three times the processor time, which it would take from a broker on the same machine.
type connection struct {
	url     *url.URL
	tls     *tls.Config
	head    []byte // of each request, up to the value of Content-Length
	request []byte
	conn    net.Conn
	reader  *bufio.Reader
}

// newConnection takes a URL that the SDK has accepted.
func newConnection(endpoint string, header http.Header, secure *tls.Config) *connection {
	u, _ := url.Parse(endpoint)
	if password, _ := u.User.Password(); u.User != nil {
		(&http.Request{Header: header}).SetBasicAuth(u.User.Username(), password)
	}
	var head bytes.Buffer
	fmt.Fprintf(&head, "POST %s HTTP/1.1\r\nHost: %s\r\n", u.RequestURI(), u.Host)
	_ = header.Write(&head) // a Buffer takes everything
	head.WriteString("Content-Length: ")
	return &connection{url: u, tls: secure, head: head.Bytes()}
}

func (c *connection) open() (err error) {
	if c.conn != nil {
		return nil
	}
	dialer, address := &net.Dialer{Timeout: requestTimeout}, net.JoinHostPort(c.url.Hostname(), cmp.Or(c.url.Port(), c.url.Scheme))
	if c.url.Scheme == "https" {
		c.conn, err = (&tls.Dialer{NetDialer: dialer, Config: c.tls}).Dial("tcp", address)
	} else {
		c.conn, err = dialer.Dial("tcp", address)
	}
	c.reader = bufio.NewReader(c.conn)
	return err
}

func (c *connection) close() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

func (c *connection) post(body []byte) (response *http.Response, reply []byte, err error) {
	defer func() {
		if err != nil || response.Close || len(reply) == maxReplyBytes {
			c.close()
		}
	}()
	c.request = strconv.AppendInt(append(c.request[:0], c.head...), int64(len(body)), 10)
	c.request = append(append(c.request, "\r\n\r\n"...), body...)
	if err := c.conn.SetDeadline(time.Now().Add(requestTimeout)); err != nil {
		return nil, nil, err
	}
	_, writeErr := c.conn.Write(c.request)
	// A refusal may have come before the request was all written.
	if response, err = http.ReadResponse(c.reader, nil); err != nil {
		return nil, nil, cmp.Or(writeErr, err)
	}
	defer response.Body.Close()
	if response.ContentLength != 0 {
		reply, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	}
	return response, reply, err
}
