//go:build soak

package faults

import (
	"errors"
	"testing"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
)

func TestBrokenBuildsAreCaught(t *testing.T) {
	for _, b := range brokenBuilds {
		t.Run(b.name, func(t *testing.T) {
			suite := Suite{Binary: build(t, "-overlay", patch(t, b.patches)), Clusters: rig.Clusters(1, 3), Messages: 1000, Logf: t.Logf}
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
