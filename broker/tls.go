package broker

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/wsn/secret"
)

func (a *Access) readTLS() (*tls.Config, error) {
	if a.CertFile == "" || a.KeyFile == "" {
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	pair, err := secret.ReadKeyPair(a.CertFile, a.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("read the certificate %s and its key %s: %w", a.CertFile, a.KeyFile, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	if a.ClientCAFile == "" {
		return config, nil
	}
	config.ClientAuth = tls.VerifyClientCertIfGiven
	if config.ClientCAs, err = secret.ReadAuthorities(a.ClientCAFile); err != nil {
		return nil, fmt.Errorf("read the clients' authorities: %w", err)
	}
	return config, nil
}

// tlsFiles follows the files of the client port. While they are wrong, as between the writing of two, the former stay in use.
type tlsFiles struct {
	access Access
	log    *slog.Logger

	mu     sync.Mutex
	config *tls.Config
	stamp  string
}

func (f *tlsFiles) current(*tls.ClientHelloInfo) (*tls.Config, error) {
	stamp := ""
	for _, path := range []string{f.access.CertFile, f.access.KeyFile, f.access.ClientCAFile} {
		if info, err := os.Stat(path); err == nil {
			stamp += fmt.Sprintln(info.ModTime(), info.Size())
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if stamp == f.stamp && f.config != nil {
		return f.config, nil
	}
	config, err := f.access.readTLS()
	switch f.stamp = stamp; {
	case err == nil:
		f.log.Info("serving a certificate", "subject", config.Certificates[0].Leaf.Subject.String(), "until", config.Certificates[0].Leaf.NotAfter)
		f.config = config
	case f.config == nil:
		return nil, err
	default:
		f.log.Warn("keeping the former certificate", "cause", err)
	}
	return f.config, nil
}

// clientCertificateEnd returns when that of the client port ends, or the zero time without TLS.
func (b *Broker) clientCertificateEnd() time.Time {
	if b.tls == nil {
		return time.Time{}
	}
	config, _ := b.tls.current(nil) // it has been read once
	return config.Certificates[0].Leaf.NotAfter
}

func (b *Broker) scheme() string {
	if b.tls != nil {
		return "https://"
	}
	return "http://"
}
