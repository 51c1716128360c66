package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestEachLicenceStandsOnceAndNoneMayBeMissing(t *testing.T) {
	root := t.TempDir()
	err := os.CopyFS(root, fstest.MapFS{
		"LICENSE":                  {Data: []byte("of no module")},
		"a/LICENSE":                {Data: []byte("common terms\n")},
		"a/license.go":             {Data: []byte("package a")},
		"a/copied/NOTICE.txt":      {Data: []byte("a notice")},
		"a/not-linked/LICENSE.txt": {Data: []byte("other terms")},
		"b/LICENSE.md":             {Data: []byte("common terms")},
		"c/c.go":                   {Data: []byte("package c")},
	})
	if err != nil {
		t.Fatal(err)
	}
	in := func(name, dir string) linked {
		return linked{Dir: filepath.Join(root, name, dir), Module: &module{Path: name, Version: "v1", Dir: filepath.Join(root, name)}}
	}
	var got strings.Builder
	if err := write(&got, []linked{in("a", ""), in("a", "copied"), in("b", "")}); err != nil {
		t.Fatal(err)
	}
	words := strings.Fields(strings.ReplaceAll(strings.TrimPrefix(got.String(), preface), "=", ""))
	if got, want := strings.Join(words, " "), "a@v1 b@v1 common terms a@v1 a notice"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if err := write(&got, []linked{in("c", "")}); err == nil || err.Error() != "c@v1 has no licence" {
		t.Errorf("without one: %v", err)
	}
}
