package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Format is the version of the data that this build reads and writes.
const Format = 1

const (
	formatFile = "FORMAT"
	formatLine = "belfry data format %d\n"
)

// The reasons for which a folder is refused.
var (
	ErrInUse       = errors.New("in use by another process")
	ErrNewerFormat = errors.New("written by a newer Belfry")
)

// lockFolder makes dir if it is not there.
func lockFolder(disk vfs.FS, dir string) (*pebble.Lock, error) {
	if err := makeFolder(disk, dir); err != nil {
		return nil, fmt.Errorf("make the data folder %s: %w", dir, err)
	}
	lock, err := pebble.LockDirectory(dir, disk)
	if unwritable := new(fs.PathError); errors.As(err, &unwritable) {
		return nil, fmt.Errorf("write to the data folder %s: %w", dir, err)
	}
	if err != nil {
		return nil, fmt.Errorf("the data folder %s is %w: stop that one, or choose another folder", dir, ErrInUse)
	}
	return lock, nil
}

// makeFolder is MkdirAll for folders that must survive a power cut.
func makeFolder(disk vfs.FS, dir string) error {
	parent := disk.PathDir(dir)
	if _, err := disk.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeFolder(disk, parent); err != nil {
		return err
	}
	if err := disk.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncFolder(disk, parent)
}

// checkFormat reads a file of its own, because a newer folder may hold a database that this build cannot open.
func checkFormat(disk vfs.FS, dir string) error {
	path := disk.PathJoin(dir, formatFile)
	file, err := disk.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return writeFile(disk, dir, formatFile, fmt.Sprintf(formatLine, Format))
	}
	if err != nil {
		return err
	}
	defer file.Close()

	var format int
	if _, err := fmt.Fscanf(io.LimitReader(file, 100), formatLine, &format); err != nil || format < 1 {
		return fmt.Errorf("%s does not name a format of Belfry's: the folder is damaged, or another program's", path)
	}
	if format > Format {
		return fmt.Errorf("the data folder %s was %w: it has format %d, and this build reads up to %d",
			dir, ErrNewerFormat, format, Format)
	}
	return nil
}

// writeFile writes a file whole or not at all.
func writeFile(disk vfs.FS, dir, name, text string) error {
	path := disk.PathJoin(dir, name)
	file, err := disk.Create(path+".new", vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := disk.Rename(path+".new", path); err != nil {
		return err
	}
	return syncFolder(disk, dir)
}

func syncFolder(disk vfs.FS, dir string) error {
	folder, err := disk.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
