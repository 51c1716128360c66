package producer

import (
	"net/url"
	"testing"

	"github.com/belfry-mq/belfry/wsn/soap"
)

func TestReach(t *testing.T) {
	const known = "https://cam.example:8443/onvif/Events"
	for _, c := range []struct{ handedOut, rewrite, want string }{
		{"http://10.0.0.2:8000/s?Idx=1", "none", "http://10.0.0.2:8000/s?Idx=1"},
		{"http://10.0.0.2:8000/s?Idx=1", "host", "http://cam.example:8000/s?Idx=1"},
		{"http://10.0.0.2/s", "host", "http://cam.example/s"},
		{"http://10.0.0.2:8000/s", "all", "https://cam.example:8443/s"},
		{"http://10.0.0.2:8000:8000/s", "none", "http://10.0.0.2:8000/s"},
		{"http://[fd00::1]:80:80/s", "host", "http://cam.example:80/s"},
		{"http://u:p@10.0.0.2/s", "none", "http://10.0.0.2/s"},
		{"http://:8000/s", "none", "http://cam.example:8000/s"},
		{"/s", "none", "https://cam.example:8443/s"},
		{"", "all", known},
		{"urn:uuid:1", "host", known},
		{soap.Anonymous, "host", known},
	} {
		if got := Reach(c.handedOut, known, c.rewrite); got != c.want {
			t.Errorf("%q with %s: got %s, want %s", c.handedOut, c.rewrite, got, c.want)
		}
	}
}

func FuzzReach(f *testing.F) {
	f.Add("http://10.0.0.2:8000:8000/s?Idx=1")
	f.Add("//other@[::1]/s")
	f.Fuzz(func(t *testing.T, handedOut string) {
		if u, err := url.Parse(Reach(handedOut, "http://[fd00::2]:81/e", "host")); err != nil || u.Hostname() != "fd00::2" {
			t.Fatalf("%q leads to %v: %v", handedOut, u, err)
		}
	})
}
