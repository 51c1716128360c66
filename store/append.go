package store

import (
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
)

// StoreLog appends one entry.
func (r *Replica) StoreLog(log *raft.Log) error { return r.StoreLogs([]*raft.Log{log}) }

// StoreLogs appends entries, and returns once they are synced.
func (r *Replica) StoreLogs(logs []*raft.Log) error {
	batch, err := r.appendLogs(logs)
	if err != nil {
		return err
	}
	awaitSync(batch)
	return nil
}

// BeginLogs is StoreLogs that returns once the entries can be read, with a channel that is closed when they are synced.
func (r *Replica) BeginLogs(logs []*raft.Log) (<-chan struct{}, error) {
	batch, err := r.appendLogs(logs)
	if err != nil {
		return nil, err
	}
	synced := make(chan struct{})
	r.store.running.Go(func() { awaitSync(batch); close(synced) })
	return synced, nil
}

func awaitSync(batch *pebble.Batch) {
	Must(batch.SyncWait())
	Must(batch.Close())
}

// appendLogs returns a batch whose sync has been asked for.
func (r *Replica) appendLogs(logs []*raft.Log) (*pebble.Batch, error) {
	gen, batch, size := r.keys(), r.db.NewBatch(), int64(0)
	for _, log := range logs {
		record, err := r.setParts(batch, log)
		if err != nil {
			return nil, errors.Join(err, batch.Close())
		}
		Must(batch.Set(gen.indexed(spaceLog, log.Index), Encode(record), nil))
		size += record.size()
	}
	if err := r.db.ApplyNoSyncWait(batch, pebble.Sync); err != nil {
		return nil, err
	}
	for _, log := range logs {
		r.recent.add(log)
	}
	r.extendLog(logs[0].Index, logs[len(logs)-1].Index, size)
	return batch, nil
}

// setParts writes those of an entry, and returns the rest of it.
func (r *Replica) setParts(batch *pebble.Batch, log *raft.Log) (*LogRecord, error) {
	record := &LogRecord{Term: log.Term, Type: uint32(log.Type), Data: log.Data}
	if log.Type != raft.LogCommand {
		return record, nil
	}
	entry, err := DecodeEntry(log.Data)
	if err != nil {
		return nil, err
	} else if len(entry.Parts) > 0 && r.store.full() {
		return nil, errFull
	}
	record.Data, record.Parts = entry.Command, uint32(len(entry.Parts))
	for parts := range slices.Chunk(entry.Parts, bundleParts) {
		setBundle(batch, r.keys().bundle(log.Index, uint32(len(record.BundleSizes))), parts)
		record.BundleSizes = append(record.BundleSizes, uint32(bundleSize(parts)))
	}
	return record, nil
}
