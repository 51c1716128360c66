package backup

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/store"
)

// The reasons for which a file is refused, beside store.ErrNewerFormat.
var (
	ErrNoBackup  = errors.New("that is no backup of Belfry's")
	ErrTruncated = errors.New("the backup is cut short, or damaged")
	ErrDamaged   = errors.New("the backup is damaged")
)

// Progress is how far a file has been read.
type Progress struct {
	Bytes int64
	// Shard counts from 1.
	Shard, Shards int
}

// reader reads a file once, in bounded memory. Nothing in it can be trusted before end has returned.
type reader struct {
	header *Header

	ctx  context.Context
	from *bufio.Reader
	sum  hash.Hash
	tell func(Progress)
	at   Progress
	// failure is that of the last read.
	failure error
	// next has been read and not used. Before is the sum of all that came before it.
	next   *Record
	before []byte
}

// Verify reads a whole file, and says what it holds or why it cannot be restored.
func Verify(ctx context.Context, from io.Reader, tell func(Progress)) (Summary, error) {
	r, err := newReader(ctx, from, tell)
	if err != nil {
		return Summary{}, err
	}
	for _, g := range r.header.groups() {
		if err := r.copyShard(io.Discard, g.Name); err != nil {
			return Summary{}, err
		}
	}
	return r.end()
}

func newReader(ctx context.Context, from io.Reader, tell func(Progress)) (*reader, error) {
	r := &reader{ctx: ctx, from: bufio.NewReader(from), sum: sha256.New(), tell: tell}
	if err := r.readVersion(); err != nil {
		return nil, err
	}
	if err := r.advance(maxHeaderBytes); err != nil {
		return nil, err
	}
	r.header = r.next.GetHeader()
	if err := r.header.check(); err != nil {
		return nil, err
	}
	r.at.Shards = len(r.header.Shards)
	return r, r.advance(maxRecordBytes)
}

func (r *reader) Read(data []byte) (int, error) {
	n, err := r.from.Read(data)
	r.sum.Write(data[:n])
	r.at.Bytes, r.failure = r.at.Bytes+int64(n), err
	return n, err
}

func (r *reader) readVersion() error {
	start, err := r.from.Peek(len(magic) + 8)
	line, _, _ := strings.Cut(string(start), "\n")
	number, ours := strings.CutPrefix(line, magic)
	switch version, _ := strconv.Atoi(number); {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case !ours:
		return ErrNoBackup
	case version > fileVersion:
		return fmt.Errorf("the backup was %w: it has version %d, and this build reads up to %d", store.ErrNewerFormat, version, fileVersion)
	case version < 1:
		return ErrDamaged
	}
	_, _ = io.CopyN(io.Discard, r, int64(len(line)+1)) // or the header is missed next
	return nil
}

func (r *reader) advance(limit int64) error {
	r.next, r.before = new(Record), r.sum.Sum(nil)
	frame := &io.LimitedReader{R: r, N: limit}
	switch err := peer.Receive(frame, r.next); {
	case r.ctx.Err() != nil:
		return r.ctx.Err()
	case err != nil && (errors.Is(r.failure, io.EOF) || errors.Is(r.failure, io.ErrUnexpectedEOF)):
		return fmt.Errorf("%w: it ends after %d bytes", ErrTruncated, r.at.Bytes)
	case err != nil:
		return cmp.Or(r.failure, r.damaged("a record is unreadable"))
	case r.next.GetFailure() != "":
		return fmt.Errorf("the backup has failed: %.500q", r.next.GetFailure())
	}
	r.tell(r.at)
	return nil
}

func (r *reader) damaged(how string) error {
	return fmt.Errorf("%w: %s, before byte %d", ErrDamaged, how, r.at.Bytes)
}

// copyShard writes the state of the next shard, which must have that name.
func (r *reader) copyShard(to io.Writer, name string) error {
	if r.next.GetBegin() != name {
		return r.damaged("a shard is missing")
	}
	r.at.Shard++
	var plain []byte
	for {
		err := r.advance(maxRecordBytes)
		if err != nil || r.next.GetPiece() == nil {
			return err
		}
		if plain, err = decoder().DecodeAll(r.next.GetPiece(), plain[:0]); err != nil {
			return r.damaged("a piece is unreadable")
		}
		if _, err := to.Write(plain); err != nil {
			return err
		}
	}
}

// end follows the last shard.
func (r *reader) end() (Summary, error) {
	if !bytes.Equal(r.next.GetSum(), r.before) {
		return Summary{}, fmt.Errorf("%w: its checksum does not match", ErrDamaged)
	}
	if _, err := r.from.Peek(1); err == nil {
		return Summary{}, fmt.Errorf("%w: something follows its end, at byte %d", ErrDamaged, r.at.Bytes)
	} else if !errors.Is(err, io.EOF) {
		return Summary{}, err
	}
	return r.header.summary(r.at.Bytes), nil
}

// groups returns the shards' plans.
func (x *Header) groups() []*manager.Group { return x.State.Roster.Groups[1:] }

func (x *Header) check() error {
	groups := x.GetState().GetRoster().GetGroups()
	if x.GetFormat() > store.Format {
		return fmt.Errorf("the backup was %w: its data has format %d, and this build reads up to %d", store.ErrNewerFormat, x.Format, store.Format)
	}
	isManager := func(g *manager.Group) bool { return g.Kind == manager.Kind_KIND_MANAGER }
	if len(groups) != len(x.GetShards())+1 || !isManager(groups[0]) || slices.ContainsFunc(groups[1:], isManager) {
		return fmt.Errorf("%w: its header does not list its shards", ErrDamaged)
	}
	for i, g := range x.groups() {
		if cluster.Incarnation(x.Shards[i].Term) > g.Incarnation {
			return fmt.Errorf("%w: a shard is ahead of its header", ErrDamaged)
		}
	}
	return nil
}
