// Package mailbox keeps durable queues in a replica's state. A mailbox has one
// lane for each priority, and its items name bodies that mailboxes share.
//
// Items live on disk, and so does an empty mailbox. Memory holds the State of each that has
// items or was lately used, so the size of a backlog costs neither memory nor time at start.
//
// It is Belfry's own, and no part of the offered API.
package mailbox

import (
	"encoding/binary"
	"slices"

	"github.com/belfry-mq/belfry/store"
)

// ID names a mailbox within its shard. It is never used twice, and never 0.
type ID = uint64

// deadLetterBit turns a mailbox's ID into that of its dead letters, so that
// applying an entry can make them without asking anyone for an ID.
const deadLetterBit ID = 1 << 63

// Origin returns the mailbox whose dead letters id holds, or else id and false.
func Origin(id ID) (ID, bool) { return id &^ deadLetterBit, id&deadLetterBit != 0 }

// Priority selects a lane. The lowest number is the most urgent.
type Priority = uint32

// Priorities has the bit 1<<p for each priority p in it, so there are at most 16.
type Priorities uint16

// Position is where an item stands in its mailbox.
type Position struct {
	Priority Priority
	Number   uint64
}

// itemOverhead stands for an item's key and record, so that tiny messages
// count against a quota too.
const itemOverhead = 64

// Size is what the item counts against a quota.
func (x *Item) Size() int64 {
	return store.SizeOf(x.Parts) + int64(2*len(x.Key)+len(x.Label)+len(x.Reason)) + itemOverhead
}

// Count returns the number of items in the mailbox.
func (x *State) Count() (count int64) {
	for _, lane := range x.GetLanes() {
		count += lane.Count
	}
	return count
}

// Filled returns the lanes that hold items.
func (x *State) Filled() (filled Priorities) {
	for _, lane := range x.GetLanes() {
		if lane.Count > 0 {
			filled |= 1 << lane.Priority
		}
	}
	return filled
}

// OldestAt returns when the oldest item was stored, or 0 if there is none.
func (x *State) OldestAt() (at int64) {
	for _, lane := range x.GetLanes() {
		if lane.Count > 0 && (at == 0 || lane.HeadStoredAt < at) {
			at = lane.HeadStoredAt
		}
	}
	return at
}

// lane returns nil for one that was never used.
func (x *State) lane(priority Priority) *Lane {
	if i, ok := x.findLane(priority); ok {
		return x.Lanes[i]
	}
	return nil
}

func (x *State) findLane(priority Priority) (int, bool) {
	return slices.BinarySearchFunc(x.Lanes, priority, func(l *Lane, p Priority) int { return int(l.Priority) - int(p) })
}

// The keys of mailboxes all begin with "m".
//
//	ms                     Summary
//	mb ID                  State
//	mc ID                  Convoy
//	mi ID PRIORITY NUMBER  a run of items
//	mk ID KEY              the PRIORITY and NUMBER of a keyed item
//	mt ID                  Tenant
//	mu UNTIL ID            Reading
var summaryKey, statePrefix = []byte("ms"), []byte("mb")

func keyOf(prefix string, id ID, room int) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, len(prefix)+8+room), prefix...), id)
}

func stateKey(id ID) []byte { return keyOf("mb", id, 0) }

func convoyKey(id ID) []byte { return keyOf("mc", id, 0) }

func runKey(id ID, at Position) []byte { return at.append(keyOf("mi", id, positionSize)) }

func indexKey(id ID, key []byte) []byte { return appendIndexKey(make([]byte, 0, 10+len(key)), id, key) }

func appendIndexKey(dst []byte, id ID, key []byte) []byte {
	return append(binary.BigEndian.AppendUint64(append(dst, "mk"...), id), key...)
}

func tenantKey(id ID) []byte { return keyOf("mt", id, 0) }

func readingKey(until int64, id ID) []byte {
	return binary.BigEndian.AppendUint64(keyOf("mu", uint64(until), 8), id)
}

// readReadingKey is the inverse of readingKey.
func readReadingKey(key []byte) (until int64, id ID) {
	return int64(binary.BigEndian.Uint64(key[len("mu"):])), binary.BigEndian.Uint64(key[len("mu")+8:])
}

const positionSize = 9

func (p Position) append(key []byte) []byte {
	return binary.BigEndian.AppendUint64(append(key, byte(p.Priority)), p.Number)
}

// positionOf reads the position at the end of key.
func positionOf(key []byte) Position {
	key = key[len(key)-positionSize:]
	return Position{Priority(key[0]), binary.BigEndian.Uint64(key[1:])}
}
