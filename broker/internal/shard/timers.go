package shard

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/belfry-mq/belfry/store"
)

func dueKey(at int64, key string) []byte {
	return append(binary.BigEndian.AppendUint64([]byte(duePrefix), uint64(at)), key...)
}

func (s *Shard) setTimer(txn *store.Txn, timer *Timer) {
	key, old := []byte(timerPrefix+timer.Key), new(Timer)
	if txn.Read(key, old) {
		txn.Delete(dueKey(old.At, timer.Key))
		txn.Delete(key)
	}
	if timer.At > 0 {
		txn.Write(key, &Timer{At: timer.At})
		txn.Set(dueKey(timer.At, timer.Key), nil)
		txn.After(func() { s.expectTimer(timer.At) })
	}
}

func (s *Shard) expectTimer(at int64) {
	s.timers.Lock()
	defer s.timers.Unlock()
	s.timers.from = min(s.timers.from, at)
}

// dueTimers returns the keys of some timers that are due at now, the earliest first. It begins after a place that it has returned, or else nil.
func (s *Shard) dueTimers(now int64, after []byte) (keys []string, last []byte) {
	s.timers.Lock()
	defer s.timers.Unlock()
	from := slices.Concat(after, []byte{0})
	if after == nil {
		if s.timers.from > now {
			return nil, nil
		}
		from, s.timers.from = dueKey(s.timers.from, ""), now
	}
	for key := range s.view().Range(from, dueKey(now+1, "")) {
		s.timers.from = min(s.timers.from, int64(binary.BigEndian.Uint64(key[len(duePrefix):])))
		if keys = append(keys, string(key[len(duePrefix)+8:])); len(keys) == choresAtOnce {
			return keys, bytes.Clone(key)
		}
	}
	return keys, nil
}
