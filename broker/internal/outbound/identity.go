package outbound

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry-mq/belfry/wsn/secret"
)

// identity is whom the broker trusts at a destination, and how it signs in there.
// It has its own connections, so that none with its certificate serves another.
type identity struct {
	tls           *tls.Config
	authorization string
	secrets       []string
	idle          idle
}

// material is what a destination's files and variables hold.
type material struct{ ca, cert, key, secret string }

// rereadEvery is how often the files of a destination that is in use are read.
const rereadEvery = time.Second

// watched keeps an identity as its files have it, or had it when they were last in order.
type watched struct {
	Destination
	usualCA string
	log     *slog.Logger
	current atomic.Pointer[identity]

	mu        sync.Mutex
	readAt    time.Time
	material  material
	complaint string
}

func watch(d Destination, usualCA string, log *slog.Logger) (*watched, error) {
	w := &watched{Destination: d, usualCA: usualCA, log: log}
	return w, w.load()
}

// identity makes only one caller wait for the disk.
func (w *watched) identity() *identity {
	if w.mu.TryLock() {
		defer w.mu.Unlock()
		if time.Since(w.readAt) >= rereadEvery {
			w.reload()
		}
	}
	return w.current.Load()
}

func (w *watched) reload() {
	if err := w.load(); err == nil {
		w.complaint = ""
	} else if err.Error() != w.complaint {
		w.complaint = err.Error()
		w.log.Warn("keeping the certificates and credentials that were read before", "destination", cmp.Or(w.To, "any"), "cause", err)
	}
}

func (w *watched) load() error {
	w.readAt = time.Now()
	m, err := w.read()
	if err != nil || m == w.material && w.current.Load() != nil {
		return err
	}
	id := &identity{tls: &tls.Config{}}
	if err := cmp.Or(w.trust(id, m), w.certify(id, m), w.authorize(id, m)); err != nil {
		return err
	}
	w.material = m
	if old := w.current.Swap(id); old != nil {
		old.idle.close()
	}
	return nil
}

func (w *watched) read() (m material, err error) {
	read := func(source string, from func(string) (string, error)) (text string) {
		if source != "" && err == nil {
			text, err = from(source)
		}
		return text
	}
	m.ca = read(cmp.Or(w.CAFile, w.usualCA), secret.ReadFile)
	m.cert, m.key = read(w.CertFile, secret.ReadFile), read(w.KeyFile, secret.ReadFile)
	m.secret = read(w.PasswordFile+w.BearerFile, secret.ReadFile) + read(w.PasswordVariable+w.BearerVariable, secret.ReadVariable)
	return m, err
}

// trust takes a destination's own authorities in place of the system's, and the usual ones beside them.
func (w *watched) trust(id *identity, m material) error {
	if m.ca == "" {
		return nil
	}
	if id.tls.RootCAs = x509.NewCertPool(); w.CAFile == "" {
		if system, err := x509.SystemCertPool(); err == nil {
			id.tls.RootCAs = system
		}
	}
	if !id.tls.RootCAs.AppendCertsFromPEM([]byte(m.ca)) {
		return fmt.Errorf("%s has no certificate in PEM", cmp.Or(w.CAFile, w.usualCA))
	}
	return nil
}

func (w *watched) certify(id *identity, m material) error {
	if m.cert == "" {
		return nil
	}
	pair, err := secret.KeyPair(m.cert, cmp.Or(m.key, m.cert))
	if err != nil {
		return fmt.Errorf("the certificate %s and its key: %w", w.CertFile, err)
	}
	id.tls.Certificates = []tls.Certificate{pair}
	return nil
}

func (w *watched) authorize(id *identity, m material) error {
	switch {
	case m.secret == "":
	case strings.ContainsAny(m.secret, "\r\n"):
		return errors.New("the secret has more than one line")
	case w.User != "":
		encoded := base64.StdEncoding.EncodeToString([]byte(w.User + ":" + m.secret))
		id.authorization, id.secrets = "Basic "+encoded, []string{encoded, m.secret}
	case strings.ContainsFunc(m.secret, func(c rune) bool { return c <= ' ' || c > '~' }):
		return errors.New(`the token has a space or a character outside ASCII: give it alone, without "Bearer"`)
	default:
		id.authorization, id.secrets = "Bearer "+m.secret, []string{m.secret}
	}
	return nil
}

// hide takes the secrets out of what a destination has said, since that is shown and logged.
func (id *identity) hide(said []byte) []byte {
	for _, s := range id.secrets {
		said = bytes.ReplaceAll(said, []byte(s), []byte(secret.Mask))
	}
	return said
}
