//go:build !unix

package http1

import "net"

func hasInput(net.Conn) (has, known bool) { return false, false }
