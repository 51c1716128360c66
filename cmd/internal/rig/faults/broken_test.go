package faults

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
)

type edit struct{ file, sound, broken string }

// brokenBuilds prove that the suite can fail. Each has some text
// replaced, for that build only.
var brokenBuilds = []struct {
	name    string
	patches []edit
	faults  []Fault
	caught  func(Report) bool
}{{
	name:    "acknowledging before syncing",
	patches: []edit{{"store/append.go", "ApplyNoSyncWait(batch, pebble.Sync)", "Apply(batch, pebble.NoSync)"}},
	faults:  []Fault{{Kind: "consumer-dead"}, {Kind: "power-all", At: 500 * time.Millisecond}},
	caught:  func(r Report) bool { return r.Lost > 0 },
}, {
	name: "no deduplication on links",
	patches: []edit{
		{"broker/internal/exchange/track.go", "t.Lane: after + 1", "t.Lane: after * 0"},
		{"broker/internal/exchange/transit.go", "number <= cursor", "number == 0"},
	},
	faults: []Fault{{Kind: "disk-slow", For: time.Second}, {Kind: "disk-slow", For: time.Second}, {Kind: "kill-all", At: 500 * time.Millisecond}},
	caught: func(r Report) bool { return r.Repeated > 0 },
}}

// The builds take minutes, and so are left to "make soak".
func TestThePatchesOfBrokenBuildsApply(t *testing.T) {
	for _, b := range brokenBuilds {
		patch(t, b.patches)
	}
}

// patch returns the path of a file for "go build -overlay".
func patch(t *testing.T, edits []edit) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := rig.Source(t.Context())
	must(err)
	replace := map[string]string{}
	for _, e := range edits {
		source, err := os.ReadFile(filepath.Join(root, e.file))
		must(err)
		if count := strings.Count(string(source), e.sound); count != 1 {
			t.Fatalf("%s has %q %d times, and not once: bring brokenBuilds up to date", e.file, e.sound, count)
		}
		patched := filepath.Join(t.TempDir(), "patched.go")
		must(os.WriteFile(patched, []byte(strings.Replace(string(source), e.sound, e.broken, 1)), 0o600))
		replace[filepath.Join(root, e.file)] = patched
	}
	overlay := filepath.Join(t.TempDir(), "overlay.json")
	replacements, err := json.Marshal(map[string]any{"Replace": replace})
	must(errors.Join(err, os.WriteFile(overlay, replacements, 0o600)))
	return overlay
}
