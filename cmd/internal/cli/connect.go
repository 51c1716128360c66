package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn/secret"
)

// addURL gives a command the flags that say where the broker is and how to sign in, and returns what makes its client.
func addURL(cmd *cobra.Command) func(...sdk.Option) (*sdk.Client, error) {
	flags := cmd.Flags()
	url := flags.String("url", cmp.Or(os.Getenv("BELFRY_URL"), "http://127.0.0.1:8470"),
		"the broker's root or its NotificationBroker endpoint; also $BELFRY_URL")
	flags.String("bearer-file", "", "`file` with a token to sign in with; or the token in $BELFRY_TOKEN")
	flags.String("user", "", "`account` to sign in as, with --password-file or $BELFRY_PASSWORD")
	flags.String("password-file", "", "`file` with its password")
	flags.String("ca", "", "`file` with the authority of the broker's certificate")
	flags.String("cert", "", "`file` with a certificate to sign in with")
	flags.String("cert-key", "", "`file` with its key")
	return func(options ...sdk.Option) (*sdk.Client, error) {
		if _, signed := rest.TransportOf(cmp.Or(cmd.Context(), context.Background())).(*signer); !signed { // as in completion, which runs no hooks
			if err := signIn(cmd, nil); err != nil {
				return nil, err
			}
		}
		log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		return sdk.New(*url, append(options, sdk.WithLogger(log), sdk.WithHTTPClient(&http.Client{Transport: rest.TransportOf(cmd.Context())}))...)
	}
}

// addRoot is addURL for a command that calls the admin API.
func addRoot(cmd *cobra.Command) func() (string, error) {
	connect := addURL(cmd)
	return func() (string, error) {
		client, err := connect()
		if err != nil {
			return "", err
		}
		return strings.TrimSuffix(client.Endpoint(), "/wsn/NotificationBroker"), nil
	}
}

// signIn runs before every command, and has the requests of its context carry its credentials.
func signIn(cmd *cobra.Command, _ []string) error {
	if cmd.Flags().Lookup("bearer-file") == nil {
		return nil
	}
	given := func(flag string) string {
		return cmp.Or(cmd.Flag(flag).Value.String(), os.Getenv(variableOf(flag)))
	}
	s := &signer{advice: cmd.ErrOrStderr(), Transport: http.DefaultTransport.(*http.Transport).Clone(), secure: strings.HasPrefix(strings.ToLower(cmd.Flag("url").Value.String()), "https:")}
	s.MaxIdleConnsPerHost = s.MaxIdleConns
	var err error
	if s.TLSClientConfig, err = s.clientTLS(given("ca"), given("cert"), given("cert-key")); err != nil {
		return err
	}
	secretFrom := func(flag, variable string) (string, error) {
		switch path, text := given(flag), strings.TrimSpace(os.Getenv(variable)); {
		case path == "":
			return text, nil
		case text != "" && !cmd.Flags().Changed(flag):
			return "", fmt.Errorf("both $%s and $%s are set: unset one, or give --%s", variable, variableOf(flag), flag)
		default:
			return oneLine(secret.ReadFile(path))
		}
	}
	if s.user = given("user"); s.user == "" && cmd.Flags().Changed("password-file") {
		err = errors.New("--password-file is for signing in, and needs --user")
	} else if s.user == "" || cmd.Flags().Changed("bearer-file") {
		s.user = ""
		s.secret, err = secretFrom("bearer-file", "BELFRY_TOKEN")
	} else if s.secret, err = secretFrom("password-file", "BELFRY_PASSWORD"); err == nil && s.secret == "" {
		if err = errors.New("--user needs a password, in --password-file or $BELFRY_PASSWORD"); cmd.Flags().Lookup("source-user") != nil {
			err = fmt.Errorf("%w; it is for the broker, and --source-user for the source", err)
		}
	}
	cmd.SetContext(rest.WithTransport(cmp.Or(cmd.Context(), context.Background()), s))
	return err
}

func variableOf(flag string) string {
	return "BELFRY_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func oneLine(text string, err error) (string, error) {
	if text = strings.TrimSpace(text); err == nil && (text == "" || strings.ContainsAny(text, "\r\n")) {
		err = errors.New("a password or a token must be one line, with nothing else")
	}
	return text, err
}

func (s *signer) clientTLS(authorities, certificate, key string) (*tls.Config, error) {
	config := new(tls.Config)
	if authorities != "" {
		var err error
		if config.RootCAs, err = secret.ReadAuthorities(authorities); err != nil {
			return nil, fmt.Errorf("--ca: %w", err)
		}
	}
	if certificate != "" {
		pair, err := secret.ReadKeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("--cert and --cert-key: %w", err)
		}
		// Left to itself, package tls withholds one of another authority, and then neither end can say what is wrong.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			s.presented.Store(true)
			return &pair, nil
		}
	}
	return config, nil
}

// signer is a transport that signs in. Without a user, the secret is a token.
type signer struct {
	*http.Transport
	user, secret string
	// secure says that the secret is meant only for TLS.
	secure bool
	// presented says that the broker has been shown a certificate.
	presented atomic.Bool
	advice    io.Writer
	advised   sync.Once
}

func (s *signer) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.secret != "" && s.secure && r.URL.Scheme != "https" {
		return nil, errors.New("the broker has handed out an address without TLS: behind a proxy, it needs --advertise-url or --trusted-proxy")
	}
	if s.secret != "" && r.Response == nil { // and not wherever a redirect leads
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", s.authorization())
	}
	response, err := s.Transport.RoundTrip(r)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return nil, fmt.Errorf("%w; name its authority with --ca", err)
	} else if secret.Rejected(err) {
		return nil, fmt.Errorf("%w; that of --cert must be current, for clients, and from an authority in the broker's --tls-client-ca", err)
	}
	if err == nil && response.StatusCode == http.StatusUnauthorized && s.secret == "" && !s.presented.Load() {
		s.advised.Do(s.advise)
	}
	return response, err
}

// advise says why a request has had no credentials, which the broker cannot know.
func (s *signer) advise() {
	if s.TLSClientConfig.GetClientCertificate != nil {
		fmt.Fprintln(s.advice, "The broker has not asked for the certificate of --cert: it needs TLS, and --tls-client-ca.")
	} else {
		fmt.Fprintln(s.advice, "No credentials were given: use $BELFRY_TOKEN, --bearer-file, --user or --cert.")
	}
}

// authorization returns the value of that header, or "".
func (s *signer) authorization() string {
	switch {
	case s.secret == "":
		return ""
	case s.user == "":
		return "Bearer " + s.secret
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(s.user+":"+s.secret))
}
