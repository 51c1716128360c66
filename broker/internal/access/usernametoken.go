package access

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// SignIn returns a request as that of a WS-Security token's account, or of Nobody if that is
// wrong. The token counts for nothing if there are no accounts, or the request has other credentials.
func (g *Gate) SignIn(r *http.Request, token *soap.UsernameToken) *http.Request {
	v, d := visitOf(r.Context()), g.Accounts()
	if token == nil || d == nil || v.proven {
		return r
	}
	var caller *Account
	caller, v.failure = g.checkToken(r.Context(), d, v, token)
	return r.WithContext(As(context.WithValue(r.Context(), visitKey{}, v), cmp.Or(caller, nobody)))
}

func (g *Gate) checkToken(ctx context.Context, d *Directory, v visit, t *soap.UsernameToken) (a *Account, err error) {
	nonce, badNonce := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(t.Nonce), ""))
	switch {
	case !t.Digest:
		a, err = g.passwords.check(ctx, d, v.source, t.Username, t.Password)
	case len(nonce) == 0 || badNonce != nil || t.Created == "":
		return nil, errors.New("a PasswordDigest needs a Nonce in base64, and Created")
	default:
		a, err = g.passwords.tryDigest(d, v.source, t.Username, func(password string) bool {
			return same(t.Password, soap.PasswordDigest(nonce, t.Created, password))
		})
	}
	if err == nil {
		err = g.checkFresh(t)
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

// checkFresh goes by what a token has. One with its password as text needs neither a time nor a nonce.
func (g *Gate) checkFresh(t *soap.UsernameToken) (err error) {
	now := g.Now()
	created := now
	if t.Created != "" {
		if created, err = xsd.ParseDateTime(t.Created); err != nil {
			return fmt.Errorf("the token's Created: %w", err)
		}
	}
	switch {
	case now.Sub(created).Abs() > maxSkew:
		return fmt.Errorf("the token was created at %s, and the broker's time is %s: the clocks must be within %v",
			xsd.FormatDateTime(created), xsd.FormatDateTime(now), maxSkew)
	case t.Digest: // which stands for its nonce, however that is spelled
		return g.Nonces.use(t.Password, created, now)
	case t.Nonce != "":
		return g.Nonces.use(t.Username+" "+t.Nonce, created, now)
	}
	return nil
}
