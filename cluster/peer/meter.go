package peer

import (
	"context"
	"net"
)

// Limit has all that is sent to a node, but for the Control lane, share a limit.
// Nil lifts that.
func (n *Network) Limit(node string, limit *Limit) { n.remote(node).limit.Store(limit) }

// Sent returns how many bytes have been sent straight to a node.
func (n *Network) Sent(node string) int64 { return n.remote(node).sent.Load() }

// metered is a stream that counts and paces what is written. It paces above yamux,
// whose own frames must not wait.
type metered struct {
	net.Conn
	to    *remote
	lane  Lane
	open  context.Context
	close context.CancelFunc
}

func (p *remote) meter(stream net.Conn, lane Lane) net.Conn {
	m := &metered{Conn: stream, to: p, lane: lane}
	m.open, m.close = context.WithCancel(context.Background())
	return m
}

// promptBytes is the size of what counts against a limit without waiting for it: openings and receipts.
const promptBytes = 256

func (m *metered) Write(data []byte) (written int, err error) {
	for prompt := len(data) <= promptBytes; written < len(data) && err == nil; {
		piece := data[written:]
		if limit := m.to.limit.Load(); limit != nil && m.lane != Control {
			if piece = piece[:min(len(piece), limit.piece())]; prompt {
				limit.count(len(piece))
			} else if limit.wait(m.open, m.lane.class(), len(piece)) != nil {
				return written, net.ErrClosed
			}
		}
		var count int
		count, err = m.Conn.Write(piece)
		written += count
		m.to.sent.Add(int64(count))
	}
	return written, err
}

func (m *metered) Close() error {
	m.close()
	return m.Conn.Close()
}
