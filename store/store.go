// Package store keeps a node's replicas in one Pebble database: for each, a
// Raft log, the state built from it, and the message bodies that the two share.
// All of it is opaque bytes here.
//
// Only the log is synced. Everything goes through one write-ahead log, so a
// crash keeps a prefix of the writes, and Raft replays what the state lacks.
//
// It is Belfry's own, and no part of the offered API.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/proto"
)

// Disk carries a file system through the offered API, which must not name Pebble's types.
type Disk struct{ FS vfs.FS }

// Store is an open data folder.
type Store struct {
	// Full, if set before any replica is opened, says when to take no more bodies
	// from a leader. The replica then falls behind, where a failed write would stop the node.
	Full func() bool

	fs   vfs.FS
	dir  string
	lock *pebble.Lock
	db   *pebble.DB
	log  *slog.Logger
	// received counts the bytes of snapshots that have come in.
	received atomic.Int64

	// ctx ends the replicas' background work.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Open opens the data folder dir, and makes it if it is not there.
func Open(fs vfs.FS, dir string, log *slog.Logger) (*Store, error) {
	return OpenWatched(fs, dir, log, func(error) {})
}

// OpenExisting is Open for a folder that must be there.
func OpenExisting(fs vfs.FS, dir string, log *slog.Logger) (*Store, error) {
	if _, err := fs.Stat(fs.PathJoin(dir, formatFile)); err != nil {
		return nil, fmt.Errorf("%s is no data folder of Belfry's: %w", dir, err)
	}
	return Open(fs, dir, log)
}

// OpenWatched is Open that tells of damage which comes to light later, before that stops the node.
func OpenWatched(fs vfs.FS, dir string, log *slog.Logger, damaged func(error)) (*Store, error) {
	lock, err := lockFolder(fs, dir)
	if err != nil {
		return nil, err
	}
	s := &Store{fs: fs, dir: dir, lock: lock, log: log}
	if restoring(fs, dir) {
		err = fmt.Errorf(`a restore into the data folder %s was interrupted: run "belfry restore" again`, dir)
	} else {
		err = s.open(damaged)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return s, nil
}

func (s *Store) open(damaged func(error)) error {
	if err := checkFormat(s.fs, s.dir); err != nil {
		return err
	}
	if err := s.openDatabase(damaged); err != nil {
		return fmt.Errorf("open the data folder %s: %w", s.dir, err)
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return nil
}

func pebbleOptions(fs vfs.FS, log *slog.Logger) *pebble.Options {
	options := &pebble.Options{
		FS:                 fs,
		FormatMajorVersion: pebble.FormatValueSeparation,
		Logger:             pebbleLogger{log},
		// Memtables count against the cache. What is left must hold the tables'
		// indexes and filters, or every read goes to disk.
		CacheSize: 96 << 20,
		// Larger memtables would flush less, but Pebble keeps a few write-ahead
		// logs of this size for reuse, and they are the folder's floor.
		MemTableSize:                16 << 20,
		MemTableStopWritesThreshold: 4,
		// By the time that several flushes are merged, most of their bodies have been freed.
		L0CompactionThreshold: 8,
		L0StopWritesThreshold: 48,
		FlushDelayDeleteRange: 10 * time.Second,
	}
	// Most of what is flushed is soon deleted, so only what reaches the last level is compressed.
	compression := pebble.DBCompressionNone
	compression.Levels[len(compression.Levels)-1] = sstable.SnappyCompression
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return compression })
	options.Levels[0].BlockSize = 16 << 10
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.Experimental.SpanPolicyFunc = func(first []byte) (pebble.SpanPolicy, []byte, error) {
		return pebble.SpanPolicy{}, sectionEnd(first), nil
	}
	return options
}

// Close closes the folder. No replica may be in use any more.
func (s *Store) Close() error { return errors.Join(s.closeDatabase(), s.lock.Close()) }

func (s *Store) closeDatabase() error {
	s.cancel()
	s.running.Wait()
	return s.db.Close()
}

// ReadOwn decodes the record that the node keeps for itself, outside all
// replicas, and reports whether there is one.
func (s *Store) ReadOwn(m proto.Message) (bool, error) {
	value, err := get(s.db, ownKey)
	return value != nil, errors.Join(err, proto.Unmarshal(value, m))
}

// WriteOwn replaces that record, synced.
func (s *Store) WriteOwn(m proto.Message) { Must(s.db.Set(ownKey, Encode(m), pebble.Sync)) }

// Volume returns the free and total bytes of the disk that holds the folder.
func (s *Store) Volume() (free, total int64, err error) {
	usage, err := s.fs.GetDiskUsage(s.dir)
	return int64(usage.AvailBytes), int64(usage.TotalBytes), err
}

// Size returns the bytes that the folder takes on disk.
func (s *Store) Size() int64 {
	return int64(s.db.Metrics().DiskSpaceUsage())
}

var errFull = errors.New("the disk is all but full")

func (s *Store) full() bool { return s.Full != nil && s.Full() }

// Received returns the bytes of snapshots that have come in since the folder was opened.
func (s *Store) Received() int64 { return s.received.Load() }

// get returns a copy of the value of key, or nil if there is none.
func get(r pebble.Reader, key []byte) ([]byte, error) {
	value, closer, err := r.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return append([]byte{}, value...), closer.Close()
}

type pebbleLogger struct{ log *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.log.Debug("storage", "detail", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.log.Error("storage", "detail", fmt.Sprintf(format, args...))
}

// Fatalf must not return: Pebble calls it when it cannot write its log.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	Must(fmt.Errorf(format, args...))
}

// Must stops the node if its own data cannot be read or written. A replica
// that carried on would differ from its log, and spread the damage.
func Must(err error) {
	if err != nil {
		// In a goroutine of its own, where no HTTP server can recover from it.
		failure := fmt.Sprintf("belfry: the data folder has failed: %v\n\n%s", err, debug.Stack())
		go func() { panic(failure) }()
		select {}
	}
}
