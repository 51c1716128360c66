package access

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker/account"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
)

func TestANonceIsKnownForAsLongAsItsTimeIsGood(t *testing.T) {
	var here, there Nonces
	made := time.Unix(1_800_000_000, 0)
	if here.use("a", made, made.Add(-maxSkew)) != nil || here.use("b", made.Add(maxSkew), made.Add(maxSkew)) != nil {
		t.Fatal("a new one is refused")
	}
	there.Learn(here.News(), made)
	for _, n := range []*Nonces{&here, &there} {
		if n.use("a", made, made.Add(maxSkew)) == nil {
			t.Error("it is taken again")
		}
	}
	if later := made.Add(time.Hour); here.use("c", later, later) != nil || here.count != 1 || here.use("d", made, later) == nil {
		t.Errorf("an hour later it has %d", here.count)
	}
}

func FuzzNoCredentialsPassWithoutTheSecret(f *testing.F) {
	f.Add(`Digest username="a", nonce="1.x.y", uri="/", qop=auth, nc=1, cnonce="\"", response=""`, "10.0.0.1, [::1]:2", "AAAA", "2027-01-01T00:00:00Z")
	f.Add("bearer ", "", "", "")
	definition := Definition{Rights: account.Rights{Role: "admin"}, Password: "c0rrect-h0rse-battery"}
	d, err := NewDirectory(map[string]string{Prefix + "a": definition.Encode()}, func(e topics.Expression) topics.Expression { return e })
	if err != nil {
		f.Fatal(err)
	}
	decoy.Iterations = 1
	f.Fuzz(func(t *testing.T, authorization, hops, nonce, created string) {
		g := &Gate{Accounts: func() *Directory { return d }, Now: time.Now, Proxies: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}}
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
		r.Header = http.Header{"Authorization": {authorization}, "X-Forwarded-For": {hops}}
		r, _ = g.Enter(r)
		token := &soap.UsernameToken{Username: "a", Password: hops, Nonce: nonce, Created: created, Digest: len(nonce) > 0}
		if Of(r.Context()).Role != Nobody || Of(g.SignIn(r, token).Context()).Role != Nobody {
			t.Error("it has signed in")
		}
	})
}
