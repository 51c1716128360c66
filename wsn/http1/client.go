package http1

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/belfry-mq/belfry/wsn/buffers"
)

const (
	// maxReplyHead includes the informational replies before the final one.
	maxReplyHead = 64 << 10
	// smallRequest fits into any socket's buffers, so its writing cannot wait for the server.
	smallRequest = 16 << 10
	// writeGrace is how long a request may still be written once it has been answered.
	writeGrace = 50 * time.Millisecond
	// glance is how long a connection is listened to if the system cannot be asked about it.
	glance = 100 * time.Microsecond
)

var errLongHead = fmt.Errorf("the head of the reply is longer than %d bytes", maxReplyHead)

// AppendHead appends the head of a POST or a GET, for [Conn.Exchange] to complete. The target is as in the request line.
func AppendHead(dst []byte, method, target, host string, header http.Header) []byte {
	dst = append(append(append(append(dst, method...), ' '), target...), " HTTP/1.1\r\n"...)
	head := bytes.NewBuffer(appendField(dst, "Host", host))
	_ = header.WriteSubset(head, framing) // a Buffer takes everything
	return head.Bytes()
}

// Conn is a client's connection, for one request at a time. Its user sets a deadline before each.
type Conn struct {
	net.Conn
	limited            io.LimitedReader
	in                 *bufio.Reader
	answered, reusable bool
	// usual is the latest reply that was a success without a body, and usualHead its bytes.
	usual     *http.Response
	usualHead []byte
}

// NewConn takes charge of a connection.
func NewConn(raw net.Conn) *Conn {
	c := &Conn{Conn: raw, limited: io.LimitedReader{R: raw}}
	c.in = bufio.NewReader(&c.limited)
	return c
}

// A Reader reads the body of a reply. It returns an error unless it has come to the end.
type Reader func(body io.Reader) ([]byte, error)

// ErrLongBody is the error of a Reader from UpTo.
var ErrLongBody = errors.New("the reply is too long")

// UpTo returns a Reader of no more than so many bytes.
func UpTo(limit int64) Reader {
	return func(body io.Reader) ([]byte, error) {
		reply, err := io.ReadAll(io.LimitReader(body, limit+1))
		if int64(len(reply)) > limit {
			return reply[:limit], ErrLongBody
		}
		return reply, err
	}
}

// Exchange returns the response to a request, with what read gives of its body, and read's error.
// The response of a success is shared, and must not be changed. Neither head nor body is used after it has returned.
func (c *Conn) Exchange(head, body []byte, read Reader) (response *http.Response, reply []byte, err error) {
	buffer := buffers.Get(len(head) + 64 + min(len(body), smallRequest))
	defer buffer.Free()
	start := append(appendLength(append(buffer.B, head...), int64(len(body))), crlf...)
	var writeErr error
	if len(start)+len(body) <= smallRequest {
		_, writeErr = c.Write(append(start, body...))
		response, reply, err = c.receive(read) // a refusal may be why the writing has failed
	} else {
		wait := c.writeAside(net.Buffers{start, body})
		response, reply, err = c.receive(read)
		writeErr = wait()
	}
	if writeErr != nil {
		c.reusable = false
		_ = c.socket().Close() // or TLS would wait to write its farewell
	}
	return response, reply, err
}

// writeAside writes beside the reading, since a server may answer early and read no further.
func (c *Conn) writeAside(request net.Buffers) (wait func() error) {
	written := make(chan error, 1)
	go func() {
		_, err := request.WriteTo(c.Conn)
		written <- err
	}()
	return func() error {
		select {
		case err := <-written:
			return err
		default:
			_ = c.SetWriteDeadline(time.Now().Add(writeGrace)) // or it is closed, which ends the writing too
			return <-written
		}
	}
}

func (c *Conn) receive(read Reader) (response *http.Response, reply []byte, err error) {
	c.limited.N, c.reusable = maxReplyHead, false
	_, err = c.in.Peek(1)
	if c.answered = err == nil; err != nil {
		return nil, nil, err
	}
	if response, err = c.readHead(); err != nil {
		return nil, nil, err
	}
	if response.Body != http.NoBody {
		c.limited.N = math.MaxInt64
		reply, err = read(response.Body)
	}
	c.reusable = err == nil && !response.Close && response.StatusCode >= http.StatusOK && c.in.Buffered() == 0
	return response, reply, err
}

func (c *Conn) readHead() (*http.Response, error) {
	data, _ := c.in.Peek(c.in.Buffered())
	if c.usual != nil && bytes.Equal(data, c.usualHead) {
		_, _ = c.in.Discard(len(data))
		return c.usual, nil
	}
	c.usual, c.usualHead = nil, append(c.usualHead[:0], data...)
	for room := c.limited.N; ; {
		response, err := http.ReadResponse(c.in, nil)
		switch {
		case err != nil && c.limited.N == 0:
			return nil, errLongHead
		case err != nil:
			return nil, err
		case response.StatusCode/100 == 1 && response.StatusCode != http.StatusSwitchingProtocols:
			continue
		}
		wasAll := c.limited.N == room && c.in.Buffered() == 0
		if wasAll && response.StatusCode/100 == 2 && response.Body == http.NoBody {
			c.usual = response
		}
		return response, nil
	}
}

// Answered reports whether any byte came in reply to the latest request.
func (c *Conn) Answered() bool { return c.answered }

// Reusable reports whether the latest exchange has left the connection fit for another.
func (c *Conn) Reusable() bool { return c.reusable }

// Quiet reports whether the server has neither closed the connection nor sent anything since
// its last reply. Such bytes would pass for the reply to the next request.
func (c *Conn) Quiet() bool {
	socket := c.socket()
	switch has, known := hasInput(socket); {
	case !known:
		return c.silentUntil(time.Now().Add(glance))
	case has:
		return false
	}
	// TLS may have read ahead, and gives that up even past a deadline.
	return socket == c.Conn || c.silentUntil(time.Unix(1, 0))
}

func (c *Conn) silentUntil(deadline time.Time) bool {
	_ = c.SetReadDeadline(deadline) // or the read fails too
	c.limited.N = 1
	_, err := c.in.Peek(1)
	_ = c.SetReadDeadline(time.Time{})
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// socket returns what is beneath any TLS.
func (c *Conn) socket() net.Conn {
	for conn := c.Conn; ; {
		secure, ok := conn.(*tls.Conn)
		if !ok {
			return conn
		}
		conn = secure.NetConn()
	}
}
