package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync/atomic"
)

// The ranges lie below the ports that the system hands out.
const firstPort, portRange, portRanges = 12000, 1000, 20

// Ports hands out loopback addresses that are free.
type Ports struct {
	first int
	used  atomic.Int32
	// claim holds the range's first port, which keeps other rigs out of it.
	claim net.Listener
}

// PortsFrom begins at a port. Zero picks a range of its own, so that nobody takes
// a node's port while it is down.
func PortsFrom(first int) *Ports {
	p := &Ports{first: first}
	for i := 0; first == 0 && p.claim == nil && i < portRanges; i++ {
		p.first = firstPort + (os.Getpid()+i)%portRanges*portRange
		p.claim, _ = listen(p.first) // if all are claimed, the last is shared
	}
	return p
}

// Next returns a HOST:PORT.
func (p *Ports) Next() (string, error) {
	for range portRange {
		if listener, err := listen(p.first + int(p.used.Add(1)-1)%portRange); err == nil {
			return listener.Addr().String(), listener.Close()
		}
	}
	return "", fmt.Errorf("none of the %d ports from %d on is free", portRange, p.first)
}

func listen(port int) (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:"+strconv.Itoa(port))
}
