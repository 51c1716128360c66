package outbound

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestWhatIsDeniedByDefault(t *testing.T) {
	w := newWorld(t, Config{}, nil)
	for why, ips := range map[string][]string{
		"is link-local": {
			"169.254.0.1", "169.254.255.255", "fe80::1", "febf::1", "fe80::1%eth0", "::ffff:169.254.0.1", "::ffff:169.254.0.1%eth0", "::169.254.0.1",
			"::ffff:0:169.254.0.1", "64:ff9b::169.254.0.1", "64:ff9b:1::169.254.0.1", "2002:a9fe:1::", "2001:0:c000:201::5601:fffe", "2001:db8::5efe:169.254.0.1",
		},
		"metadata":       {"169.254.169.254", "::ffff:a9fe:a9fe", "fd00:ec2::254", "100.100.100.200", "168.63.129.16", "192.0.0.192"},
		"is unspecified": {"0.0.0.0", "0.1.2.3", "::", "::ffff:0.0.0.0", "::%lo"},
		"multicast":      {"224.0.0.1", "ff02::1", "255.255.255.255"},
	} {
		for _, ip := range ips {
			w.refuses(why, "http://"+net.JoinHostPort(strings.Replace(ip, "%", "%25", 1), "80"))
			w.name("innocent.test", ip)
			w.denies(why, "https://innocent.test/")
		}
	}
	w.refuses("usual form", "http://2852039166/", "http://0xa9fea9fe/", "http://169.254.43518/", "http://0251.0376.0.1/", "http://169.254.0.1./", "http://１６９.２５４.０.１/")
	w.refuses("no port", "http://192.0.2.1:65616/", "http://192.0.2.1:0/")
	w.reaches("http://127.0.0.1:1/", "http://[::1]/", "http://10.1.2.3/", "http://169.253.255.255/", "http://[fd00::1]/", "http://[64:ff9b::192.0.2.1]/")
}

func TestOnlyTheAddressThatWasCheckedIsDialled(t *testing.T) {
	w := newWorld(t, Config{}, nil)
	w.name("xn--bcher-kva.test", "169.254.0.1", "192.0.2.1")
	w.dials("http://Bücher.test:81/", "192.0.2.1:81")
	w.Close()
	w.name("xn--bcher-kva.test", "169.254.0.1")
	w.denies("its address 169.254.0.1 is link-local", "http://bücher.test:81/")
}

func TestTheLists(t *testing.T) {
	w := newWorld(t, Config{
		Allow: []string{"10.0.0.0/8", " *.Example.test:443 ", "one.test.", "[fd00::/16]:8000-8099", "::ffff:192.0.2.0/120"},
		Deny:  []string{"10.9.0.0/16", "*:25", "secret.example.test", "[fd00::5]"},
	}, nil)
	for name, ip := range map[string]string{"one.test": "198.51.100.1", "two.test": "198.51.100.1", "inner.test": "10.0.0.1", "a.b.example.test": "198.51.100.1",
		"example.test": "198.51.100.1", "badexample.test": "198.51.100.1", "nine.example.test": "10.9.0.1", "local.example.test": "169.254.0.1"} {
		w.name(name, ip)
	}
	w.reaches("http://10.0.0.1/", "http://inner.test/", "http://ONE.test.:9/", "http://a.b.example.test:443/", "http://[fd00::1]:8099/", "http://192.0.2.7/")
	w.refuses("not on the allow list", "http://11.0.0.1/", "http://[fd00::1]:8100/", "http://[2002:a00:1::]/")
	w.denies("not on the allow list", "http://two.test/", "http://a.b.example.test/", "https://example.test/", "https://badexample.test/")
	w.refuses("on the deny list", "http://10.9.0.1/", "http://[::ffff:10.9.0.1]/", "http://10.0.0.1:025/", "http://one.test:25/", "https://SECRET.example.test./", "http://[fd00::5]:8000/")
	w.denies("its address 10.9.0.1 is on the deny list, as 10.9.0.0/16", "https://nine.example.test/")
	w.denies("link-local", "https://local.example.test/")

	newWorld(t, Config{Allow: []string{"one.test"}}, nil).refuses("not on the allow list", "http://two.test/")
}

func TestADefaultIsLiftedOnlyFromInside(t *testing.T) {
	newWorld(t, Config{Allow: []string{"*", "0.0.0.0/0", "169.0.0.0/8"}}, nil).refuses("link-local", "http://169.254.0.1/")
	w := newWorld(t, Config{Allow: []string{"*", "169.254.0.0/16:80"}}, nil)
	w.reaches("http://169.254.0.1/", "http://192.0.2.1/")
	w.refuses("link-local", "http://169.254.0.1:81/")
	w.refuses("metadata", "http://169.254.169.254/")
}

func TestTheAdminRoutesOfEveryNodeAreDenied(t *testing.T) {
	doors := slices.Concat(
		Doors("http://127.0.0.1:8470", "::", "8470"),
		Doors("http://192.0.2.2:9000", "n2.test", "8470"),
		Doors("http://gateway.test/Belfry", "192.0.2.3", "8470"))
	w := newWorld(t, Config{Allow: []string{"*"}, Doors: func() []*url.URL { return doors }}, nil)
	for name, ip := range map[string]string{"localhost": "::1", "me.test": "127.0.0.9", "n2.test": "192.0.2.22", "alias.test": "192.0.2.22", "gateway.test": "192.0.2.80"} {
		w.name(name, ip)
	}
	const why = "admin route"
	for _, node := range []string{"127.0.0.1:8470", "[::1]:8470", "[::ffff:127.0.0.2]:8470", "LOCALHOST:8470", "192.0.2.2:9000", "n2.test.:9000", "192.0.2.3:8470"} {
		w.reaches("http://"+node+"/wsn/NotificationBroker", "http://"+node+"/services/metrics", "http://"+node+"/api/v10") // which leaves a connection open
		for _, path := range []string{"/api/v1", "/api/v1/publish?topic=a", "/metrics/", "//api///v1/x", "/wsn/../api/./v1/x", "/%61pi%2Fv1/x", "/%2561pi/v1",
			"/API/V1/x", "/wsn/..;a/api/v1;b/x", `/wsn\..\api\v1`, "/api/v1/x;/..;/..;/..;/y"} {
			w.refuses(why, "http://"+node+path)
		}
	}
	w.refuses(why, "http://gateway.test/Belfry/api/v1/x", "http://192.0.2.3:8470/Belfry/metrics")
	w.denies(why, "http://me.test:8470/api/v1/x", "http://alias.test:9000/api/v1/x", "http://192.0.2.22:8470/metrics", "http://192.0.2.80/Belfry/api/v1")
	w.reaches("http://127.0.0.1:8471/api/v1/hook", "http://192.0.2.9:8470/api/v1/hook", "http://gateway.test/api/v1/hook", "http://gateway.test/Belfry/wsn/NotificationBroker")
}

func TestWrongRules(t *testing.T) {
	for _, text := range []string{"", "10.0.0", "10.0.0.*", "10.0.0.0/33", "10.0.0.256", "a*.test", "*.", "a.test:", "a.test:9-8", "a.test:http", "http://a.test", "a.test/x", "a b", ":80"} {
		if _, err := New(Config{Proxy: noProxy, Deny: []string{text}}); err == nil || !strings.Contains(err.Error(), "--outbound-deny has") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzRule(f *testing.F) {
	for _, seed := range []string{"10.0.0.0/8:1-2", "[fe80::1%x]:80", "fd00::/8:80", "*.bücher.test.", "::ffff:0:0/96", "*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := parseRule(text)
		if err != nil {
			return
		}
		name := strings.Replace(strings.TrimSuffix(r.name, "."), "*", "a", 1)
		if (rules{r}).find(target{name: name + ".", port: r.lastPort}, plain(r.addresses.Addr())) == nil {
			t.Errorf("%q matches nothing", text)
		}
	})
}

func FuzzNoURLGetsPastTheDenyList(f *testing.F) {
	for _, seed := range []string{"http://[::ffff:1.2.3.4%25x]:80/api/v1", "https://a.test./%2e%2e;x", "http://０x1/"} {
		f.Add(seed)
	}
	c, _ := New(Config{Proxy: noProxy, Deny: []string{"0.0.0.0/0", "::/0"}, Doors: func() []*url.URL { return Doors("http://a.test/p", "b.test", "1") }})
	f.Fuzz(func(t *testing.T, address string) {
		if c.Allows(t.Context(), address) != nil {
			return
		}
		u, _ := url.Parse(address)
		to, _ := targetOf(u)
		if _, err := netip.ParseAddr(to.host()); err == nil {
			t.Errorf("%q is allowed", address)
		}
	})
}
