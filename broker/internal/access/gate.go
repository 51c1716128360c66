package access

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/wsn"
)

// Gate finds out who makes each request at a node's client port.
type Gate struct {
	Accounts func() *Directory
	// Insecure lets anybody in while there are no accounts, and not only this machine.
	Insecure bool
	// Proxies are believed about whose request they pass on.
	Proxies []netip.Prefix
	// Hosts are further names of the node, in lower case.
	Hosts []string
	Now   func() time.Time
	Audit *Audit
	// Nonces are those of the whole overlay.
	Nonces Nonces

	passwords passwords
}

// ErrRate marks a refusal for too many requests of one kind. Nothing was stored.
var ErrRate = errors.New("slow down")

// visit is what the gate has learnt of a request.
type visit struct {
	source netip.Addr
	// proven says that it had credentials, and failure why it is nobody's.
	proven  bool
	failure error
}

type visitKey struct{}

func visitOf(ctx context.Context) visit {
	v, _ := ctx.Value(visitKey{}).(visit)
	return v
}

var (
	nobody      = new(Account)
	errStranger = errors.New("this broker has accounts: sign in")
	// errWrong is all that a stranger is told. The audit log has what it wraps.
	errWrong = errors.New("the credentials are wrong, or are a digest for an account that was made without --digest")
)

// Enter returns a request with its caller, who may be Nobody, or else why it is not to be served at all.
func (g *Gate) Enter(r *http.Request) (*http.Request, error) {
	v, caller, accounts := visit{source: g.locate(r)}, anonymous, g.Accounts()
	if accounts != nil {
		caller, v.proven, v.failure = g.identify(r, accounts, v.source)
	}
	r = r.WithContext(As(context.WithValue(r.Context(), visitKey{}, v), cmp.Or(caller, nobody)))
	err := checkBrowser(r)
	switch {
	case err != nil:
	case accounts == nil && !g.Insecure && !v.source.IsLoopback():
		err = errors.New("a broker without accounts serves only its own machine: add one with \"belfry account add\", or start it with --insecure")
	case operates(r) && fromBroker(r):
		err = errors.New("a broker may not be made to call the admin API")
	case caller != nil && !v.proven:
		err = g.checkHost(r)
	}
	return r, err
}

// identify never falls back on an address if credentials are wrong.
func (g *Gate) identify(r *http.Request, d *Directory, source netip.Addr) (a *Account, proven bool, err error) {
	scheme, credentials, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch credentials = strings.TrimSpace(credentials); strings.ToLower(scheme) {
	case "":
	case "basic":
		name, password, _ := r.BasicAuth()
		a, err = g.passwords.check(r.Context(), d, source, name, password)
		return a, true, err
	case "digest":
		a, err = g.checkDigest(r, d, source, credentials)
		return a, true, err
	case "bearer":
		if a = d.byToken[hashToken(credentials)]; a == nil {
			err = wrong{"no account has that token"}
		}
		return a, true, err
	default:
		return nil, true, errors.New("the Authorization is none of Basic, Digest and Bearer")
	}
	stranger := errStranger
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		names := namesIn(r.TLS.VerifiedChains[0][0])
		for _, name := range names {
			if a = d.byCertificate[name]; a != nil {
				return a, true, nil
			}
		}
		stranger = fmt.Errorf("%w; none has any of the certificate's names, %.100q", errStranger, slices.Compact(names))
	}
	if a = d.at(source); a == nil || fromBroker(r) || asksForChallenge(r) {
		return nil, false, stranger
	}
	return a, false, nil
}

// fromBroker reports whether a request is one that some client has had a broker make.
func fromBroker(r *http.Request) bool { return r.UserAgent() == "Belfry" }

// asksForChallenge knows the empty request with which a client that has a password begins.
func asksForChallenge(r *http.Request) bool {
	return r.Method == http.MethodPost && r.ContentLength == 0 && (!operates(r) || r.URL.Path == "/api/v1/publish")
}

func namesIn(c *x509.Certificate) []string {
	names := slices.Concat(c.DNSNames, c.EmailAddresses)
	for _, u := range c.URIs {
		names = append(names, u.String())
	}
	return append(names, c.Subject.CommonName)
}

// wrong is errWrong, with what only the operator may know.
type wrong struct{ cause string }

func (wrong) Error() string { return errWrong.Error() }

// Require says why the caller of a request lacks a role, and has the audit log say so too.
func (g *Gate) Require(r *http.Request, role Role) error {
	caller, v := Of(r.Context()), visitOf(r.Context())
	var err error
	switch {
	case caller.Role >= role:
		return nil
	case caller.Role != Nobody:
		err = wsn.AccessDenied.Faultf("that needs the role %s, and the account %s has %s", role, caller.Name, caller.Role)
	case errors.Is(v.failure, ErrRate):
		err = v.failure
	default:
		err = wsn.FailedAuthentication.Faultf("%v", cmp.Or(v.failure, errStranger))
	}
	if w, ok := errors.AsType[wrong](v.failure); ok {
		g.Audit.Refused(r, errors.New(w.cause))
	} else if !errors.Is(v.failure, errStranger) && !errors.Is(v.failure, errStale) { // which many clients go through each time
		g.Audit.Refused(r, err)
	}
	return err
}

// Status returns the HTTP status of a refusal by access control, or 0 for any other error, and sets its headers.
func (g *Gate) Status(err error, r *http.Request, reply http.Header) int {
	switch {
	case errors.Is(err, ErrRate):
		reply.Set("Retry-After", "1")
		return http.StatusTooManyRequests
	case errors.Is(err, wsn.AccessDenied):
		return http.StatusForbidden
	case !errors.Is(err, wsn.FailedAuthentication):
		return 0
	}
	if r.Header.Get("X-Requested-With") == "" { // or a browser would open a dialog of its own
		reply["Www-Authenticate"] = append(g.digestChallenges(r), fmt.Sprintf(`Basic realm=%q, charset="UTF-8"`, realm))
	}
	reply.Add("WWW-Authenticate", fmt.Sprintf("Bearer realm=%q", realm))
	return http.StatusUnauthorized
}

const realm = "Belfry"
