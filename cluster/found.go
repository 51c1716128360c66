package cluster

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/belfry-mq/belfry/store"
)

// A group that has lost its majority for good goes on from one replica, as a new
// incarnation. That replica keeps its data and takes a new id, so the former
// leader cannot even address it. The incarnation is the upper half of Raft's
// term, so whatever is ordered by terms stays in order.
const termBits = 32

// Incarnation returns the one that a term belongs to.
func Incarnation(term uint64) uint32 { return uint32(term >> termBits) }

// NodeOf returns the node that has a replica.
func NodeOf(replica string) string {
	node, _, _ := strings.Cut(replica, ".")
	return node
}

// Heir returns the id under which a replica founds an incarnation.
func Heir(replica string, incarnation uint32) string {
	return fmt.Sprint(StoredAs(replica), "/", incarnation)
}

// StoredAs returns the name of a replica's data, which its heirs share.
func StoredAs(replica string) string {
	name, _, _ := strings.Cut(replica, "/")
	return name
}

// Found makes a replica the first voter of a new group or, if its id is an Heir's,
// of a new incarnation. Commands are the first that the group carries out. To do
// that again changes nothing. Raft's own BootstrapCluster and RecoverCluster do
// not survive a crash between their steps.
func Found(replica *store.Replica, id string, commands ...[]byte) error {
	_, suffix, _ := strings.Cut(id, "/")
	incarnation, _ := strconv.ParseUint(suffix, 10, termBits) // or it is the first
	term := incarnation << termBits
	last, lastTerm := replica.LastEntry()
	if last > 0 && lastTerm >= term {
		return nil
	}
	if incarnation > 0 {
		if err := replica.SetUint64([]byte("CurrentTerm"), term); err != nil {
			return err
		}
	}
	members := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(id), Address: raft.ServerAddress(id)}}}
	logs := []*raft.Log{{Index: last + 1, Term: term, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(members)}}
	for i, command := range commands {
		logs = append(logs, &raft.Log{Index: last + 2 + uint64(i), Term: term, Type: raft.LogCommand, Data: entry(&Proposal{Term: term, Command: command}, nil).B})
	}
	return replica.StoreLogs(logs)
}

// Holding says what this replica could found an incarnation with.
func (g *Group) Holding() *Holding {
	index, term := g.config.Replica.LastEntry()
	return &Holding{Id: g.config.ID, Term: term, Index: index, Voters: g.Voters()}
}

// Replay has a machine apply all of a replica's log, committed or not. The replica must never run again.
func Replay(replica *store.Replica, machine Machine) error {
	machine.Load()
	fsm := &fsm{replica: replica, machine: machine}
	last, _ := replica.LastEntry()
	for index := replica.Applied() + 1; index <= last; index++ {
		var log raft.Log
		if err := replica.GetLog(index, &log); err != nil {
			return err
		}
		if log.Type == raft.LogCommand {
			fsm.Apply(&log)
		}
	}
	return nil
}
