package shard

import (
	"encoding/binary"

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

// dueTimers returns the keys of the earliest timers that are due at now.
func (s *Shard) dueTimers(now int64) (keys []string) {
	s.timers.Lock()
	defer s.timers.Unlock()
	from := s.timers.from
	if from > now {
		return nil
	}
	s.timers.from = now
	for key := range s.view().Range(dueKey(from, ""), dueKey(now+1, "")) {
		key = key[len(duePrefix):]
		s.timers.from = min(s.timers.from, int64(binary.BigEndian.Uint64(key)))
		if keys = append(keys, string(key[8:])); len(keys) == choresAtOnce {
			break
		}
	}
	return keys
}
