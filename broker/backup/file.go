// Package backup copies a running overlay into one file, and founds a node from such a file. A shard
// is copied as Raft's snapshots are, and goes on from its copy as from an outside backup: as a new
// incarnation. So nothing here knows what a shard holds.
//
// It is Belfry's own, and no part of the offered API.
package backup

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/store"
)

// A file has a line with its version, and then Records, framed as between peers:
// the header; for each shard its name and its pieces; and the sum.
const (
	// MediaType is that of a backup.
	MediaType = "application/vnd.belfry.backup"

	magic       = "belfry backup "
	fileVersion = 1

	// pieceBytes is the most that a piece has before it is compressed.
	pieceBytes = 1 << 20
	// A record may be this large, or the header, which has all definitions and rules, that large.
	maxRecordBytes, maxHeaderBytes = 2 * pieceBytes, 256 << 20
)

// writer writes a file.
type writer struct {
	to  io.Writer // which includes sum
	sum hash.Hash
}

func newWriter(to io.Writer, header *Header) (*writer, error) {
	w := &writer{sum: sha256.New()}
	w.to = io.MultiWriter(to, w.sum)
	if _, err := fmt.Fprint(w.to, magic, fileVersion, "\n"); err != nil {
		return nil, err
	}
	return w, w.write(&Record_Header{header})
}

func (w *writer) write(what isRecord_What) error { return peer.Send(w.to, &Record{What: what}) }

// end writes the sum, or else the failure, which it returns.
func (w *writer) end(failure error) error {
	if failure != nil {
		_ = w.write(&Record_Failure{failure.Error()}) // or the reader has gone
		return failure
	}
	return w.write(&Record_Sum{w.sum.Sum(nil)})
}

// Both are made when they are first needed.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
		store.Must(err)
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxRecordBytes))
		store.Must(err)
		return d
	})
)

// packer sends what it is given as pieces.
type packer struct{ to io.Writer }

func (p packer) Write(data []byte) (int, error) {
	for plain := range slices.Chunk(data, pieceBytes) {
		if err := peer.Send(p.to, &Record{What: &Record_Piece{encoder().EncodeAll(plain, nil)}}); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
