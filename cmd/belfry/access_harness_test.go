package main

import (
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

const adminToken = "a-token-for-the-admin-in-tests"

func adminFlags(t testing.TB, more ...string) []string {
	return append(more, "--admin-token-file", write(t, filepath.Join(t.TempDir(), "admin"), "\uFEFF"+adminToken+"\r\n"))
}

// sending returns the node as a client that adds HTTP headers, given as names and values.
func (n *node) sending(headers ...string) *node {
	other := *n
	other.HTTPHeader = http.Header{}
	for i := 0; i < len(headers); i += 2 {
		other.HTTPHeader.Set(headers[i], headers[i+1])
	}
	return &other
}

func (n *node) bearing(token string) *node { return n.sending("Authorization", "Bearer "+token) }

func (n *node) asAdmin() *node { return n.bearing(adminToken) }

// administer runs a command as the admin.
func (n *node) administer(stdin string, args ...string) *process {
	n.T.Helper()
	return n.run(stdin, append(args, "--bearer-file", write(n.T, filepath.Join(n.T.TempDir(), "token"), adminToken))...)
}

// addAccount returns the node as a client with that account. The rights are members of a JSON object.
func (n *node) addAccount(name, rights string) *node {
	n.T.Helper()
	if status, reply := n.asAdmin().request(http.MethodPost, "/api/v1/accounts", `{"name": "`+name+`", "add_token": "`+tokenOf(name)+`", `+rights+`}`); status != http.StatusOK {
		n.T.Fatal(status, reply)
	}
	return n.bearing(tokenOf(name))
}

func tokenOf(name string) string { return "a-long-token-of-" + name + "-in-tests" }

// whoami returns the caller's name, or else the status of the refusal.
func (n *node) whoami() string {
	n.T.Helper()
	status, reply := n.request(http.MethodGet, "/api/v1/whoami", "")
	if status != http.StatusOK {
		return http.StatusText(status)
	}
	return strings.Split(reply, `"`)[3]
}

// usernameToken returns a Security header, with a digest if it is given a time.
func usernameToken(name, password string, created ...time.Time) string {
	secret := Element("Password", password)
	for _, at := range created {
		nonce, stamp := rand.Text(), at.UTC().Format(time.RFC3339Nano)
		sum := sha1.Sum([]byte(nonce + stamp + password))
		secret = Element(`Password Type="#PasswordDigest"`, base64.StdEncoding.EncodeToString(sum[:])) +
			Element("Nonce", base64.StdEncoding.EncodeToString([]byte(nonce))) + Element("Created", stamp)
	}
	return `<Security s:mustUnderstand="1" xmlns="http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd">` +
		Element("UsernameToken", Element("Username", name), secret) + "</Security>"
}

// answers checks the status of the reply to a SOAP request, and that it says something.
func answers(c Client, url, body string, status int, words ...string) {
	c.T.Helper()
	reply := c.Post(url, body)
	if reply.Status != status {
		c.T.Errorf("got %d, want %d: %s", reply.Status, status, reply.Doc)
	}
	contains(c.T, "the reply", string(reply.Doc), words...)
}
