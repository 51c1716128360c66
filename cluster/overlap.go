package cluster

import (
	"slices"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/belfry-mq/belfry/store"
)

// overlappingLog lets a leader's sync run beside its followers'. Raft would send an entry only
// after it, so that a commit took two syncs in a row.
//
// Raft counts the leader as having an entry once StoreLogs returns. But with several voters it
// needs a follower's answer too, and the transport holds that back until the leader's sync has ended.
// A leader that steps down syncs the next term before it answers anybody, and all earlier writes with it.
type overlappingLog struct {
	*store.Replica
	group *atomic.Pointer[Group]
	// latest is closed when all that was stored is synced.
	latest atomic.Pointer[<-chan struct{}]
}

func newOverlappingLog(replica *store.Replica, group *atomic.Pointer[Group]) *overlappingLog {
	l, none := &overlappingLog{Replica: replica, group: group}, make(chan struct{})
	close(none)
	l.latest.Store(new((<-chan struct{})(none)))
	return l
}

// StoreLogs runs in Raft's main loop, as do all changes of its state and its members.
func (l *overlappingLog) StoreLogs(logs []*raft.Log) error {
	g := l.group.Load()
	// A change of members may leave the leader a majority by itself.
	changes := slices.ContainsFunc(logs, func(log *raft.Log) bool { return log.Type != raft.LogCommand })
	if g == nil || changes || g.raft.State() != raft.Leader || len(g.Voters()) < 2 {
		return l.Replica.StoreLogs(logs)
	}
	synced, err := l.BeginLogs(logs)
	if err == nil {
		l.latest.Store(&synced)
	}
	return err
}

func (l *overlappingLog) synced() <-chan struct{} { return *l.latest.Load() }
