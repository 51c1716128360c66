package store

import (
	"bytes"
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

// cuts has the state keys at which sections begin: the kinds of keys, and those of the mailboxes' and of the
// records by their second letter. They are few, since a deleted range is written as a table for each section in it.
var cuts = func() []string {
	all := []string{"d", "m", "n", "r", "s", "t"}
	for letter := 'a'; letter <= 'z'; letter++ {
		all = append(all, "m"+string(letter), "r"+string(letter))
	}
	slices.Sort(all)
	return all
}()

// sectionEnd returns the first key of the next section, or nil if there is none to be. A table on disk
// holds one section, so that what changes with each message is compacted without the records that lie
// between its keys. A section is a generation's log, or the keys of its state between two cuts.
func sectionEnd(key []byte) []byte {
	name := bytes.IndexByte(key, 0) + 1
	if name == 0 {
		return nil
	}
	gen := name + len("g") + 8
	switch {
	case len(key) <= gen || key[name] != 'g':
		return PrefixEnd(key[:name])
	case key[gen] < spaceState:
		return generation(key[:gen]).space(spaceState, 0)
	case key[gen] == spaceState:
		if next := slices.IndexFunc(cuts, func(cut string) bool { return cut > string(key[gen+1:]) }); next >= 0 {
			return generation(key[:gen]).state([]byte(cuts[next]))
		}
	}
	return PrefixEnd(key[:gen])
}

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
