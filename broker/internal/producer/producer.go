// Package producer lets the broker be the client of a device or of another producer. It signs
// in, goes by the other's clock, and tells a refusal from a failure that may pass.
package producer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/icholy/digest"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/http1"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Producer is one, as the broker knows it. It may be called by several at once.
type Producer struct {
	Client *outbound.Client
	// Random returns so many random bytes.
	Random func(n int) []byte
	Now    func() time.Time
	Credentials

	mu sync.Mutex
	// ahead is by how much its clock is. Once it has told the time, the Date of its replies no longer counts.
	ahead time.Duration
	told  bool
	// challenge is the latest for HTTP Digest, answered how often it has been, and proven whether with success.
	challenge *digest.Challenge
	answered  int
	proven    bool
}

// Call is one request.
type Call struct {
	// To is what the request says, and Address where it is sent, if that is elsewhere.
	To      wsn.Endpoint
	Address string
	Manner  *home.Manner
	Body    soap.Body
	// ID is optional.
	ID      string
	Timeout time.Duration
	// Unsigned leaves the credentials out.
	Unsigned bool
}

// Reply is whatever has come back.
type Reply struct {
	*http.Response
	Doc []byte
	// Envelope has no Body if Doc is none.
	*soap.Envelope
	unreadable error
}

const maxReplyBytes = 8 << 20

var readReply = http1.UpTo(maxReplyBytes)

// ErrCut is that of a request whose connection has closed without a word.
var ErrCut = errors.New("the connection was closed with no reply")

// Send makes a call. It makes it once more if the producer has said how to sign in, or what time it is.
func (p *Producer) Send(ctx context.Context, call Call) (*Reply, error) {
	reply, learnt, err := p.send(ctx, call)
	if err == nil && learnt && !call.Unsigned && p.User != "" && reply.denies() {
		reply, _, err = p.send(ctx, call)
	}
	return reply, err
}

func (p *Producer) send(ctx context.Context, call Call) (_ *Reply, learnt bool, err error) {
	address := cmp.Or(call.Address, call.To.Address)
	envelope, header := call.Manner.Envelope(&call.To, call.Body, cmp.Or(call.ID, soap.UUID([16]byte(p.Random(16))))), http.Header{}
	envelope.Header.To = cmp.Or(call.To.Address, address)
	envelope.SetRequestHeaders(header)
	if !call.Unsigned {
		p.sign(envelope, header, address)
	}
	response, doc, err := p.Client.Do(ctx, outbound.Request{
		Method: http.MethodPost, Address: address, Header: header, Body: envelope.Bytes(), Timeout: call.Timeout, Read: readReply,
		Once: true, // or it could make two subscriptions, or use a nonce twice
	})
	switch {
	case response == nil && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)) && !errors.Is(err, outbound.ErrUnsent):
		return nil, false, ErrCut
	case err != nil:
		return nil, false, err
	}
	reply := &Reply{Response: response, Doc: doc}
	reply.Envelope, reply.unreadable = soap.Read(doc, response.Header.Get("Content-Type"), soap.Limits{ONVIF: true, FromDevice: true})
	return reply, p.learn(response), nil
}

// Ask is Send for a call whose response must be an R. Any other reply is a *RefusalError.
func Ask[R soap.Body](ctx context.Context, p *Producer, call Call) (none R, _ *Reply, err error) {
	operation := call.Body.Operation()
	reply, err := p.Send(ctx, call)
	if err != nil {
		return none, nil, fmt.Errorf("%s: %w", operation, err)
	} else if body, ok := reply.Envelope.Body.(R); ok && body.Operation() == operation+"Response" {
		return body, reply, nil
	}
	return none, reply, &RefusalError{operation, reply, p.Password}
}
