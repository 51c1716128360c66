package store

import (
	"slices"
	"sync"

	"github.com/hashicorp/raft"
)

// recent has a replica's last log entries. Raft reads each back at once: a follower to apply
// it, and a leader twice for each follower. Its own cache counts entries, and not bytes.
type recent struct {
	mu    sync.Mutex
	logs  []raft.Log // with no gap
	bytes int
	// credit is how many more entries to keep if nobody asks for any, as in a group of one.
	credit int
}

const recentEntries, recentBytes = 16, 2 << 20

func (r *recent) add(log *raft.Log) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(r.logs); n > 0 && r.logs[n-1].Index+1 != log.Index || r.credit == 0 {
		r.logs, r.bytes = nil, 0
	}
	if r.credit == 0 {
		return
	}
	r.logs = append(r.logs, raft.Log{Index: log.Index, Term: log.Term, Type: log.Type, Data: slices.Clone(log.Data)})
	r.bytes, r.credit = r.bytes+len(log.Data), r.credit-1
	for len(r.logs) > recentEntries || r.bytes > recentBytes {
		r.bytes -= len(r.logs[0].Data)
		r.logs = slices.Delete(r.logs, 0, 1)
	}
}

// get returns an entry whose data nobody may change.
func (r *recent) get(index uint64, log *raft.Log) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.credit = recentEntries; len(r.logs) == 0 || index-r.logs[0].Index >= uint64(len(r.logs)) {
		return false
	}
	*log = r.logs[index-r.logs[0].Index]
	return true
}

// drop forgets the entries from from through through.
func (r *recent) drop(from, through uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logs = slices.DeleteFunc(r.logs, func(log raft.Log) bool {
		dropped := from <= log.Index && log.Index <= through
		if dropped {
			r.bytes -= len(log.Data)
		}
		return dropped
	})
}
