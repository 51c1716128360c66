package outbound

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCredentialsGoOnlyToTheirDestination(t *testing.T) {
	var config Config
	for to, token := range map[string]string{"http://a.test/one/": "one", "http://a.test/one/deep": "deep", "http://A.test:81": "port", "http://*.b.test": "wild",
		"http://x.b.test": "exact", "c.test": "host", "127.0.0.1:82": "loopback"} {
		config.Destinations = append(config.Destinations, Destination{To: to, BearerFile: file(t, token)})
	}
	w := newWorld(t, config, nil)
	for address, want := range map[string]string{
		"a.test/one": "one", "A.TEST:80/one/x?y": "one", "a.test/one/deep/x": "deep", "a.test/one/deeper": "one", "a.test:81/one": "port",
		"y.b.test/": "wild", "x.b.test": "exact", "127.0.0.1:82/x": "loopback",
		"a.test/": "", "a.test/ones": "", "a.test/One": "", "a.test/?/one": "", "a.test:82/one": "", "a.test.evil.test/one": "", "aa.test/one": "", "b.test": "", "xb.test": "",
		"a.test/one/../two": "", "a.test/two/../one": "", "a.test/one/%2e%2e/two": "", "a.test/one/%252E./two": "", "a.test/one/..;/two": "", "a.test/one%2Fx": "", "127.0.0.1:83": "",
	} {
		u, _ := url.Parse("http://" + address)
		w.name(strings.ToLower(u.Hostname()), "192.0.2.1")
		if got := strings.TrimPrefix(w.reaches(u.String()).Header.Get("Authorization"), "Bearer "); got != want {
			t.Errorf("%s got %q, want %q", address, got, want)
		}
	}
	w.denies("are for https", "http://c.test/")
}

func TestASecretIsReadAsItWasMeantAndNeverRepeated(t *testing.T) {
	t.Setenv("THE_PASSWORD", "p w\n")
	w := newWorld(t, Config{Destinations: []Destination{
		{To: "http://192.0.2.1", User: "me", PasswordFile: file(t, "\xff\xfep\x00 \x00w\x00\r\x00\n\x00")},
		{To: "http://192.0.2.2", User: "me", PasswordFile: file(t, "\uFEFFp w\r\n")},
		{To: "http://192.0.2.3", User: "me", PasswordVariable: "THE_PASSWORD"},
	}}, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		http.Error(w, fmt.Sprint(password == "p w", " ", password, " ", r.Header.Get("Authorization")), http.StatusUnauthorized)
	})
	for i := range 3 {
		if _, reply, err := w.Send(t.Context(), fmt.Sprint("http://192.0.2.", i+1), http.Header{}, nil); string(reply) != "true xxxxx Basic xxxxx\n" {
			t.Errorf("%q, %v", reply, err)
		}
	}
}

func TestAFileThatBreaksLeavesWhatItHad(t *testing.T) {
	token := file(t, "first")
	w := newWorld(t, Config{Destinations: []Destination{{To: "http://192.0.2.1", BearerFile: token}}}, nil)
	for _, step := range [][2]string{{"", "first"}, {"a\nb", "first"}, {"second", "second"}} {
		if err := os.WriteFile(token, []byte(step[0]), 0o600); err != nil {
			t.Fatal(err)
		}
		w.routes[0].readAt = w.routes[0].readAt.Add(-rereadEvery)
		if got := w.reaches("http://192.0.2.1").Header.Get("Authorization"); got != "Bearer "+step[1] {
			t.Errorf("after %q: %q", step[0], got)
		}
	}
}

func TestWrongDestinations(t *testing.T) {
	some := file(t, "Bearer hunter2")
	for why, d := range map[string]Destination{
		"with no user name": {To: "https://me:hunter2@b.test"}, "write HOST": {To: "ftp://b.test"}, "may be *.DOMAIN": {To: "*"},
		"given twice": {To: "HTTP://A.test:80/"}, "only one of": {To: "b.test", PasswordFile: some, BearerFile: some},
		"goes with": {To: "b.test", PasswordFile: some}, "needs a cert": {To: "b.test", KeyFile: some},
		"no certificate in PEM": {To: "b.test", CAFile: some}, "and its key": {To: "b.test", CertFile: some},
		`without "Bearer"`: {To: "b.test", BearerFile: some}, "no such file": {To: "b.test", BearerFile: some + "2"},
		"NOT_SET is not set": {To: "b.test", BearerVariable: "NOT_SET"}, "the name alone": {To: "b.test", BearerVariable: "hunter2"},
		"its proxy": {To: "b.test", Proxy: "socks5://me:hunter2@p.test"},
	} {
		_, err := New(Config{Proxy: noProxy, Destinations: []Destination{{To: "http://a.test"}, d}})
		if err == nil || !strings.Contains(err.Error(), why) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, why)
		}
	}
}

func TestTheGuardAppliesBehindAProxy(t *testing.T) {
	w := newWorld(t, Config{
		Proxy: "me:pw@proxy.test:3128", NoProxy: ".inner.test,10.0.0.0/8", Allow: []string{"*", "*.named.test"},
		Destinations: []Destination{{To: "direct.test", Proxy: noProxy}, {To: "own.inner.test", Proxy: "other.test:1"}},
		Doors:        func() []*url.URL { return Doors("http://192.0.2.7", "192.0.2.7", "80") },
	}, nil)
	for _, name := range []string{"a.test", "a.inner.test", "own.inner.test", "direct.test"} {
		w.name(name, "192.0.2.1")
	}
	for address, want := range map[string][]string{
		"http://a.test/x":       {"CONNECT 192.0.2.1:80 a proxy's", "POST /x a.test"},
		"http://192.0.2.1/x":    {"POST http://192.0.2.1/x a proxy's"},
		"http://a.named.test/x": {"POST http://a.named.test/x a proxy's"}, // which only the proxy can resolve
	} {
		_, requests, err := w.call(address)
		var got []string
		for _, r := range requests {
			if r.Header.Get("Proxy-Authorization") == "Basic bWU6cHc=" {
				r.Host = "a proxy's"
			}
			got = append(got, r.Method+" "+r.RequestURI+" "+r.Host)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %q, %v", address, got, err)
		}
	}
	if _, requests, _ := w.call("https://a.named.test/"); len(requests) != 1 || requests[0].RequestURI != "a.named.test:443" {
		t.Errorf("the proxy was asked %v", requests)
	}
	w.name("bad.test", "169.254.0.1")
	w.name("bad.named.test", "192.0.2.1", "169.254.0.1")
	w.denies("link-local", "http://bad.test/", "https://bad.test/", "http://bad.named.test/", "https://bad.named.test/", "http://169.254.0.1/", "https://169.254.0.1/")
	w.denies("admin route", "http://192.0.2.7/api/v1")
	w.denies("only if that is on the allow list", "http://unknown.test/")
	w.dials("http://a.inner.test/", "192.0.2.1:80")
	w.dials("http://10.0.0.1/", "10.0.0.1:80")
	w.dials("http://direct.test/", "192.0.2.1:80")
	w.dials("http://own.inner.test/", "other.test:1")
}

func TestTheUsualVariablesNameTheProxy(t *testing.T) {
	for name, value := range map[string]string{"http_proxy": "plain.test:1", "https_proxy": "secure.test:2", "no_proxy": "b.test"} {
		t.Setenv(name, value)
	}
	choose, err := usualProxy("", "")
	for address, want := range map[string]string{"http://a.test": "http://plain.test:1", "https://a.test": "http://secure.test:2", "http://x.b.test": "<nil>", "http://localhost": "<nil>"} {
		if u, _ := url.Parse(address); err != nil || fmt.Sprint(choose(u)) != want {
			t.Errorf("%s: %v, %v", address, choose(u), err)
		}
	}
}

func FuzzAScopeHasNothingOutsideIt(f *testing.F) {
	f.Add("https://*.a.test:1/x/y", "https://b.a.test:1/x/y/z")
	f.Add("[::1]/x", "http://[::1]/x/%2e")
	f.Fuzz(func(t *testing.T, to, address string) {
		s, err := parseScope(to)
		if err != nil || Check(address) != nil {
			return
		}
		u, _ := url.Parse(address)
		prefix, _ := url.PathUnescape(s.path)
		if target, err := targetOf(u); err == nil && s.has(u, target) {
			if _, ok := below(clean(u.Path), strings.TrimSuffix(clean(prefix), "/")); !ok {
				t.Errorf("%q has %q", to, address)
			}
		}
	})
}
