// Package wire stands for the link between two clusters, as the proxy that their nodes dial through.
package wire

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/wsn/retry"
)

// Way is one direction of a link. It returns when it has taken a packet, and says when that arrives.
type Way func(ctx context.Context, bytes int) (due time.Time)

// Link has a way out from the end that dials, and one back.
type Link struct {
	Out, Back   Way
	PacketBytes int
}

// Connect serves a CONNECT to a loopback address, until either end or ctx has ended.
func (l Link) Connect(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	if to, err := netip.ParseAddrPort(r.Host); err != nil || !to.Addr().IsLoopback() || r.Method != http.MethodConnect {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	far, err := new(net.Dialer).DialContext(ctx, "tcp", r.Host)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	fmt.Fprint(near, "HTTP/1.1 200 Connection established\r\n\r\n")
	ctx, end := context.WithCancel(ctx)
	go func() { defer end(); l.carry(ctx, l.Out, near, far) }()
	go func() { defer end(); l.carry(ctx, l.Back, far, near) }()
	<-ctx.Done()
}

func (l Link) carry(ctx context.Context, way Way, from, to net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		for buffer := make([]byte, l.PacketBytes); ; {
			n, err := from.Read(buffer)
			due := way(ctx, n) // the end of the stream is held up as its bytes are
			if err != nil {
				return
			}
			select {
			case packets <- packet{slices.Clone(buffer[:n]), due}:
			case <-ctx.Done():
			}
		}
	}()
	for p := range packets {
		if retry.Wait(ctx, time.Until(p.due)) != nil {
			return
		}
		if _, err := to.Write(p.data); err != nil {
			return
		}
	}
}
