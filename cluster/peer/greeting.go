package peer

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
)

// A greeting is one request between nodes that need have nothing in common but
// the join token. Each proves that it has the token without showing it. A proof
// is bound to its TLS connection, so whoever sits in between cannot pass it on.

// Greetings is the service that takes them. Its streams have no Node.
const Greetings = "greetings"

// greetingTimeout leaves the other end time to ask the manager. A reply that keeps moving may take longer.
const greetingTimeout = 15 * time.Second

// ErrWrongToken is the error of a greeting between nodes whose tokens differ.
var ErrWrongToken = Refusal("it has another join token: give every node the same secret in its --token-file")

// stretch makes each guess at a token costly.
func stretch(token string) ([]byte, error) {
	return pbkdf2.Key(sha256.New, token, []byte("belfry join token"), 50_000, sha256.Size)
}

func (n *Network) proof(conn *tls.Conn, side string) (*Proof, error) {
	state := conn.ConnectionState()
	binding, err := state.ExportKeyingMaterial("EXPERIMENTAL belfry "+side, nil, sha256.Size)
	mac := hmac.New(sha256.New, n.secret)
	mac.Write(binding)
	return &Proof{Mac: mac.Sum(nil)}, err
}

// Greet sends a request to whichever node is at an address.
func (n *Network) Greet(ctx context.Context, address string, request, reply proto.Message) error {
	conn, err := n.dial(ctx, address, greetingProtocol)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	ours, err1 := n.proof(conn, "caller")
	want, err2 := n.proof(conn, "callee")
	theirs := new(Proof)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	// The caller goes first, so that a passer-by gets nothing to try guesses on.
	if err := exchange(conn, ours, theirs, smallFrameBytes); err != nil {
		return err
	}
	if !hmac.Equal(theirs.Mac, want.Mac) {
		return ErrWrongToken
	}
	if err := conn.SetDeadline(time.Now().Add(greetingTimeout)); err != nil {
		return err
	}
	return exchange(patient{conn}, request, reply, maxFrameBytes)
}

// patient is a connection whose deadline moves on with its bytes.
type patient struct{ net.Conn }

func (p patient) Read(data []byte) (int, error) {
	n, err := p.Conn.Read(data)
	return n, cmp.Or(err, p.SetDeadline(time.Now().Add(greetingTimeout)))
}

func (p patient) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, 16<<10) {
		n, err := p.Conn.Write(piece)
		if written += n; err != nil {
			return written, err
		}
		_ = p.SetDeadline(time.Now().Add(greetingTimeout)) // or the next write fails
	}
	return written, nil
}

// greeted is the other end of Greet.
func (n *Network) greeted(conn *tls.Conn) error {
	want, err1 := n.proof(conn, "caller")
	ours, err2 := n.proof(conn, "callee")
	theirs := new(Proof)
	if err := errors.Join(err1, err2, receive(conn, theirs, smallFrameBytes)); err != nil {
		return err
	}
	if !hmac.Equal(theirs.Mac, want.Mac) {
		return errors.Join(ErrWrongToken, respond(conn, nil, ErrWrongToken))
	}
	if err := errors.Join(respond(conn, ours, nil), conn.SetDeadline(time.Now().Add(greetingTimeout))); err != nil {
		return err
	}
	if !n.offer(Greetings, &Stream{Conn: patient{conn}}) {
		return errors.New("this node is starting or stopping")
	}
	return nil
}
