package main

import (
	"testing"
	"time"
)

func TestVersionsFromGit(t *testing.T) {
	at := time.Date(2027, 1, 31, 8, 0, 0, 0, time.UTC)
	for description, want := range map[string]string{
		"v1.2.0-0-gef1d973":       "1.2.0",
		"v1.2.0-rc1-0-gef1d973":   "1.2.0~rc1",
		"v1.2.0-10-gef1d973":      "1.2.0+20270131080000.ef1d973",
		"v1.2.0-0-gef1d973-dirty": "1.2.0+20270131080000.ef1d973.dirty",
		"ef1d973":                 "0.0.0+20270131080000.ef1d973",
	} {
		version := versionOf(description, "ef1d973abcdef", at)
		if got := debianVersion(version); got != want || !versionForm.MatchString(version) {
			t.Errorf("%s gives %s, and %s for Debian; want %s", description, version, got, want)
		}
	}
}

func TestWhatIsNoVersionIsRefused(t *testing.T) {
	for _, version := range []string{"latest", "1.2 beta", "1_2", "1.2-", "1/../2"} {
		if versionForm.MatchString(version) {
			t.Errorf("%q passes for a version", version)
		}
	}
}
