package store

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// restoringFile marks a folder from before a restore's first write until after its last.
// No node starts on such a folder, and another restore may begin it anew.
const restoringFile = "RESTORING"

// lockFile is Pebble's.
const lockFile = "LOCK"

func restoring(disk vfs.FS, dir string) bool {
	_, err := disk.Stat(disk.PathJoin(dir, restoringFile))
	return err == nil
}

// CheckEmpty says why nothing can be restored into a folder.
func CheckEmpty(disk vfs.FS, dir string) error {
	names, err := disk.List(dir)
	if errors.Is(err, fs.ErrNotExist) || restoring(disk, dir) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the data folder %s: %w", dir, err)
	}
	// A disk of its own has the first, and a restore makes the others before its mark.
	names = slices.DeleteFunc(names, func(name string) bool {
		return name == "lost+found" || name == lockFile || name == restoringFile+".new"
	})
	if len(names) > 0 {
		return fmt.Errorf("the data folder %s is not empty, but holds %q: restore into a new one", dir, slices.Min(names))
	}
	return nil
}

// Restore has fill write an empty folder, which is a data folder afterwards only if that succeeds.
func Restore(disk vfs.FS, dir string, fill func(*Store) error) (err error) {
	lock, err := lockFolder(disk, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if err := CheckEmpty(disk, dir); err != nil {
		return err
	}
	if err := writeFile(disk, dir, restoringFile, "A restore into this folder has not ended.\n"); err != nil {
		return fmt.Errorf("write to the data folder %s: %w", dir, err)
	}
	s := &Store{fs: disk, dir: dir, log: slog.New(slog.DiscardHandler)}
	if err := s.refill(fill); err != nil {
		return errors.Join(err, remove(disk, dir, databaseFolder, formatFile, restoringFile, lockFile))
	}
	return remove(disk, dir, restoringFile)
}

func (s *Store) refill(fill func(*Store) error) error {
	if err := remove(s.fs, s.dir, databaseFolder); err != nil { // of a restore that was killed
		return err
	}
	if err := s.open(func(error) {}); err != nil {
		return err
	}
	return errors.Join(fill(s), s.closeDatabase())
}

func remove(disk vfs.FS, dir string, names ...string) error {
	for _, name := range names {
		if err := disk.RemoveAll(disk.PathJoin(dir, name)); err != nil {
			return err
		}
	}
	return syncFolder(disk, dir)
}
