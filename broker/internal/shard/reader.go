package shard

import (
	"iter"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// Reader reads what a replica has applied.
type Reader struct {
	// Mailboxes is for reading; commands change them.
	Mailboxes *mailbox.Set

	replica *store.Replica
}

// Reader returns the shard's.
func (s *Shard) Reader() Reader { return Reader{s.mailboxes, s.config.Replica} }

// Record decodes the record of key into m, and reports whether there is one.
func (r Reader) Record(key string, m proto.Message) bool {
	return r.replica.View().Read([]byte(recordPrefix+key), m)
}

// Records yields in order the records whose keys are prefix and then something
// above after. Keys come without the prefix, and values are borrowed.
func (r Reader) Records(prefix, after string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		prefix := recordPrefix + prefix
		for key, value := range r.replica.View().Range([]byte(prefix+after+"\x00"), []byte(prefix+"\xff")) {
			if !yield(string(key[len(prefix):]), value) {
				return
			}
		}
	}
}

// Records is Reader.Records for the decoded values.
func Records[R any, P interface {
	*R
	proto.Message
}](r Reader, prefix, after string) iter.Seq[P] {
	return func(yield func(P) bool) {
		for _, value := range r.Records(prefix, after) {
			record := P(new(R))
			store.Must(proto.Unmarshal(value, record))
			if !yield(record) {
				return
			}
		}
	}
}

// Timer returns when a key is due, or the zero time.
func (r Reader) Timer(key string) time.Time {
	timer := new(Timer)
	r.replica.View().Read([]byte(timerPrefix+key), timer)
	return Time(timer.At)
}
