//go:build unix

package http1

import (
	"net"
	"syscall"
)

// hasInput reports whether a read would return at once, if that can be known.
func hasInput(c net.Conn) (has, known bool) {
	socket, ok := c.(syscall.Conn)
	if !ok {
		return false, false
	}
	raw, err := socket.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK) // Go's sockets do not block
			has = err != syscall.EAGAIN
		})
	}
	return has || err != nil, true
}
