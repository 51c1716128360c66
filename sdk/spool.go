package sdk

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/wsn"
)

// Spool puts streams together on disk. Each fragment is synced before it is acknowledged, so a process that
// starts again with the same folder and a subscription of the same name goes on where it was.
type Spool struct {
	// Dir is the folder, which is made if need be. One process uses it at a time.
	Dir string
	// Handle gets each stream when it is whole and its checksum is right. It may move the file, which is otherwise
	// removed when it returns nil. An error counts as that of a [Handler] for the last fragment.
	Handle func(ctx context.Context, s Stream, path string) error
	// Others gets the messages that are no part of a stream. If it is nil, they are rejected.
	Others Handler
	// Patience is how long an unfinished stream is kept while nothing more of it comes. The default is a day.
	Patience time.Duration
}

// The files of a stream have its content, a line for each fragment in that, and its size and checksum.
const contentSuffix, journalSuffix, endSuffix = ".part", ".have", ".end"

type spool struct {
	Spool
	mu sync.Mutex
	// giveUp has a timer for each unfinished stream, by the path of its files without their suffixes.
	giveUp map[string]*time.Timer
}

// Handler returns the handler to subscribe with.
func (s Spool) Handler() (Handler, error) {
	if s.Dir == "" || s.Handle == nil {
		return nil, fmt.Errorf("%w spool: it needs Dir and Handle", ErrInvalid)
	} else if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(s.Dir)
	open := &spool{Spool: s, giveUp: map[string]*time.Timer{}}
	open.mu.Lock()
	defer open.mu.Unlock()
	for _, file := range files {
		if stem := strings.TrimSuffix(file.Name(), filepath.Ext(file.Name())); spooled.MatchString(file.Name()) {
			open.await(filepath.Join(s.Dir, stem))
		}
	}
	return open.handle, err
}

var spooled = regexp.MustCompile(`^stream-[0-9a-f]{32}\.(part|have|end)$`)

func (s *spool) handle(ctx context.Context, m wsn.Message) error {
	if !IsFragment(m) && s.Others == nil {
		return Permanent(errors.New("the message is no part of a stream"))
	} else if !IsFragment(m) {
		return s.Others(ctx, m)
	}
	f, err := readFragment(m.Payload.XML)
	if err != nil {
		return Permanent(fmt.Errorf("a fragment of a stream: %w", err))
	}
	// With its topic, so that nobody can write into a stream on another.
	key := sha256.Sum256([]byte(string(m.Topic) + "\x00" + f.Stream))
	stem := filepath.Join(s.Dir, "stream-"+hex.EncodeToString(key[:16]))
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.Aborted {
		s.remove(stem)
		return nil
	}
	defer s.await(stem)
	if err := store(stem, f); err != nil {
		return err
	}
	if whole, err := isWhole(stem); !whole {
		return err
	} else if err := s.Handle(ctx, Stream{m.Topic, f.Name, m.Properties}, stem+contentSuffix); err != nil {
		return err
	}
	s.remove(stem)
	return nil
}

// await begins the wait for more of a stream, if that has files. The caller holds s.mu.
func (s *spool) await(stem string) {
	if t := s.giveUp[stem]; t != nil {
		t.Stop()
	}
	exists := func(suffix string) bool { _, err := os.Stat(stem + suffix); return err == nil }
	if !slices.ContainsFunc([]string{contentSuffix, journalSuffix, endSuffix}, exists) {
		delete(s.giveUp, stem)
		return
	}
	var t *time.Timer
	t = time.AfterFunc(cmp.Or(s.Patience, 24*time.Hour), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.giveUp[stem] == t {
			slog.Warn("dropping a stream that has not been finished", "file", stem+contentSuffix)
			s.remove(stem)
		}
	})
	s.giveUp[stem] = t
}

func (s *spool) remove(stem string) {
	delete(s.giveUp, stem)
	for _, suffix := range []string{endSuffix, journalSuffix, contentSuffix} {
		_ = os.Remove(stem + suffix) // it may have been moved, or never made
	}
}

// store takes fragments in any order, since those that a crashed process had leased come late.
func store(stem string, f *fragment) error {
	end := f.Offset + int64(len(f.data))
	err := writeSynced(stem+contentSuffix, 0, func(file *os.File) (int, error) { return file.WriteAt(f.data, f.Offset) })
	if err == nil { // with a break first, in case a crash has cut the last line short
		err = writeSynced(stem+journalSuffix, os.O_APPEND, func(file *os.File) (int, error) { return fmt.Fprintf(file, "\n%d %d;", f.Offset, end) })
	}
	if err == nil && f.SHA256 != "" {
		err = writeSynced(stem+endSuffix, os.O_TRUNC, func(file *os.File) (int, error) { return fmt.Fprintf(file, "%d %s ;", end, f.SHA256) })
	}
	return err
}

func writeSynced(path string, flag int, write func(*os.File) (int, error)) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	if err != nil {
		return err
	}
	_, err = write(file)
	return errors.Join(err, file.Sync(), file.Close())
}

// isWhole fails for good if all has come, and is not what was sent.
func isWhole(stem string) (bool, error) {
	var size, covered int64
	var want string
	end, _ := os.ReadFile(stem + endSuffix) // or it has not come
	if _, err := fmt.Sscanf(string(end), "%d %s ;", &size, &want); err != nil {
		return false, nil
	}
	journal, err := os.ReadFile(stem + journalSuffix)
	if err != nil {
		return false, err
	}
	var parts [][2]int64
	for line := range strings.Lines(string(journal)) {
		var part [2]int64
		if _, err := fmt.Sscanf(line, "%d %d;", &part[0], &part[1]); err == nil {
			parts = append(parts, part)
		}
	}
	slices.SortFunc(parts, func(a, b [2]int64) int { return cmp.Compare(a[0], b[0]) })
	for _, part := range parts {
		if part[0] <= covered {
			covered = max(covered, part[1])
		}
	}
	if covered < size {
		return false, nil
	}
	content, err := os.Open(stem + contentSuffix)
	if err != nil {
		return false, err
	}
	defer content.Close()
	sum := sha256.New()
	if n, err := io.Copy(sum, io.LimitReader(content, size+1)); err != nil {
		return false, err
	} else if n != size || hex.EncodeToString(sum.Sum(nil)) != want {
		return false, Permanent(errors.New("the stream is not what was sent: its SHA-256 is wrong"))
	}
	return true, nil
}
