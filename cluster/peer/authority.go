package peer

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"errors"
	"time"
)

const (
	// clockSlack is how far a peer's clock may be behind the signer's.
	clockSlack = 24 * time.Hour
	forEver    = 100 * 365 * 24 * time.Hour
)

// IDOf returns the id of the node that has a key. So nobody can pose as a node
// without its data folder, not even with the join token.
func IDOf(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:16])
}

// NewAuthority returns that of a new overlay.
func NewAuthority(overlay string, seed []byte) (*Authority, error) {
	certificate, err := selfSigned(overlay, ed25519.NewKeyFromSeed(seed))
	return &Authority{Certificate: certificate, Seed: seed}, err
}

func selfSigned(overlay string, key ed25519.PrivateKey) ([]byte, error) {
	own := template(overlay, "authority", forEver)
	own.IsCA, own.BasicConstraintsValid, own.KeyUsage = true, true, own.KeyUsage|x509.KeyUsageCertSign
	return x509.CreateCertificate(rand.Reader, own, own, key.Public(), key)
}

// Sign returns the credentials of the node that has a key.
func (x *Authority) Sign(key ed25519.PublicKey, lifetime time.Duration) (*Credentials, error) {
	own, err := x509.ParseCertificate(x.Certificate)
	if err != nil {
		return nil, err
	}
	if len(key) != ed25519.PublicKeySize {
		return nil, errors.New("a node's key must be Ed25519")
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template(overlayOf(own), IDOf(key), lifetime), own, key, ed25519.NewKeyFromSeed(x.Seed))
	return &Credentials{Certificate: certificate, Authority: x.Certificate}, err
}

func template(overlay, name string, lifetime time.Duration) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{overlay}, CommonName: name},
		NotBefore: now.Add(-clockSlack), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature,
	}
}

func overlayOf(certificate *x509.Certificate) string {
	if names := certificate.Subject.Organization; len(names) > 0 {
		return names[0]
	}
	return ""
}

// Life returns when the certificate was signed and when it ends, or zero times if it is unreadable.
func (x *Credentials) Life() (signed, ends time.Time) {
	certificate, err := x509.ParseCertificate(x.GetCertificate())
	if err != nil {
		return signed, ends
	}
	return certificate.NotBefore.Add(clockSlack), certificate.NotAfter
}
