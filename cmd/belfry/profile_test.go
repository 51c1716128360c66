package main

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestANodeGivesProfilesOfItself(t *testing.T) {
	t.Parallel()
	n := serve(t)
	for name, word := range map[string]string{"cpu?seconds=1": "nanoseconds", "heap": "inuse_space", "goroutine": "followLeadership"} {
		status, reply := n.request(http.MethodGet, "/api/v1/profiles/"+name, "")
		if status != http.StatusOK {
			t.Fatalf("%s: %d %s", name, status, reply)
		}
		if profile := must(io.ReadAll(must(gzip.NewReader(strings.NewReader(reply))))); !strings.Contains(string(profile), word) {
			t.Errorf("the profile %s does not have %q", name, word)
		}
	}
	for name, cause := range map[string]string{"cpu?seconds=0": "from 1 to 120", "cpu?seconds=soon": "whole number", "disk": "cpu, heap or goroutine"} {
		_, reply := n.request(http.MethodGet, "/api/v1/profiles/"+name, "")
		contains(t, name, reply, cause)
	}
}
