package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// selfSignedPair returns a certificate and its key, in PEM.
func selfSignedPair(name string) string {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour)}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}))
}

func TestDeliveriesUseTheCertificatesCredentialsAndProxyOfTheirDestination(t *testing.T) {
	t.Parallel()
	consumer, proxy, dir := NewConsumer(t, nil), NewConsumer(t, nil), t.TempDir()
	server := httptest.NewUnstartedServer(consumer.Handler(nil))
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequestClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	put := func(name, text string) string { return write(t, filepath.Join(dir, name), text) }
	put("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	put("me.pem", selfSignedPair("first"))
	put("token", "hunter1\r\n")
	put("password", "hunter2\n")
	n := serve(t, "--log-level", "debug", "--config", put("belfry.yaml", strings.NewReplacer("SERVER", server.URL, "PLAIN", consumer.URL, "PROXY", proxy.URL).Replace(`
destinations:
  SERVER/a: {ca: ca.pem, cert: me.pem, bearer-file: token}
  SERVER/b: {ca: ca.pem, user: belfry, password-file: password}
  SERVER/c: {ca: ca.pem}
  PLAIN: {proxy: PROXY}
`)))
	seen := func(topic string) string {
		count := len(consumer.Taken())
		n.Publish(topic, "x")
		consumer.Await(count + 1)
		r := consumer.Deliveries()[count].Request
		for _, c := range r.TLS.PeerCertificates {
			return c.Subject.CommonName + " " + r.Header.Get("Authorization")
		}
		return r.Header.Get("Authorization")
	}
	for _, name := range []string{"a", "b", "c"} {
		n.Subscribe(server.URL+"/"+name, "t:"+name)
	}
	Equal(t, "who called", []string{seen("t:a"), seen("t:b"), seen("t:c")}, "first Bearer hunter1", "Basic YmVsZnJ5Omh1bnRlcjI=", "")

	put("me.pem", selfSignedPair("second"))
	put("token", "hunter3")
	waittest.For(t, "the new files to be used", func() bool { return seen("t:a") == "second Bearer hunter3" })

	untrusted := n.Subscribe(server.URL+"/ab", "t:d")
	n.Subscribe(consumer.URL+"/plain", "t:d")
	n.Publish("t:d", "1")
	proxy.Expect("1")
	Equal(t, "what the proxy was asked for", []string{proxy.Deliveries()[0].Request.RequestURI}, consumer.URL+"/plain")
	waittest.For(t, "an error about the certificate", func() bool { return strings.Contains(n.describe(untrusted).LastError, "unknown authority") })
	if strings.Contains(n.stderr.String(), "hunter") {
		t.Error("a secret is in the log")
	}
}

func TestNoNodeCallsWhatIsDeniedOrAnAdminRoute(t *testing.T) {
	t.Parallel()
	denied, hook := NewConsumer(t, nil), NewConsumer(t, nil)
	nodes := startCluster(t, 2, "--outbound-deny", strings.TrimPrefix(denied.URL, "http://")).running()
	n, other := nodes[0], nodes[1]
	for address, why := range map[string]string{
		denied.URL: "on the deny list", n.URL + "/metrics": "admin route", other.URL + "/wsn/..//api/v1/publish": "admin route",
		strings.Replace(other.URL, "127.0.0.1", "localhost", 1) + "/api/v1/settings": "admin route",
	} {
		n.Refused(n.Broker(), Subscribe(address, "t:a"), wsn.SubscribeCreationFailed, why)
		n.Refused(n.Broker(), onDemand(address, "t:a"), wsn.PublisherRegistrationFailed, why)
	}
	n.Subscribe(other.Broker(), "t:elsewhere")
	n.Subscribe(hook.URL+"/api/v1/hook", "t:a")
	n.Publish("t:a", "1")
	hook.Expect("1")
}
