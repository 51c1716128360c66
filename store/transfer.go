package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"
)

// A snapshot travels as Chunks, each after its length, so neither end needs
// more memory than one chunk takes.
const (
	chunkBytes    = 1 << 20
	maxChunkBytes = 64 << 20
)

// send streams the state. It reads it twice, since Raft wants the size first.
func (r *Replica) send() (*raft.SnapshotMeta, io.ReadCloser, error) {
	frozen, err := r.Freeze()
	if err != nil {
		return nil, nil, err
	}
	meta := frozen.progress.meta(currentSnapshot)
	if meta.Size, err = frozen.WriteTo(io.Discard); err != nil {
		return nil, nil, errors.Join(err, frozen.Close())
	}
	reader, writer := io.Pipe()
	go func() {
		_, err := frozen.WriteTo(writer)
		writer.CloseWithError(errors.Join(err, frozen.Close()))
	}()
	return meta, reader, nil
}

// writeChunks writes the state's keys, its holds, and the parts that are held.
func writeChunks(w io.Writer, view pebble.Reader, gen generation, progress *Progress) (int64, error) {
	out := &chunkWriter{w: w, gen: gen, chunk: &Chunk{Format: Format, HeldBytes: progress.HeldBytes}}
	stateErr := scan(view, gen.space(spaceState, 0), gen.space(spaceState+1, 0), out.add)
	bodies := View{view, gen}.Bodies()
	defer bodies.Close()
	holdsErr := scan(view, gen.space(spaceHolds, 0), gen.space(spaceHolds+1, 0), func(key, value []byte) bool {
		holds := new(Holds)
		Must(proto.Unmarshal(value, holds))
		for index, number := gen.index(key), uint32(0); int(number)*bundleParts < len(holds.Counts); number++ {
			if holds.heldIn(number) > 0 {
				out.add(gen.bundle(index, number), appendBundle(nil, bodies.open(index, number).held(number, holds)))
			}
		}
		return out.add(key, value)
	})
	out.flush()
	return out.written, errors.Join(stateErr, holdsErr, out.err)
}

type chunkWriter struct {
	w       io.Writer
	gen     generation
	chunk   *Chunk
	pending int
	written int64
	err     error
}

func (c *chunkWriter) add(key, value []byte) bool {
	c.chunk.Keys = append(c.chunk.Keys, slices.Clone(key[len(c.gen):]))
	c.chunk.Values = append(c.chunk.Values, slices.Clone(value))
	if c.pending += len(key) + len(value); c.pending >= chunkBytes {
		c.flush()
	}
	return c.err == nil
}

func (c *chunkWriter) flush() {
	if c.err == nil {
		var n int
		n, c.err = protodelim.MarshalTo(c.w, c.chunk)
		c.written += int64(n)
	}
	c.chunk.Keys, c.chunk.Values, c.pending = nil, nil, 0
}

// receiver stages a snapshot under the next generation's prefix, where nothing
// reads it until Install.
type receiver struct {
	*io.PipeWriter
	replica  *Replica
	progress *Progress
	done     chan error
}

func (r *Replica) receive(progress *Progress) *receiver {
	r.state.Lock()
	progress.Generation = r.state.progress.Generation + 1
	r.state.staged = nil
	r.state.Unlock()

	reader, writer := io.Pipe()
	rc := &receiver{PipeWriter: writer, replica: r, progress: progress, done: make(chan error, 1)}
	go func() {
		err := rc.stage(bufio.NewReader(reader))
		reader.CloseWithError(err)
		rc.done <- err
	}()
	return rc
}

func (rc *receiver) stage(from *bufio.Reader) error {
	r := rc.replica
	if applied := r.Applied(); rc.progress.Index < applied {
		return fmt.Errorf("a snapshot at entry %d is older than the state, at %d", rc.progress.Index, applied)
	}
	gen := r.prefix.generation(rc.progress.Generation)
	if err := r.erase(gen); err != nil {
		return err
	}
	for {
		chunk := new(Chunk)
		switch err := (protodelim.UnmarshalOptions{MaxSize: maxChunkBytes}).UnmarshalFrom(from, chunk); {
		case err == io.EOF: //nolint:errorlint // Only a bare EOF is the end between two chunks.
			return nil
		case err != nil:
			return fmt.Errorf("read a snapshot: %w", err)
		case chunk.Format != Format || len(chunk.Keys) != len(chunk.Values):
			return fmt.Errorf("a snapshot of format %d cannot be read by this build, of format %d", chunk.Format, Format)
		}
		rc.progress.HeldBytes = chunk.HeldBytes
		batch := r.db.NewBatch()
		for i, key := range chunk.Keys {
			Must(batch.Set(slices.Concat(gen, key), chunk.Values[i], nil))
		}
		if err := errors.Join(batch.Commit(pebble.NoSync), batch.Close()); err != nil {
			return err
		}
	}
}

func (rc *receiver) finish() error {
	if err := errors.Join(rc.Close(), <-rc.done); err != nil {
		return err
	}
	rc.replica.state.Lock()
	defer rc.replica.state.Unlock()
	rc.replica.state.staged = rc.progress
	return nil
}

func (rc *receiver) cancel() error {
	rc.CloseWithError(io.ErrClosedPipe)
	<-rc.done
	return rc.replica.erase(rc.replica.prefix.generation(rc.progress.Generation))
}
