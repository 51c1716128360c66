package source

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/broker/internal/producer"
	"github.com/belfry-mq/belfry/broker/resource"
)

// errDenied marks a refusal that can only be for the credentials.
var errDenied = errors.New("the source refuses to let the broker in")

// explain puts the failure of a call to the device or the event service in plain words.
func (s *session) explain(address string, err error) error {
	switch {
	case errors.Is(err, producer.ErrDenied) && s.User == "":
		return fmt.Errorf("%w without a user and a password (%w)", errDenied, err)
	case errors.Is(err, producer.ErrDenied):
		return fmt.Errorf("%w: the password or the user %q is wrong, or that user may not use ONVIF (%w)", errDenied, s.User, err)
	}
	return s.explainAt(address, err)
}

// explainAt is explain for a call that may be denied for other reasons.
func (s *session) explainAt(address string, err error) error {
	if _, answered := errors.AsType[*producer.RefusalError](err); answered || errors.Is(err, outbound.ErrDenied) {
		return err
	}
	text, unsent := "nothing answers at "+hostOf(address), errors.Is(err, outbound.ErrUnsent)
	if !unsent {
		text = "no whole reply has come from " + hostOf(address)
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		err = fmt.Errorf("the name cannot be looked up: %s", lookup.Err)
	} else if call, ok := errors.AsType[*os.SyscallError](err); ok {
		err = call.Err
	} else if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("%s does not speak TLS: begin its address with http://", hostOf(address))
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of %s is not trusted, so give the broker its authority with --destination: %w", hostOf(address), err)
	}
	if hostOf(address) != hostOf(s.URL) && unsent {
		return fmt.Errorf("%s, where the source has sent the broker (%w): if it is behind NAT, set rewrite to all", text, err)
	}
	return fmt.Errorf("%s: %w", text, err)
}

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil {
		return u.Host
	}
	return ""
}

// explainRefusal is explain for a request to subscribe.
func (s *session) explainRefusal(err error) error {
	refusal, ok := errors.AsType[*producer.RefusalError](err)
	switch {
	case !ok || !refusal.Is(producer.ErrRefused) || refusal.Is(producer.ErrDenied):
		return s.explain(s.events, err)
	case refusal.Fault() == nil && s.record.Kind == Kind_KIND_UNKNOWN:
		return fmt.Errorf("what answers at %s is neither an ONVIF device nor a WS-Notification producer: check the port and the path, and that ONVIF is switched on in the device (%w)", access.WithoutSecrets(s.URL), err)
	case s.isDevice():
		return fmt.Errorf("the device gives no subscription: all may be taken, or it may not %s (%w)",
			map[string]string{resource.Pull: "take pulls", resource.Push: "push"}[s.mode()], err)
	}
	return fmt.Errorf("the producer gives no subscription: %w", err)
}

// checkConsumer says if the source could not reach the broker.
func (s *session) checkConsumer() error {
	isLoopback := func(address string) bool {
		host := (&url.URL{Host: hostOf(address)}).Hostname()
		ip, _ := netip.ParseAddr(host)
		return host == "localhost" || ip.IsLoopback()
	}
	if s.Callback == "" && isLoopback(s.consumer()) && !isLoopback(s.URL) {
		return fmt.Errorf("the source is to push, and cannot reach the broker at %s: give it a callback, or the node --advertise-url", hostOf(s.consumer()))
	}
	return nil
}
