package faults

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
)

func build(t *testing.T, flags ...string) string {
	t.Helper()
	noteSources(t)
	binary := filepath.Join(t.TempDir(), "node")
	if err := rig.Build(t.Context(), Program, binary, flags...); err != nil {
		t.Fatal(err)
	}
	return binary
}

// noteSources looks at every source file, so that "go test" does not reuse a result once one has changed.
func noteSources(t *testing.T) {
	t.Helper()
	root, err := rig.Source(t.Context())
	if err == nil {
		err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
				return fs.SkipDir
			case strings.HasSuffix(path, ".go"):
				_, err = os.Stat(path)
			}
			return err
		})
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestShortRun(t *testing.T) {
	suite := Suite{Binary: build(t), Clusters: ThreeOfThree(), Messages: 2000, Logf: t.Logf}
	report, err := suite.Run(t.Context(), Plan(13, 3))
	if t.Logf("%+v", report); err != nil {
		t.Fatal(err)
	}
}

func TestSeedsFixSchedulesThatHaveEveryKindAloneAndMixed(t *testing.T) {
	schedules := Plan(1, 200)
	if !reflect.DeepEqual(schedules[100:], Plan(101, 100)) {
		t.Error("the same seeds have given other schedules")
	}
	alone, mixed, calm := map[string]bool{}, map[string]bool{}, false
	for _, s := range schedules {
		calm = calm || len(s.Faults) == 0
		for _, f := range s.Faults {
			alone[f.Kind], mixed[f.Kind] = alone[f.Kind] || len(s.Faults) == 1, mixed[f.Kind] || len(s.Faults) > 1
		}
	}
	for _, k := range kinds {
		if !alone[k.name] || !mixed[k.name] {
			t.Errorf("%s strikes alone: %t, and mixed: %t", k.name, alone[k.name], mixed[k.name])
		}
	}
	if !calm {
		t.Error("no run is without a fault")
	}
}

func TestAMoveSurvivesTheLossOfEitherEndAtEveryStep(t *testing.T) {
	suite := Suite{Binary: build(t), Clusters: rig.Clusters(3, 1), Messages: 100, Logf: t.Logf}
	report, err := suite.Run(t.Context(), PlanMoves(1, 2))
	if t.Logf("%+v", report); err != nil || report.BrokenMoves != 2*len(moveSteps) {
		t.Fatal(err)
	}
}
