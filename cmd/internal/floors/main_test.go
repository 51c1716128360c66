package main

import "testing"

func TestImportsGoOnlyDown(t *testing.T) {
	for _, c := range []struct {
		from, to string
		allowed  bool
	}{
		{"sdk", module + "wsn/soap", true},
		{"store/mailbox", module + "store", true},
		{"broker/internal/soapapi", module + "broker/internal/push", true},
		{"broker", module + "broker/internal/admin", true},
		{"wsn", module + "sdk", false},
		{"sdk", module + "store", false},
		{"sdk", "github.com/hashicorp/raft", false},
		{"routing", "net/http", false},
		{"cluster", module + "wsn/soap", false},
		{"broker/internal/home", module + "broker/internal/push", false},
		{"broker/internal/push", module + "broker/internal/admin", false},
		{"broker/internal/admin", module + "broker", false},
		{"broker/internal/attic", "fmt", false},
		{"utils", "fmt", false},
	} {
		if problems := check(c.from, []string{c.to}); (problems == nil) != c.allowed {
			t.Errorf("%s imports %s: %v", c.from, c.to, problems)
		}
	}
}
