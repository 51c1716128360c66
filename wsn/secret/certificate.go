package secret

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
)

// ReadAuthorities returns the certificates in a PEM file.
func ReadAuthorities(path string) (*x509.CertPool, error) {
	text, err := ReadFile(path)
	pool := x509.NewCertPool()
	if err == nil && !pool.AppendCertsFromPEM([]byte(text)) {
		err = fmt.Errorf("%s has no certificate in PEM", path)
	}
	return pool, err
}

// ReadKeyPair returns a certificate in PEM with its key. That is in the same file, if no other is named.
func ReadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := ReadFile(certFile)
	key, keyErr := ReadFile(cmp.Or(keyFile, certFile))
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return KeyPair(cert, key)
}

var encrypted = regexp.MustCompile(`BEGIN ENCRYPTED PRIVATE KEY|Proc-Type: *4,ENCRYPTED`)

// KeyPair is ReadKeyPair for the files' texts.
func KeyPair(cert, key string) (tls.Certificate, error) {
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil && encrypted.MatchString(key) {
		err = errors.New(`the key has a passphrase: make a copy without one, as "openssl pkey -in KEY -out COPY" does`)
	}
	return pair, err
}

// Rejected reports whether the other end has broken off a TLS handshake over this one's certificate.
// Package tls exports no type for an alert that it has received.
func Rejected(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" && strings.Contains(op.Err.Error(), "certificate")
}
