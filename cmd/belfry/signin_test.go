package main

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

const password = "pa55: w\u00f6rd"

func (n *node) basic(name, password string) *node {
	return n.sending("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(name+":"+password)))
}

// digesting answers the node's challenge of an algorithm, for one request of the account cam.
func (n *node) digesting(algorithm, password, method, path string) *node {
	n.T.Helper()
	const name = "cam"
	refusal := must(n.Do(must(http.NewRequestWithContext(n.T.Context(), method, n.URL+path, nil))))
	nonce := regexp.MustCompile(`nonce="([^"]+)", algorithm=` + algorithm).FindStringSubmatch(strings.Join(refusal.HTTP.Values("WWW-Authenticate"), "\n"))[1]
	sum := func(parts ...string) string {
		if algorithm == "MD5" {
			return fmt.Sprintf("%x", md5.Sum([]byte(strings.Join(parts, ":"))))
		}
		return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, ":"))))
	}
	return n.sending("Authorization", fmt.Sprintf(`Digest username=%q,realm="Belfry", nonce=%q, uri=%q, algorithm=%s, qop=auth, nc=00000001, cnonce="a,b", response=%q`,
		name, nonce, path, algorithm, sum(sum(name, "Belfry", password), nonce, "00000001", "a,b", "auth", sum(method, path))))
}

func TestTheFirstAccountTakesOneCommand(t *testing.T) {
	t.Parallel()
	n := serve(t)
	before := n.PullPoint("t:a")
	n.run("", "account", "add", "cameras", "--publish", "a").fails("the first account must be one")
	adding := n.run("", "account", "add", "root")
	token := strings.TrimSpace(adding.succeeds())
	adding.says(`belong to "anonymous"`)
	n.crash()
	root, file := n.bearing(token), write(t, filepath.Join(t.TempDir(), "token"), token+"\n")
	Equal(t, "callers", []string{n.whoami(), n.bearing(token + "x").whoami(), root.whoami()}, "Unauthorized", "Unauthorized", "root")
	n.run("", "account", "list").fails("sign in")
	n.run("", "pub", "a", "b").fails("sign in")

	account := func(args ...string) *process {
		return n.run("", append([]string{"account", "--bearer-file", file}, args...)...)
	}
	account("add", "anonymous", "--address", "127.0.0.0/8", "--subscribe", "{urn:t}a", "--rate", "2.5").succeeds()
	root.Publish("t:a", "as before")
	Equal(t, "for those who cannot sign in", n.Drain(before), "as before")
	contains(t, "the list", account("list").succeeds(), "anonymous  client  address", "{urn:t}a", "root       admin   token")
	contains(t, "an account", account("show", "anonymous").succeeds(), "127.0.0.0/8", "2.5")

	account("delete", "root").fails("the last must stay")
	account("add", "root").fails("already")
	account("add", "a b").fails("a name is")
	account("add", "x", "--role", "admin", "--address", "10.0.0.1").fails("an admin must sign in")
	account("add", "x", "--address", "127.0.0.1/8").fails("cannot belong to both")
	account("add", "x", "--publish", "a/").fails(`the topics "a/"`)
	old := api[struct{ Tokens []string }](root, "/accounts/root").Tokens[0]
	next := strings.TrimSpace(account("set", "root", "--new-token", "--revoke-token", old).succeeds())
	Equal(t, "once it is replaced", []string{root.whoami(), n.bearing(next).whoami()}, "Unauthorized", "root")
}

func TestEachWayToSignInAndNoSecretShows(t *testing.T) {
	t.Parallel()
	audit := filepath.Join(t.TempDir(), "audit.log")
	n := serve(t, adminFlags(t, "--audit-log", audit, "--log-level", "debug", "--strict")...)
	n.administer(password+"\r\n", "account", "add", "cam", "--publish", "{urn:t}a", "--new-password-file", "-", "--digest").succeeds()
	n.administer(password, "account", "add", "hashed", "--publish", "{urn:t}a", "--new-password-file", "-").succeeds()
	notify, now := Notify("t:a", "x"), time.Now()
	digest, byMD5 := n.With(usernameToken("cam", password, now)), n.digesting("MD5", password, http.MethodPost, "/wsn/NotificationBroker")
	for _, c := range []Client{
		digest, byMD5.Client, n.With(usernameToken("hashed", password)), n.basic("hashed", password).Client,
		n.With(usernameToken("cam", password, now.Add(4*time.Minute))),
	} {
		c.Publish("t:a", "x")
	}
	Equal(t, "by SHA-256", []string{n.digesting("SHA-256", password, http.MethodGet, "/api/v1/whoami").whoami()}, "cam")
	for words, c := range map[string]Client{
		"sign in":                   n.Client,
		"has been used before":      digest,
		"stale":                     byMD5.Client,
		"clocks must be within 5m":  n.With(usernameToken("cam", password, now.Add(-6*time.Minute))),
		"credentials are wrong":     n.With(usernameToken("cam", "wrong-secret", now)),
		"made without --digest":     n.With(usernameToken("hashed", password, now)),
		"are wrong":                 n.With(usernameToken("hashed", "", now)),
		"wrong":                     n.basic("wrong-secret", "").Client,
		"for another address":       n.digesting("MD5", password, http.MethodPost, "/wsn/CreatePullPoint").Client,
		"n:FailedAuthentication</f": n.digesting("MD5", "wrong-secret", http.MethodPost, "/wsn/NotificationBroker").Client,
	} {
		answers(c, n.Broker(), notify, http.StatusUnauthorized, words)
	}
	if published := n.asAdmin().metric("messages_published_total"); published != 5 {
		t.Errorf("%v have been published", published)
	}

	if err := must(sdk.New(n.URL, sdk.WithPassword("hashed", password))).Publish(t.Context(), sdk.Text("{urn:t}b", "x")); !errors.Is(err, wsn.AccessDenied) {
		t.Errorf("on another topic: %v", err)
	}
	if err := must(sdk.New(n.URL, sdk.WithSOAP12(), sdk.WithToken("wrong-secret"))).Publish(t.Context(), sdk.Text("a", "x")); !errors.Is(err, wsn.FailedAuthentication) {
		t.Errorf("with a wrong token: %v", err)
	}
	n.run("", "pub", "{urn:t}a", "x", "--user", "cam", "--password-file", write(t, filepath.Join(t.TempDir(), "p"), password)).succeeds()
	waittest.For(t, "guesses to be refused", func() bool {
		return n.With(usernameToken("cam", "wrong-secret", now)).Post(n.Broker(), notify).Status == http.StatusTooManyRequests
	})

	n.asAdmin().set(`{"backups": 1}`)
	hooked := n.asAdmin().Subscribe("http://127.0.0.1:1/hook?key=wrong-secret", "t:z")
	n.asAdmin().patch(apiPath(hooked), `{"consumer": "http://127.0.0.1:1/moved?key=wrong-secret"}`)
	n.asAdmin().Publish("t:z", "x")
	n.says("cannot deliver")
	_, accounts := n.asAdmin().request(http.MethodGet, "/api/v1/accounts", "")
	lines := string(must(os.ReadFile(audit)))
	contains(t, "the audit log", lines, `"outcome":"done","account":"admin","from":"127.0.0.1","request":"POST /api/v1/accounts"`, `\"backups\": 1`,
		"/hook", "/moved", "wrong password for cam", `"outcome":"refused","account":"hashed"`, `"operation":"Subscribe","topics":"[{urn:t}z]"`)
	for _, secret := range []string{"pa55", adminToken, "wrong-secret"} {
		if strings.Contains(lines+accounts+n.stderr.String(), secret) {
			t.Errorf("%q shows in:\n%s%s", secret, lines, accounts)
		}
	}
}

func TestAStrangerCannotHaveAReplySentElsewhere(t *testing.T) {
	t.Parallel()
	n, elsewhere := serve(t, adminFlags(t)...), NewConsumer(t, nil)
	header := func(id string) string {
		return Element("wsa:MessageID", id) + Element("wsa:FaultTo", Element("wsa:Address", elsewhere.URL))
	}
	answers(n.With(header("urn:stranger")), n.Broker(), "<wsnt:GetCurrentMessage/>", http.StatusUnauthorized)
	answers(n.asAdmin().With(header("urn:admin")), n.Broker(), "<wsnt:GetCurrentMessage/>", http.StatusAccepted)
	waittest.For(t, "the admin's fault", func() bool { return len(elsewhere.Deliveries()) > 0 })
	if all := elsewhere.Deliveries(); len(all) != 1 || all[0].Header.RelatesTo != "urn:admin" {
		t.Errorf("it has got %+v", all)
	}
}

func TestAccountsHoldAtEveryNodeAndWhileTheManagerIsDown(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "east west", "--managers", "1")
	east, west := w.nodes[0], w.nodes[1]
	east.run("", "account", "add", "admin", "--new-password-file", write(t, filepath.Join(t.TempDir(), "p"), password), "--digest").succeeds()
	east.basic("admin", password).patch("/accounts/admin", `{"add_token": "`+adminToken+`"}`)
	reader := west.addAccount("reader", `"subscribe": ["{urn:t}a"]`)
	pullPoint := reader.PullPoint("")
	east.asAdmin().Publish("t:a", "crosses")
	east.asAdmin().Publish("t:b", "is not for the reader")
	east.asAdmin().Publish("t:a", "too")
	var got []string
	waittest.For(t, "the messages, through the other node", func() bool {
		got = append(got, east.bearing(tokenOf("reader")).Drain(east.via(pullPoint))...)
		return len(got) >= 2
	})
	Equal(t, "read", got, "crosses", "too")
	east.asAdmin().Refused(east.via(pullPoint), "<wsnt:GetMessages/>", wsn.ResourceUnknown, "")

	var used []string
	waittest.For(t, "a token that was used at one node to be refused at the other", func() bool {
		used = append(used, usernameToken("admin", password, time.Now()))
		east.With(used[len(used)-1]).Publish("t:b", "x")
		// Each is tried once, and ever longer after its use.
		return len(used)%2 == 1 && west.With(used[len(used)/2]).Post(west.Broker(), Notify("t:b", "x")).Status == http.StatusUnauthorized
	})

	east.kill()
	west.kill()
	west.begin()
	west.await(http.StatusOK, "/readyz")
	Equal(t, "callers", []string{west.whoami(), reader.whoami()}, "Unauthorized", "reader")
	Ask[*soap.GetMessagesResponse](reader.Client, pullPoint, "<wsnt:GetMessages/>")
}

func TestANodeThatWasAwayDoesNotBringARevokedTokenBack(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, "--managers", "1")
	first, away := c.nodes[0], c.nodes[1]
	leaked := strings.TrimSpace(first.run("", "account", "add", "admin").succeeds())
	id := api[struct{ Tokens []string }](away.bearing(leaked), "/accounts/admin").Tokens[0]
	away.kill()
	first.bearing(leaked).patch("/accounts/admin", `{"add_token": "`+tokenOf("next")+`", "remove_tokens": ["`+id+`"]}`)
	away.begin(adminFlags(t)...)
	waittest.For(t, "the node's token", func() bool { return first.asAdmin().whoami() == "admin" })
	Equal(t, "callers", []string{first.bearing(leaked).whoami(), first.bearing(tokenOf("next")).whoami()}, "Unauthorized", "admin")
}
