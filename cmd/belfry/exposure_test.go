package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/sdk"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

// selfSigned writes a certificate and its key to one file, which is also its own authority.
func selfSigned(t *testing.T, path, name string) string {
	return write(t, path, string(must(rig.SelfSigned(name))))
}

func TestTLSIsReloadedAndACertificateSignsIn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := func(name string) string { return selfSigned(t, filepath.Join(dir, name+".pem"), name) }
	server, first, camera, forged := filepath.Join(dir, "server.pem"), file("first"), file("camera"), selfSigned(t, filepath.Join(dir, "forged.pem"), "camera")
	write(t, server, string(must(os.ReadFile(first))))
	n := serve(t, adminFlags(t, "--tls-cert", server, "--tls-key", server, "--tls-client-ca", camera)...)
	n.URL = "http://" + n.address
	n.administer("", "account", "whoami").fails("begins with https://")
	n.URL = "https://" + n.address
	n.administer("", "account", "whoami").fails("certificate")
	n.administer("", "account", "add", "cam", "--certificate", "camera", "--subscribe", "a", "--ca", first).succeeds()
	contains(t, "the caller", n.run("", "account", "whoami", "--ca", first, "--cert", camera).succeeds(), "cam, with the role client")
	n.run("", "account", "whoami", "--ca", first, "--cert", forged).fails("")

	if r := benchReport(t, n.administer("", "bench", "--duration", "200ms", "--warmup", "0s", "--connections", "2", "--ca", first, "--json")); r.Refused > 0 {
		t.Errorf("the load generator has not signed in: %+v", r)
	}

	write(t, server, "half a file")
	n.administer("", "account", "whoami", "--ca", first).succeeds()
	n.says("keeping the former certificate")
	second := selfSigned(t, server, "second")
	n.administer("", "account", "whoami", "--ca", first).fails("certificate")
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(camera, camera))}}
	config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(second)))
	s := must(must(sdk.New(n.URL, sdk.WithTLS(config))).SubscribePush(t.Context(), "a", NewConsumer(t, nil).URL))
	if err := s.Delete(t.Context()); err != nil || !strings.HasPrefix(s.Address(), n.URL) {
		t.Errorf("the subscription is at %s: %v", s.Address(), err)
	}
	launch(t, "", "serve", "--listen", "127.0.0.1:0", "--tls-cert", first, "--tls-key", camera).fails("does not match")
}

func TestMistakesWithCertificatesAreNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := func(name string) string { return selfSigned(t, filepath.Join(dir, name+".pem"), name) }
	server, camera, stranger := file("server"), file("camera"), file("stranger")
	saved := write(t, filepath.Join(dir, "notepad.pem"), "\uFEFF"+strings.ReplaceAll(string(must(os.ReadFile(server))), "\n", "\r\n"))
	start := func(flags ...string) *node {
		n := serve(t, adminFlags(t, append(flags, "--tls-cert", saved, "--tls-key", saved)...)...)
		n.URL = "https://" + n.address
		return n
	}
	start().run("", "account", "whoami", "--ca", server, "--cert", camera).exits(4, "has not asked for the certificate")
	n := start("--tls-client-ca", camera)
	n.run("", "account", "whoami", "--ca", server).exits(4, "No credentials were given")
	n.run("", "account", "whoami", "--ca", server, "--cert", camera).exits(4, `"camera"]`)
	n.run("", "pub", "a", "x", "--ca", server, "--cert", stranger, "--timeout", "1h").exits(4, "an authority in the broker's --tls-client-ca")
	for _, name := range []string{"CN=camera", "subject=CN = camera", camera} {
		n.administer("", "account", "add", "cam", "--certificate", name, "--ca", server).fails("is a subject or a file")
	}
	locked := write(t, filepath.Join(dir, "locked.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: []byte("x")})))
	launch(t, "", "config", "check", "--tls-cert", server, "--tls-key", locked).fails("has a passphrase")
}

func TestForwardedHeadersCountOnlyFromListedProxies(t *testing.T) {
	t.Parallel()
	n := serve(t, "--trusted-proxy", "127.0.0.1,192.0.2.9")
	from := func(hops string) *node { return n.sending("X-Forwarded-For", hops) }
	Equal(t, "with no accounts", []string{n.whoami(), from("198.51.100.7").whoami()}, "anonymous", "Forbidden")
	answers(from("198.51.100.7").Client, n.Broker(), Notify("t:a", "x"), http.StatusForbidden, "--insecure")
	n.crash("--trusted-proxy", "127.0.0.1", "--insecure")
	Equal(t, "when told", []string{from("198.51.100.7").whoami()}, "anonymous")

	n.crash(adminFlags(t, "--trusted-proxy", "127.0.0.1,192.0.2.9")...)
	n.addAccount("site", `"addresses": ["198.51.100.0/24", "2001:db8::/32"], "subscribe": ["a"]`)
	n.addAccount("one", `"addresses": ["198.51.100.7"]`)
	var callers []string
	for _, hops := range []string{"198.51.100.1", "::ffff:198.51.100.7", "[2001:db8::1]:99, 192.0.2.9", "198.51.100.1, 203.0.113.1", "198.51.100.1, unknown"} {
		callers = append(callers, from(hops).whoami())
	}
	callers = append(callers, n.sending("X-Forwarded-For", "198.51.100.1", "Authorization", "Bearer wrong").whoami())
	Equal(t, "callers", callers, "site", "one", "site", "Unauthorized", "Unauthorized", "Unauthorized")
	answers(n.sending("X-Forwarded-For", "198.51.100.1", "User-Agent", "Belfry").Client, n.Broker(), "<wsnt:CreatePullPoint/>", http.StatusUnauthorized)
	if status, _ := from("198.51.100.1").request(http.MethodPost, "/wsn/NotificationBroker", ""); status != http.StatusUnauthorized {
		t.Errorf("a client that asks for a challenge gets %d", status)
	}
	claims := []string{"X-Forwarded-Host", "bus.example", "X-Forwarded-Proto", "https", "Authorization", "Bearer " + adminToken}
	contains(t, "an address", n.sending(claims...).createPullPoint(""), "https://bus.example/wsn/")

	n.crash()
	Equal(t, "from another proxy", []string{from("198.51.100.1").whoami()}, "Unauthorized")
	contains(t, "an address", n.sending(claims...).createPullPoint(""), n.URL+"/wsn/")
}

func TestAnotherSitesPageGetsNothingEvenWithNoAccounts(t *testing.T) {
	t.Parallel()
	n := serve(t, "--allow-host", "Bus.example")
	for _, c := range []struct {
		request, host string
		headers       []string
		want          int
	}{
		{"PATCH /api/v1/settings", "", []string{"Origin", n.URL, "Sec-Fetch-Site", "same-origin"}, http.StatusOK},
		{"PATCH /api/v1/settings", "", []string{"Origin", "http://other.example"}, http.StatusForbidden},
		{"PATCH /api/v1/settings", "", []string{"Origin", "null"}, http.StatusForbidden},
		{"POST /wsn/NotificationBroker", "", []string{"Sec-Fetch-Site", "cross-site"}, http.StatusForbidden},
		{"GET /api/v1/settings", "", []string{"Sec-Fetch-Site", "same-site"}, http.StatusForbidden},
		{"GET /api/v1/settings", "", []string{"User-Agent", "Belfry"}, http.StatusForbidden},
		{"GET /", "", []string{"Sec-Fetch-Site", "cross-site"}, http.StatusOK},
		{"GET /api/v1/settings", "rebound.example:8470", nil, http.StatusForbidden},
		{"GET //api/./v1/settings", "rebound.example", nil, http.StatusForbidden},
		{"GET /metrics", "localhost.rebound.example", nil, http.StatusForbidden},
		{"POST /wsn/NotificationBroker", "rebound.example", []string{"Origin", "http://rebound.example"}, http.StatusForbidden},
		{"POST /wsn/NotificationBroker", "any.example", nil, http.StatusAccepted},
		{"GET /api/v1/settings", "bus.example:80", nil, http.StatusOK},
		{"GET /api/v1/settings", "localhost", nil, http.StatusOK},
		{"GET /api/v1/settings", "[::1]:8470", nil, http.StatusOK},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		body := map[string]string{http.MethodPatch: "{}", http.MethodPost: n.Envelope(Notify("t:a", "x"))}[method]
		request := must(http.NewRequestWithContext(t.Context(), method, n.URL+path, strings.NewReader(body)))
		request.Host = c.host
		if reply := must(n.sending(c.headers...).Do(request)); reply.Status != c.want {
			t.Errorf("%+v: got %d %s", c, reply.Status, reply.Doc)
		}
	}
}

func TestATokenThatIsMeantForTLSNeverGoesWithoutIt(t *testing.T) {
	t.Parallel()
	n := serve(t, adminFlags(t)...)
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(must(url.Parse(n.URL))) }})
	defer proxy.Close()
	authority := write(t, filepath.Join(t.TempDir(), "ca"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})))
	behind := *n
	behind.URL = proxy.URL
	behind.administer("", "sub", "a", "--ca", authority).says("an address without TLS")
}
