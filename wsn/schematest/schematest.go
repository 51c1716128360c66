// Package schematest lets tests check envelopes against the published schemas,
// which are kept beside the repository, in ../shared, and not in it.
//
// A test is skipped when something that it needs is missing. With CI=true in
// the environment it fails instead, so that no check is silently lost.
//
// It is Belfry's own, and no part of the offered API.
package schematest

import (
	"bytes"
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Shared returns the absolute path of rel in the shared folder.
func Shared(t testing.TB, rel string) string {
	t.Helper()
	path := filepath.Join(moduleRoot(t), "..", "shared", filepath.FromSlash(rel))
	if _, err := os.Stat(path); err != nil {
		Missing(t, err)
	}
	return path
}

// Program returns the path of an installed program.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, err)
	}
	return path
}

// Validate fails the test for each SOAP envelope that is not valid. The keys
// name the envelopes in its messages.
func Validate(t testing.TB, envelopes map[string][]byte) {
	t.Helper()
	validate := Shared(t, "schemas/validate")
	Program(t, "xmllint")
	if len(envelopes) == 0 {
		t.Fatal("no envelopes to validate")
	}
	for _, name := range slices.Sorted(maps.Keys(envelopes)) {
		cmd := exec.CommandContext(context.WithoutCancel(t.Context()), validate, "-") // it may run in a Cleanup
		cmd.Stdin = bytes.NewReader(envelopes[name])
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("validating %q: %v\n%s\n%.4000s", name, err, out, envelopes[name])
		}
	}
}

// Missing skips the test, or fails it in CI, for something that is not there.
func Missing(t testing.TB, err error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("needed in CI: %v", err)
	}
	t.Skipf("needed for this test: %v", err)
}

func moduleRoot(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("no go.mod above the working directory")
	return ""
}
