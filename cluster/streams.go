package cluster

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/belfry-mq/belfry/cluster/peer"
)

// byLane returns an address that streams reads as one on another lane than Control.
func byLane(lane peer.Lane, to raft.ServerAddress) raft.ServerAddress {
	return raft.ServerAddress(rune(lane)) + to
}

// streams is the raft.StreamLayer of one replica. A stream names the replica
// that it is for, and so its group and its node.
type streams struct {
	net.Listener
	network *peer.Network
	id      string
	// ctx closes every stream, which Raft does not.
	ctx    context.Context
	cancel context.CancelFunc
}

const raftService = "raft/"

func newStreams(network *peer.Network, id string) *streams {
	s := &streams{Listener: network.Listen(raftService + id), network: network, id: id}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *streams) Dial(to raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	lane, id := peer.Control, string(to)
	if first := peer.Lane(id[0]); first <= peer.Bulk {
		lane, id = first, id[1:]
	}
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	return s.own(s.network.Open(ctx, NodeOf(id), lane, raftService+id))
}

func (s *streams) Accept() (net.Conn, error) { return s.own(s.Listener.Accept()) }

func (s *streams) own(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return ownedStream{conn, context.AfterFunc(s.ctx, func() { _ = conn.Close() })}, nil
}

type ownedStream struct {
	net.Conn
	disown func() bool
}

func (o ownedStream) Close() error {
	o.disown()
	return o.Conn.Close()
}

func (s *streams) Addr() net.Addr { return &net.UnixAddr{Net: "peer", Name: s.id} }

func (s *streams) Close() error {
	s.cancel()
	return s.Listener.Close()
}
