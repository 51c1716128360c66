package cluster

import (
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// callTimeout bounds one of Raft's calls. For a snapshot it is scaled by the size.
const callTimeout = 20 * time.Second

// transport is Raft's own, over the peers' streams. It sends each call by the
// lane that suits it, and notes how far each follower has come, which Raft
// keeps to itself.
type transport struct {
	*raft.NetworkTransport
	streams *streams
	group   atomic.Pointer[Group]
	log     *overlappingLog
	// quiet is how long a follower may go without a call.
	quiet time.Duration

	// beating keeps a heartbeat that has come in from outliving the store.
	beating sync.RWMutex

	mu        sync.Mutex
	term      uint64
	followers map[raft.ServerID]follower
}

// follower is what a leader has seen of another replica during its term.
type follower struct {
	match uint64 // the last entry that it is known to have
	// Each is zero if the last call to tell said otherwise.
	heardAt, levelAt time.Time
	// wholeAt is the last moment of which it is known to have all that was committed.
	wholeAt time.Time
	// forsaken says that the log has been cut without regard to it.
	forsaken bool
}

func (f follower) heard(patience time.Duration) bool { return time.Since(f.heardAt) < patience }

func (f follower) caughtUp(patience time.Duration) bool {
	return f.heard(patience) && time.Since(f.levelAt) < 2*commitTimeout+2*patience
}

func newTransport(config Config) *transport {
	t := &transport{streams: newStreams(config.Network, config.ID), quiet: config.ElectionTimeout / 4, followers: map[raft.ServerID]follower{}}
	t.log = newOverlappingLog(config.Replica, &t.group)
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: t.streams, Logger: raftLogger(config.Log), Timeout: callTimeout, MaxPool: 2,
		MaxRPCsInFlight: 1, // a shard has one entry under way, so there is nothing to pipeline
	})
	return t
}

func (t *transport) follower(id raft.ServerID, term uint64) follower {
	t.mu.Lock()
	defer t.mu.Unlock()
	if term != t.term {
		return follower{}
	}
	return t.followers[id]
}

func (t *transport) note(id raft.ServerID, term uint64, change func(*follower)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if term > t.term {
		t.term = term
		clear(t.followers)
	}
	if f := t.followers[id]; term == t.term {
		change(&f)
		t.followers[id] = f
	}
}

func (t *transport) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if request.PrevLogEntry == 0 && len(request.Entries) == 0 && request.LeaderCommitIndex == 0 {
		t.spareHeartbeat(id, request.Term)
		err := t.NetworkTransport.AppendEntries(id, to, request, response)
		t.note(id, request.Term, func(f *follower) { f.heardAt = nowIf(err == nil) })
		return err
	}
	sent, synced := time.Now(), t.log.synced()
	err := t.NetworkTransport.AppendEntries(id, byLane(peer.Data, to), request, response)
	select {
	case <-synced: // only now may the answer commit anything
	case <-t.streams.ctx.Done():
		return raft.ErrTransportShutdown
	}
	t.note(id, request.Term, func(f *follower) {
		if err == nil && response.Success {
			f.match, f.forsaken, f.heardAt = request.PrevLogEntry+uint64(len(request.Entries)), false, time.Now()
		}
		if f.levelAt = nowIf(err == nil && response.Success && f.match >= request.LeaderCommitIndex); !f.levelAt.IsZero() {
			f.wholeAt = sent
		}
	})
	return t.afterReturn(id, request.Term, err)
}

// spareHeartbeat waits while the follower has heard from its leader anyway. Raft would send
// ten in each time-out, which is most of what an idle node does.
func (t *transport) spareHeartbeat(id raft.ServerID, term uint64) {
	for {
		wait := t.quiet - time.Since(t.follower(id, term).heardAt)
		if wait <= 0 || retry.Wait(t.streams.ctx, wait) != nil {
			return
		}
	}
}

func (t *transport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	t.note(id, request.Term, func(f *follower) { f.match, f.levelAt = request.LastLogIndex, time.Time{} })
	return t.afterReturn(id, request.Term, t.NetworkTransport.InstallSnapshot(id, byLane(peer.Bulk, to), request, response, data))
}

func nowIf(so bool) (now time.Time) {
	if so {
		now = time.Now()
	}
	return now
}

// afterReturn holds an error back until the follower answers a heartbeat again.
// Raft would back off for up to ten seconds, and not notice that it is back.
func (t *transport) afterReturn(id raft.ServerID, term uint64, err error) error {
	if err == nil {
		return nil
	}
	for failedAt := time.Now(); t.wanted(id, term) && !t.follower(id, term).heardAt.After(failedAt); {
		if retry.Wait(t.streams.ctx, planEvery) != nil {
			break
		}
	}
	return err
}

func (t *transport) wanted(id raft.ServerID, term uint64) bool {
	g := t.group.Load()
	return g != nil && g.leads(term) && slices.ContainsFunc(g.servers(), func(s raft.Server) bool { return s.ID == id })
}

func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(func(call raft.RPC) {
		t.beating.RLock()
		defer t.beating.RUnlock()
		if t.IsShutdown() {
			call.Respond(nil, raft.ErrTransportShutdown)
		} else {
			handle(call)
		}
	})
}

func (t *transport) Close() error {
	t.beating.Lock()
	defer t.beating.Unlock()
	return t.NetworkTransport.Close()
}
