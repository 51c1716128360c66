package faulty

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Disk is the real one, but a sync only notes how much of its file would survive
// a power cut. That takes files that are written from start to end, as Pebble's are.
type Disk struct {
	vfs.FS
	conditions func() *Conditions

	// syncing and writing are shared by the calls under way, and taken for good by a power cut.
	syncing, writing sync.RWMutex
	// files has a *file under each path that may hold bytes that are not synced.
	files sync.Map
}

func newDisk(conditions func() *Conditions) *Disk {
	return &Disk{FS: vfs.Default, conditions: conditions}
}

// lastGasp is how long a node runs on after its last sync. Whatever it acknowledges
// without one in that time is lost.
const lastGasp = 50 * time.Millisecond

// CutPower leaves each file what was synced, and at times a torn piece of the rest.
// Nothing is written after that.
func (d *Disk) CutPower() {
	d.syncing.Lock()
	time.Sleep(lastGasp)
	d.writing.Lock()
	for path, value := range d.files.Range {
		f := value.(*file)
		if synced, written := f.synced.Load(), f.written.Load(); synced < written {
			torn := rand.Int64N(min(written-synced, 4096)) * rand.Int64N(2)
			_ = os.Truncate(path.(string), synced+torn) // or it has been deleted
		}
	}
}

// Create implements [vfs.FS].
func (d *Disk) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.open(path, func() (vfs.File, error) { return d.FS.Create(path, category) })
}

// ReuseForWrite implements [vfs.FS]. The file is written from its start again.
func (d *Disk) ReuseForWrite(old, path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.open(path, func() (vfs.File, error) { return d.FS.ReuseForWrite(old, path, category) })
}

func (d *Disk) open(path string, open func() (vfs.File, error)) (vfs.File, error) {
	f := &file{disk: d, path: path}
	err := d.write(path, func() (err error) {
		if f.File, err = open(); err == nil {
			d.files.Store(path, f)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Rename implements [vfs.FS].
func (d *Disk) Rename(old, path string) error {
	return d.write(path, func() error {
		if f, unsynced := d.files.LoadAndDelete(old); unsynced {
			d.files.Store(path, f)
		}
		return d.FS.Rename(old, path)
	})
}

// GetDiskUsage implements [vfs.FS].
func (d *Disk) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	usage, err := d.FS.GetDiskUsage(path)
	if free := d.conditions().FreeBytes; free > 0 {
		usage.AvailBytes, usage.UsedBytes = free, usage.TotalBytes-free
	}
	return usage, err
}

func (d *Disk) write(path string, change func() error) error {
	d.writing.RLock()
	defer d.writing.RUnlock()
	if errno := d.conditions().DiskError; errno != 0 {
		return &fs.PathError{Op: "write", Path: path, Err: errno}
	}
	return change()
}

type file struct {
	vfs.File
	disk            *Disk
	path            string
	written, synced atomic.Int64
}

func (f *file) Write(p []byte) (n int, err error) {
	err = f.disk.write(f.path, func() error {
		n, err = f.File.Write(p)
		f.written.Add(int64(n))
		return err
	})
	return n, err
}

func (f *file) Sync() error {
	written := f.written.Load()
	time.Sleep(f.disk.conditions().SyncDelay)
	f.disk.syncing.RLock()
	defer f.disk.syncing.RUnlock()
	return f.disk.write(f.path, func() error { f.synced.Store(written); return nil })
}

func (f *file) SyncData() error { return f.Sync() }

// SyncTo promises nothing, as on Linux.
func (f *file) SyncTo(int64) (fullSync bool, err error) { return false, nil }

func (f *file) Close() error {
	if f.synced.Load() == f.written.Load() {
		f.disk.files.CompareAndDelete(f.path, f)
	}
	return f.File.Close()
}
