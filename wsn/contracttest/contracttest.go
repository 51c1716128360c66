// Package contracttest holds what users' programs depend on to its record in
// docs/contract. It is Belfry's own, and no part of the offered API.
package contracttest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Check fails the test unless facts has just the lines of docs/contract/NAME.txt.
// Under "make contract" it adds the new ones to that file. It never removes one.
func Check(t *testing.T, name string, facts []string) {
	t.Helper()
	path := filepath.Join(root(t), "docs", "contract", name+".txt")
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range without(recorded, facts) {
		t.Errorf("%s.txt promises what is now gone or changed: %s", name, line)
	}
	added := without(facts, recorded)
	if os.Getenv("RECORD_CONTRACT") == "" {
		for _, line := range added {
			t.Errorf("%s.txt lacks this, which \"make contract\" makes a promise: %s", name, line)
		}
		return
	}
	all := slices.Compact(slices.Sorted(slices.Values(append(recorded, added...))))
	if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// root returns the module's folder.
func root(t *testing.T) string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("the test runs outside the module: ", err)
	return ""
}
