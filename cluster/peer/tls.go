package peer

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// A connection is for members or for greetings. The number is the version of
// everything that peers send.
const (
	memberProtocol   = "belfry/1"
	greetingProtocol = "belfry-greeting/1"
)

const handshakeTimeout = 5 * time.Second

// identity is what a node shows and trusts. It never changes.
type identity struct {
	overlay     string // empty until the node is a member
	certificate tls.Certificate
	authority   *x509.CertPool
	// authorityID tells an overlay from one that was restored from its backup, and has its name.
	authorityID []byte
}

// SetCredentials has new connections use these.
func (n *Network) SetCredentials(c *Credentials) error {
	authority, err := x509.ParseCertificate(c.GetAuthority())
	if err != nil {
		return fmt.Errorf("read the overlay's authority: %w", err)
	}
	id := &identity{overlayOf(authority), tls.Certificate{Certificate: [][]byte{c.Certificate}, PrivateKey: n.config.Key}, x509.NewCertPool(), authority.SubjectKeyId}
	id.authority.AddCert(authority)
	n.identity.Store(id)
	return nil
}

// OtherOverlay is the error of meeting a node that belongs to another overlay.
type OtherOverlay struct{ Ours, Theirs string }

func (e OtherOverlay) Error() string {
	if e.Ours == e.Theirs {
		return fmt.Sprintf("it belongs to another overlay of the name %s: one of the two has been restored from a backup", e.Ours)
	}
	return fmt.Sprintf("it belongs to the overlay %s, and this node's data folder to %s", e.Theirs, e.Ours)
}

// foreign returns an OtherOverlay if both ends are members, and not of the same.
func (id *identity) foreign(state tls.ConnectionState) error {
	if len(state.PeerCertificates) == 0 {
		return nil
	}
	theirs, signer := overlayOf(state.PeerCertificates[0]), state.PeerCertificates[0].AuthorityKeyId
	if id.overlay != "" && theirs != "" && (theirs != id.overlay || !slices.Equal(signer, id.authorityID)) {
		return OtherOverlay{id.overlay, theirs}
	}
	return nil
}

// verify takes the place of the usual check of a host name: a node has an id instead.
func (id *identity) verify(state tls.ConnectionState) error {
	switch state.NegotiatedProtocol {
	case greetingProtocol: // the token is checked next
		return id.foreign(state)
	case memberProtocol:
	default:
		return errNotPeer
	}
	if len(state.PeerCertificates) == 0 {
		return errors.New("it showed no certificate")
	}
	if err := id.foreign(state); err != nil {
		return err
	}
	_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: id.authority, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	return err
}

func (id *identity) tls(protocol string) *tls.Config {
	config := &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol}, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{id.certificate}, InsecureSkipVerify: true, VerifyConnection: id.verify,
	}
	if protocol != greetingProtocol {
		config.ClientAuth = tls.RequireAnyClientCert
	}
	return config
}

// The reasons for which an address cannot be talked to at all.
var (
	errNotPeer = Refusal("it is no Belfry peer port: give a node's --peer-listen address, and not its --listen")
	errVersion = Refusal("it speaks another version of the peer protocol than " + memberProtocol + ": run the same release of Belfry on both")
)

// dial returns a connection whose deadline the caller must lift.
func (n *Network) dial(ctx context.Context, address, protocol string) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	raw, err := n.config.Dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(raw, n.identity.Load().tls(protocol))
	if err = errors.Join(conn.SetDeadline(time.Now().Add(handshakeTimeout)), conn.HandshakeContext(ctx)); err == nil {
		return conn, nil
	}
	_ = raw.Close()
	switch {
	case errors.As(err, new(tls.RecordHeaderError)):
		err = errNotPeer
	case strings.Contains(err.Error(), "no application protocol"): // the alert has no exported type
		err = errVersion
	}
	return nil, err
}

// accept is dial for a connection that has come in.
func (n *Network) accept(raw net.Conn) (*tls.Conn, error) {
	conn := tls.Server(raw, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.Contains(hello.SupportedProtos, greetingProtocol) {
			return n.identity.Load().tls(greetingProtocol), nil
		}
		return n.identity.Load().tls(memberProtocol), nil
	}})
	return conn, errors.Join(conn.SetDeadline(time.Now().Add(handshakeTimeout)), conn.HandshakeContext(n.ctx))
}
