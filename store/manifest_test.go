package store

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestABadEndOfTheManifestIsDamageUnlessItWasNeverSynced(t *testing.T) {
	t.Parallel()
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	reopen := func(change func([]byte) []byte) error {
		manifests, _ := filepath.Glob(filepath.Join(dir, databaseFolder, "MANIFEST-*"))
		if len(manifests) > 0 {
			content, _ := os.ReadFile(slices.Max(manifests))
			Must(os.WriteFile(slices.Max(manifests), change(content), 0o600))
		}
		s, err := Open(vfs.Default, dir, log)
		if err != nil {
			return err
		}
		return errors.Join(s.db.Set([]byte("key"), []byte("value"), nil), s.db.Flush(), s.Close())
	}
	for range 2 {
		if err := reopen(func(b []byte) []byte { return append(b, "\x01\x02\x03\x04\x02\x00\x01cut off"...) }); err != nil {
			t.Fatal(err)
		}
	}
	if err := reopen(func(b []byte) []byte { b[len(b)-5] ^= 1; return b }); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestATornNoteOfTheManifestIsNoDamage(t *testing.T) {
	t.Parallel()
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	s, err := Open(vfs.Default, dir, log)
	Must(errors.Join(err, s.db.Set([]byte("key"), []byte("value"), nil), s.db.Flush(), s.Close()))
	path := filepath.Join(dir, databaseFolder, syncedFile)
	note, err := os.ReadFile(path)
	Must(err)
	for length := range note {
		Must(os.WriteFile(path, note[:length], 0o600))
		if err := checkManifest(vfs.Default, filepath.Dir(path)); err != nil {
			t.Errorf("with %q: %v", note[:length], err)
		}
	}
}
