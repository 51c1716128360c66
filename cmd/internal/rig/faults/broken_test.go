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

// brokenBuilds prove that the suite can fail. Each has some text of one file
// replaced, for that build only.
var brokenBuilds = []struct {
	name, file string
	patches    map[string]string
	faults     []Fault
	caught     func(Report) bool
}{{
	name: "acknowledging before syncing", file: "store/log.go",
	patches: map[string]string{"batch.Commit(pebble.Sync)": "batch.Commit(pebble.NoSync)"},
	faults:  []Fault{{Kind: "consumer-dead"}, {Kind: "power-all", At: 500 * time.Millisecond}},
	caught:  func(r Report) bool { return r.Lost > 0 },
}, {
	name: "no deduplication on links", file: "broker/internal/exchange/transit.go",
	patches: map[string]string{"from[priority] = last + 1": "from[priority] = last * 0", "number <= cursor": "number == 0"},
	faults:  []Fault{{Kind: "disk-slow", For: time.Second}, {Kind: "disk-slow", For: time.Second}, {Kind: "kill-all", At: 500 * time.Millisecond}},
	caught:  func(r Report) bool { return r.Repeated > 0 },
}}

func TestBrokenBuildsAreCaught(t *testing.T) {
	for _, b := range brokenBuilds {
		t.Run(b.name, func(t *testing.T) {
			suite := Suite{Binary: build(t, "-overlay", patch(t, b.file, b.patches)), Clusters: rig.Clusters(1, 3), Messages: 1000, Logf: t.Logf}
			t.Setenv("TMPDIR", t.TempDir()) // where a failed run keeps its data
			// The interleaving is not fixed, so one run may be lucky.
			var schedules []Schedule
			for seed := range uint64(20) {
				schedules = append(schedules, Schedule{Seed: seed, Faults: b.faults})
			}
			for len(schedules) > 0 {
				report, err := suite.Run(t.Context(), schedules)
				if b.caught(report) && errors.As(err, new(*Failure)) {
					return
				}
				schedules = schedules[max(1, report.Runs):]
			}
			t.Fatal("the build was not caught")
		})
	}
}

// patch returns the path of a file for "go build -overlay".
func patch(t *testing.T, file string, patches map[string]string) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := rig.Source(t.Context())
	must(err)
	source, err := os.ReadFile(filepath.Join(root, file))
	must(err)
	text := string(source)
	for sound, broken := range patches {
		if count := strings.Count(text, sound); count != 1 {
			t.Fatalf("%s has %q %d times, and not once: bring brokenBuilds up to date", file, sound, count)
		}
		text = strings.Replace(text, sound, broken, 1)
	}
	patched, overlay := filepath.Join(t.TempDir(), "patched.go"), filepath.Join(t.TempDir(), "overlay.json")
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{filepath.Join(root, file): patched}})
	must(errors.Join(err, os.WriteFile(patched, []byte(text), 0o600), os.WriteFile(overlay, replacements, 0o600)))
	return overlay
}
