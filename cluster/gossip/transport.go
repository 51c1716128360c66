package gossip

import (
	"context"
	"encoding/hex"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/belfry-mq/belfry/cluster/peer"
)

// transport runs memberlist over the peers' streams, so that gossip needs no
// port or key of its own, and a removed node is locked out of it too.
// Memberlist insists on IP addresses: a node's id serves as one.
type transport struct {
	network *peer.Network
	pool    string
	packets chan *memberlist.Packet
	streams chan net.Conn

	ctx     context.Context
	stop    func()
	running sync.WaitGroup

	mu       sync.Mutex
	outboxes map[string]chan []byte
}

func addressOf(node string) *net.UDPAddr {
	ip, _ := hex.DecodeString(node)
	return &net.UDPAddr{IP: ip, Port: 1}
}

func nodeAt(address string) string {
	parsed, _ := netip.ParseAddrPort(address)
	ip := parsed.Addr().As16()
	return hex.EncodeToString(ip[:])
}

func newTransport(network *peer.Network, pool string) *transport {
	ctx, cancel := context.WithCancel(context.Background())
	t := &transport{
		network: network, pool: pool, ctx: ctx,
		packets: make(chan *memberlist.Packet, 256), streams: make(chan net.Conn), outboxes: map[string]chan []byte{},
	}
	stopPackets, listener := network.Serve("gossip-packets/"+pool, t.receive), network.Listen("gossip/"+pool)
	t.stop = func() {
		cancel()
		stopPackets()
		_ = listener.Close()
	}
	t.running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			select {
			case t.streams <- conn:
			case <-ctx.Done():
				_ = conn.Close()
			}
		}
	})
	return t
}

func (t *transport) receive(_ context.Context, s *peer.Stream) {
	for packet := new(Packet); peer.Receive(s, packet) == nil; packet = new(Packet) {
		select {
		case t.packets <- &memberlist.Packet{Buf: packet.Data, From: addressOf(s.Node), Timestamp: time.Now()}:
		default: // datagrams may be lost
		}
	}
}

// WriteTo never waits.
func (t *transport) WriteTo(data []byte, address string) (time.Time, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	node := nodeAt(address)
	if t.outboxes[node] == nil && t.ctx.Err() == nil {
		outbox := make(chan []byte, 64)
		t.outboxes[node] = outbox
		t.running.Go(func() { t.send(node, outbox) })
	}
	select {
	case t.outboxes[node] <- slices.Clone(data):
	default:
	}
	return time.Now(), nil
}

// send runs until the stream breaks. The next packet starts it again.
func (t *transport) send(node string, outbox <-chan []byte) {
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.outboxes, node)
	}()
	s, err := t.network.Open(t.ctx, node, peer.Control, "gossip-packets/"+t.pool)
	if err != nil {
		return
	}
	defer s.Close()
	defer context.AfterFunc(t.ctx, func() { _ = s.Close() })()
	for err == nil {
		select {
		case data := <-outbox:
			err = peer.Send(s, &Packet{Data: data})
		case <-t.ctx.Done():
			return
		}
	}
}

func (t *transport) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	s, err := t.network.Open(ctx, nodeAt(address), peer.Control, "gossip/"+t.pool)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	own := addressOf(t.network.ID)
	return own.IP, own.Port, nil
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }

func (t *transport) StreamCh() <-chan net.Conn { return t.streams }

func (t *transport) Shutdown() error {
	t.mu.Lock()
	t.stop()
	t.mu.Unlock()
	t.running.Wait()
	return nil
}
