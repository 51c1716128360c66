package store

import (
	"fmt"
	"io"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble takes a bad checksum in its manifest for a write that was cut off. It would go on without the
// tables that are named from there on. So syncedFile says how much of the manifest has been whole.
const syncedFile = "SYNCED"

// notingSyncs keeps that file.
type notingSyncs struct{ vfs.FS }

func (n notingSyncs) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := n.FS.Create(name, category)
	if err != nil || !strings.HasPrefix(n.PathBase(name), "MANIFEST-") {
		return f, err
	}
	return manifest{f, n.FS, name}, nil
}

type manifest struct {
	vfs.File
	fs   vfs.FS
	name string
}

// Sync does not sync the note, nor mind if that fails: it may say less than is so.
func (m manifest) Sync() error {
	if err := m.File.Sync(); err != nil {
		return err
	}
	if info, err := m.Stat(); err == nil {
		if note, err := m.fs.Create(m.fs.PathJoin(m.fs.PathDir(m.name), syncedFile), vfs.WriteCategoryUnspecified); err == nil {
			_, _ = fmt.Fprintln(note, m.fs.PathBase(m.name), info.Size())
			_ = note.Close()
		}
	}
	return nil
}

// checkManifest leaves all else that may be wrong to Pebble.
func checkManifest(fs vfs.FS, dir string) error {
	var name string
	var synced int64
	if note, err := fs.Open(fs.PathJoin(dir, syncedFile)); err == nil {
		_, _ = fmt.Fscanln(note, &name, &synced) // or it says less
		_ = note.Close()
	}
	if current, err := pebble.Peek(dir, fs); err != nil || fs.PathBase(current.ManifestFilename) != name {
		return nil // the note is of no use
	}
	f, err := fs.Open(fs.PathJoin(dir, name))
	if err != nil {
		return err
	}
	defer f.Close()
	// All is read, since a note that a power cut has torn names no record's end.
	records, whole := record.NewReader(f, 0), int64(0)
	for r, err := records.Next(); err == nil; r, err = records.Next() {
		if _, err := io.Copy(io.Discard, r); err != nil {
			break
		}
		whole = records.Offset()
	}
	if info, err := f.Stat(); err == nil && whole < synced && synced <= info.Size() {
		return fmt.Errorf("%w: %s is unreadable from byte %d on", ErrDamaged, name, whole)
	}
	return nil
}
