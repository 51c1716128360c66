package store

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	databaseFolder = "db"
	// damagedFile marks a database in which a running node found a bad checksum.
	damagedFile = "DAMAGED"
	asidePrefix = "damaged-"
)

// ErrDamaged is the error of opening a folder whose database cannot be trusted.
var ErrDamaged = errors.New("it is damaged")

func (s *Store) openDatabase(damaged func(error)) (err error) {
	path := s.fs.PathJoin(s.dir, databaseFolder)
	marker := s.fs.PathJoin(path, damagedFile)
	if _, err := s.fs.Stat(marker); err == nil {
		return fmt.Errorf("%w: see %s", ErrDamaged, marker)
	}
	if err := checkManifest(s.fs, path); err != nil {
		return err
	}
	options := pebbleOptions(notingSyncs{s.fs}, s.log)
	var once sync.Once
	options.EventListener = &pebble.EventListener{DataCorruption: func(info pebble.DataCorruptionInfo) {
		once.Do(func() { // which holds up all who find more
			Must(writeFile(s.fs, path, damagedFile, fmt.Sprintln(info.Details)))
			damaged(fmt.Errorf("the data folder %s has failed: %w: %w", s.dir, ErrDamaged, info.Details))
			Must(info.Details)
		})
	}}
	s.db, err = pebble.Open(path, options)
	// The system's own errors, such as a full disk, say nothing against the data.
	if err != nil && (errors.Is(err, fs.ErrNotExist) || !errors.As(err, new(syscall.Errno)) && !errors.As(err, new(*fs.PathError))) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}

// SetAside moves the database of a damaged folder out of the way, and returns where to.
func SetAside(disk vfs.FS, dir string) (string, error) {
	for n := 1; ; n++ {
		aside := disk.PathJoin(dir, asidePrefix+strconv.Itoa(n))
		if _, err := disk.Stat(aside); err != nil {
			return aside, errors.Join(disk.Rename(disk.PathJoin(dir, databaseFolder), aside), syncFolder(disk, dir))
		}
	}
}

// Aside returns the path of a database that was set aside in this folder, or "".
func (s *Store) Aside() string {
	names, _ := s.fs.List(s.dir)
	for _, name := range names {
		if strings.HasPrefix(name, asidePrefix) {
			return s.fs.PathJoin(s.dir, name)
		}
	}
	return ""
}
