package rig

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

// Keys is what a client needs for a node that has TLS and accounts.
type Keys struct {
	TLS        *tls.Config
	AdminToken string
}

// StartSecure is StartLone with both.
func StartSecure(ctx context.Context, binary string, ports *Ports) (*Lone, Keys, error) {
	keys := Keys{&tls.Config{RootCAs: x509.NewCertPool()}, rand.Text()}
	n, err := startLone(ctx, binary, ports, nil, func(n *Lone) error {
		certificate, token := n.Data+".pem", n.Data+".token"
		text, err := SelfSigned(n.Name)
		keys.TLS.RootCAs.AppendCertsFromPEM(text)
		n.URL, n.client = strings.Replace(n.URL, "http", "https", 1), &http.Client{Transport: &http.Transport{TLSClientConfig: keys.TLS}}
		n.command = append(n.command, "--tls-cert", certificate, "--tls-key", certificate, "--admin-token-file", token)
		return errors.Join(err, os.WriteFile(certificate, text, 0o600), os.WriteFile(token, []byte(keys.AdminToken), 0o600))
	})
	return n, keys, err
}

// SelfSigned returns a certificate for 127.0.0.1 and its key, in PEM. That is also its own authority.
func SelfSigned(name string) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	c := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().AddDate(1, 0, 0), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	certificate, signErr := x509.CreateCertificate(rand.Reader, c, c, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...),
		errors.Join(signErr, keyErr)
}
