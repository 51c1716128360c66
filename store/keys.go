package store

import (
	"encoding/binary"
	"slices"
)

// The layout of the database. Numbers are big-endian, so keys sort by them.
//
//	n                               the node's own record
//	r NAME 0 p                      a replica's Progress
//	r NAME 0 v KEY                  Raft's term and vote
//	r NAME 0 g GEN b INDEX NUMBER   a bundle of parts
//	r NAME 0 g GEN h INDEX          Holds
//	r NAME 0 g GEN l INDEX          LogRecord
//	r NAME 0 g GEN s KEY            the state machine's own keys
const (
	spaceBundle = 'b'
	spaceHolds  = 'h'
	spaceLog    = 'l'
	spaceState  = 's'
)

var ownKey = []byte("n")

// replicaPrefix begins every key of one replica.
type replicaPrefix []byte

func prefixOf(name string) replicaPrefix { return replicaPrefix("r" + name + "\x00") }

func (p replicaPrefix) progress() []byte { return slices.Concat(p, []byte("p")) }

func (p replicaPrefix) vote(key []byte) []byte { return slices.Concat(p, []byte("v"), key) }

func (p replicaPrefix) generation(n uint64) generation {
	return binary.BigEndian.AppendUint64(slices.Concat(p, []byte("g")), n)
}

// generation begins the keys that installing a snapshot replaces.
type generation []byte

func (g generation) space(space byte, room int) []byte {
	return append(append(make([]byte, 0, len(g)+1+room), g...), space)
}

func (g generation) indexed(space byte, index uint64) []byte {
	return binary.BigEndian.AppendUint64(g.space(space, 12), index)
}

func (g generation) bundle(index uint64, number uint32) []byte {
	return binary.BigEndian.AppendUint32(g.indexed(spaceBundle, index), number)
}

func (g generation) state(key []byte) []byte {
	return append(g.space(spaceState, len(key)), key...)
}

// index returns the INDEX of a key made by indexed or bundle.
func (g generation) index(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(g)+1:]) }

// PrefixEnd returns the first key after all that begin with prefix, which must
// hold a byte below 0xff.
func PrefixEnd(prefix []byte) []byte {
	end := slices.Clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}
