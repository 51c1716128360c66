package store

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/belfry-mq/belfry/wsn/buffers"
)

// Entry is the data of a Raft command: the command itself, and the parts that
// travel with it. The log keeps the parts under keys of their own, where the
// state can name them, so a body is written once however many mailboxes hold it.
//
// On the wire it is the protobuf message
//
//	message Entry { bytes command = 1; repeated bytes parts = 2; }
//
// coded by hand because generated code would copy every part.
type Entry struct {
	Command []byte
	Parts   [][]byte
}

const (
	fieldCommand = 1
	fieldPart    = 2
)

var errBadEntry = errors.New("a log entry is damaged")

// Encode returns the entry as the data of a Raft log entry.
func (e Entry) Encode() *buffers.Buffer {
	size := 1 + protowire.SizeBytes(len(e.Command))
	for _, part := range e.Parts {
		size += 1 + protowire.SizeBytes(len(part))
	}
	data := buffers.Get(size)
	data.B = appendField(data.B, fieldCommand, e.Command)
	for _, part := range e.Parts {
		data.B = appendField(data.B, fieldPart, part)
	}
	return data
}

func appendField(data []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(data, field, protowire.BytesType), value)
}

// DecodeEntry is the inverse of Encode. The entry shares data's bytes.
func DecodeEntry(data []byte) (Entry, error) {
	var e Entry
	for len(data) > 0 {
		field, kind, tagSize := protowire.ConsumeTag(data)
		if tagSize < 0 || kind != protowire.BytesType {
			return Entry{}, errBadEntry
		}
		value, size := protowire.ConsumeBytes(data[tagSize:])
		switch {
		case size >= 0 && field == fieldCommand:
			e.Command = value
		case size >= 0 && field == fieldPart:
			e.Parts = append(e.Parts, value)
		default:
			return Entry{}, errBadEntry
		}
		data = data[tagSize+size:]
	}
	return e, nil
}
