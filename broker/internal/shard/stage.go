package shard

import (
	"encoding/binary"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/store"
)

// A command whose bodies do not fit one entry has them staged first, by entries
// that only hold parts. The messages appear with the last entry, all at once.

// payload is a part with its bytes, on the way into the log.
type payload struct {
	*store.Part
	data []byte
}

// detach cuts the command's bodies into parts.
func detach(c *Command) (payloads []payload) {
	for _, message := range c.Publish {
		for data := range slices.Chunk(message.Body, entryBytes) {
			part := &store.Part{Size: uint32(len(data))}
			message.Parts = append(message.Parts, part)
			payloads = append(payloads, payload{part, data})
		}
		message.Body = nil
	}
	return payloads
}

// fitting returns how many of payloads one entry can carry.
func fitting(payloads []payload) int {
	size := 0
	for i, p := range payloads {
		if size += len(p.data); size > entryBytes || i == entryParts {
			return i
		}
	}
	return len(payloads)
}

// stage commits payloads until the rest fits one entry, and returns that rest.
// It waits for each entry, so that other commands get in between.
func (l *Leader) stage(c *Command, payloads []payload) ([]payload, error) {
	for n := fitting(payloads); n < len(payloads); n = fitting(payloads) {
		staging := new(Command)
		for _, p := range payloads[:n] {
			staging.Stage = append(staging.Stage, p.Part)
		}
		if _, err := l.proposer.submit(c.Lane(), staging, payloads[:n]).Wait(); err != nil {
			// Whatever became of that entry, c itself was never proposed.
			return nil, fmt.Errorf("store a large request: %w", cluster.ErrNotLeader)
		}
		c.Unstage, payloads = append(c.Unstage, staging.Stage...), payloads[n:]
	}
	return payloads, nil
}

// restage applies a command's Stage and Unstage.
func restage(txn *store.Txn, c *Command) {
	locate(txn, c.Stage)
	for _, part := range c.Stage {
		txn.Hold(part)
		txn.Write(stagedKey(part), part)
	}
	for _, part := range c.Unstage {
		txn.Release(part)
		txn.Delete(stagedKey(part))
	}
}

// abandonStaged lets go of what an earlier leader staged and never used.
func abandonStaged(txn *store.Txn) {
	abandoned := new(Command)
	for _, value := range txn.Prefixed([]byte(stagedPrefix)) {
		part := new(store.Part)
		store.Must(proto.Unmarshal(value, part))
		abandoned.Unstage = append(abandoned.Unstage, part)
	}
	restage(txn, abandoned)
}

func stagedKey(part *store.Part) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64([]byte(stagedPrefix), part.Index), part.Ordinal)
}
