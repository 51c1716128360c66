package shard

import (
	"encoding/binary"
	"time"

	"github.com/belfry-mq/belfry/store"
)

// maxLead is how far stamps may run ahead of the clock. Beyond that they go back
// with it, or a clock that was once wrong would spoil them for years.
const maxLead = 10 * time.Minute

// Stamp returns the time in nanoseconds, or just above the last stamp if that is later.
// Those of earlier leaders count too, if a command was submitted after them.
func (l *Leader) Stamp() int64 {
	for latest := &l.proposer.stamp; ; {
		last, stamp := latest.Load(), l.Now().UnixNano()
		if stamp <= last && last-stamp < int64(maxLead) {
			stamp = last + 1
		}
		if latest.CompareAndSwap(last, stamp) {
			return stamp
		}
	}
}

// Witness has later stamps be above one from another shard, which makes them those of a hybrid logical clock.
func (l *Leader) Witness(stamp int64) {
	for latest := &l.proposer.stamp; stamp > latest.Load() && stamp-l.Now().UnixNano() < int64(maxLead/2); {
		if last := latest.Load(); stamp <= last || latest.CompareAndSwap(last, stamp) {
			return
		}
	}
}

var stampKey = []byte("S")

func (s *Shard) loadStamp() {
	s.stamp.Store(0)
	if value := s.view().Get(stampKey); value != nil {
		s.stamp.Store(int64(binary.BigEndian.Uint64(value)))
	}
}

func (s *Shard) keepStamp(txn *store.Txn, stamp int64) {
	if s.stamp.Swap(stamp) != stamp {
		txn.Set(stampKey, binary.BigEndian.AppendUint64(nil, uint64(stamp)))
	}
}
